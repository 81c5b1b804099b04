"""The keyword arguments that say how a model is to be run."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TypedDict, cast

from costd._models.kinds import Model, source_of
from costd._models.precision import Precision, precision_name
from costd._models.source import DynamicShapes, Source
from costd._models.upload import Weights, upload
from costd._rpc import api
from costd._rpc.connection import require_sendable
from costd._rpc.feeds import check_input, require_mapping
from costd._rpc.tensors import Array, as_array, to_message
from costd.errors import InvalidArgumentError


class ShapeOptions(TypedDict, total=False):
    # Sizes of symbolic dimensions, as in {"batch": 8}.
    dims: Mapping[str, int] | None
    # Whole shapes, by input name.
    shapes: Mapping[str, Sequence[int]] | None
    # Data, by input name. Inputs that are left out get random data.
    inputs: Mapping[str, object] | None
    # For a torch.nn.Module: a tensor, or a tuple or dict of its arguments.
    example_inputs: object
    # Which of their axes stay symbolic, for `dims` to set, as in {"ids": {0: "batch", 1: "seq"}}.
    dynamic_shapes: DynamicShapes | None


class DeviceOptions(ShapeOptions, total=False):
    device: str | None
    # Default: the cores that the daemon may use.
    threads: int | None


class FormatOptions(TypedDict, total=False):
    # What linear layers and the KV cache are stored in: a dtype, "fp8", "fp8_block", "int8",
    # "w8a8", "int4", "mxfp4" or "nvfp4". Default: the model's own.
    weights: str | None
    kv: str | None


class RunOptions(DeviceOptions, FormatOptions, total=False):
    # "f32", "bf16" or "f16".
    dtype: Precision | None


class TuningOptions(TypedDict, total=False):
    # "sgd", "momentum", "adamw", "adamw8bit" or "none".
    optimizer: str | None
    # Only LoRA's adapters of this rank train, on these modules or else on all linear ones.
    lora: int | None
    lora_targets: Sequence[str] | None
    # The embeddings and so many of the first layers do not train.
    freeze: int | None


class InspectOptions(ShapeOptions, FormatOptions, TuningOptions, total=False):
    dtype: Precision | None
    # Forward, backward and update, with a mean loss if the model has none.
    train: bool


class StepOptions(RunOptions, InspectOptions, total=False):
    pass


class EngineOptions(TypedDict, total=False):
    # The engine's release, as in "2.4.0". Default: the newest known.
    engine_version: str | None
    # PyTorch's memory format: "nchw" or "nhwc".
    layout: str | None


class EstimateOptions(StepOptions, EngineOptions, total=False):
    pass


class PlanOptions(ShapeOptions, EngineOptions, TuningOptions, total=False):
    # In place of the cluster's.
    device: str | None
    dtype: Precision | None
    # With `lora`: what the frozen weights are stored in.
    weights: str | None


class MeasureOptions(StepOptions, total=False):
    # Flush the caches before every run.
    cold: bool


class _AnyOptions(MeasureOptions, EngineOptions, total=False):
    pass


def _input_arrays(
    source: Source, given: Mapping[str, object] | None, declared: Sequence[api.ProgramInput]
) -> dict[str, Array]:
    specs = {spec.name: spec for spec in declared}
    # An exporter drops the inputs that a module does not read.
    arrays = {name: array for name, array in (source.examples or {}).items() if name in specs}
    if given is not None:
        require_mapping(given, declared)
        # The daemon judges other names: it does not list optional inputs, such as a KV cache.
        for name, value in given.items():
            known = name in specs
            arrays[name] = check_input(value, specs[name]) if known else as_array(value, repr(name))
    require_sendable(sum(array.nbytes for array in arrays.values()))
    return arrays


def _at_wanted_sizes(source: Source, options: ShapeOptions, workload: api.Workload) -> Source:
    """A symbolic dimension has its example's size unless the caller gives sizes."""
    if not options.get("shapes") and not options.get("inputs"):
        workload.dims.update({**source.dims, **workload.dims})
    is_resized = workload.dims != source.dims
    return dataclasses.replace(source, examples=None) if is_resized else source


def _training(options: _AnyOptions) -> api.Training:
    targets = options.get("lora_targets")
    return api.Training(
        optimizer=options.get("optimizer"),
        lora_rank=options.get("lora"),
        lora_targets=targets.split(",") if isinstance(targets, str) else targets,
        frozen_layers=options.get("freeze"),
    )


def _settings(options: _AnyOptions) -> api.Workload:
    for name in TuningOptions.__annotations__:
        if options.get(name) and not options.get("train"):
            raise InvalidArgumentError(f"`{name}` is for a training step; add train=True")
    try:
        shapes = (options.get("shapes") or {}).items()
        return api.Workload(
            dims=options.get("dims"),
            shapes={name: api.Shape(dims=list(shape)) for name, shape in shapes},
            device=options.get("device"),
            threads=options.get("threads"),
            dtype=precision_name(options.get("dtype")),
            weight_format=options.get("weights"),
            kv_format=options.get("kv"),
            engine_version=options.get("engine_version"),
            layout=options.get("layout"),
            cold=options.get("cold"),
            training=_training(options) if options.get("train") else None,
        )
    except InvalidArgumentError:
        raise
    except (AttributeError, TypeError, ValueError) as error:
        raise InvalidArgumentError(
            "an option has the wrong type; they read as dims={'batch': 8}, shapes={'x': [8, 3]}, "
            f"device='cpu', engine_version='2.10' and threads=2 ({error})"
        ) from None


def prepare(
    model: Model,
    options: ShapeOptions,
    allowed: type,
    weights: Weights,
    *,
    computes: bool = False,
    any_shape: bool = False,
) -> tuple[Source, api.Workload]:
    """Uploads the model. `allowed` is the class of options that the caller takes."""
    if unknown := options.keys() - allowed.__annotations__:
        known = ", ".join(allowed.__annotations__)
        raise TypeError(
            f"unexpected keyword argument '{min(unknown)}'; the model's options are {known}"
        )
    every = cast(_AnyOptions, options)
    workload = _settings(every)
    source = source_of(
        model,
        options.get("example_inputs"),
        train=bool(every.get("train")),
        computes=computes,
        any_shape=any_shape,
        dynamic_shapes=options.get("dynamic_shapes"),
    )
    uploaded, program = upload(source, weights)
    workload.MergeFrom(uploaded)
    if source.dims and not any_shape:
        source = _at_wanted_sizes(source, options, workload)
    arrays = _input_arrays(source, options.get("inputs"), program.inputs)
    workload.inputs.extend(to_message(name, array) for name, array in arrays.items())
    return source, workload
