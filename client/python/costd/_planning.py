"""The calls about training on a cluster."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, cast

from costd._models.files import PathLike, map_file, replacing
from costd._models.kinds import Model
from costd._models.options import EstimateOptions, PlanOptions, prepare
from costd._results.classes import from_message
from costd._rpc import api
from costd._rpc.connection import ask
from costd._rpc.status import warn
from costd.errors import InvalidArgumentError
from costd.results import CollectiveCost, PlanRanking

if TYPE_CHECKING:
    from typing_extensions import Unpack

# A cluster file, or what one holds.
ClusterLike = PathLike | Mapping[str, object]


def cluster_message(cluster: ClusterLike) -> api.Cluster:
    if not isinstance(cluster, Mapping):
        return api.Cluster(file=bytes(map_file(Path(cluster).expanduser())))
    try:
        return api.Cluster(file=json.dumps(dict(cluster)).encode())
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"the cluster must hold what JSON can ({error})") from None


def _pins(only: Mapping[str, float | str]) -> api.PlanPins:
    pins = api.PlanPins()
    fields = api.PlanPins.DESCRIPTOR.fields_by_name
    for key, value in only.items():
        if key not in fields:
            raise InvalidArgumentError(f"`only` has no key '{key}'; use {', '.join(fields)}")
        is_flag = fields[key].type == fields[key].TYPE_BOOL and value in (0, 1)
        try:
            setattr(pins, key, bool(value) if is_flag else value)
        except (TypeError, ValueError):
            raise InvalidArgumentError(f"`only` cannot have {value!r} for '{key}'") from None
    return pins


def plan(
    model: Model,
    cluster: ClusterLike | None = None,
    global_batch: int | None = None,
    *,
    gpus: int | None = None,
    only: Mapping[str, float | str] | None = None,
    engine: str | None = None,
    format: str | None = None,
    observed_us: float | None = None,
    tokens: float | None = None,
    price: float | None = None,
    limit: int | None = None,
    trace: PathLike | None = None,
    **options: Unpack[PlanOptions],
) -> PlanRanking:
    """Ranks the ways to train a model on a cluster, or on `gpus` of a `device`.

    `only` pins choices, as in {"tp": 4, "recompute": "full"}. `engine` is the training framework,
    and with `format` only plans that it can express are ranked. `observed_us` first stores that a
    step of the one pinned plan took that long. `tokens` and the `price` of a GPU for an hour give
    the job's hours and cost. `trace` names a file for the first plan's step, as a Chrome trace.
    """
    if cluster is None and not (gpus and options.get("device")):
        raise InvalidArgumentError("give a cluster, or both device and gpus")
    where = api.Cluster() if cluster is None else cluster_message(cluster)
    pins = _pins(only or {})
    try:
        where.devices = gpus or 0
        request = api.PlanRequest(
            cluster=where,
            format=format,
            observed_us=observed_us,
            tokens=tokens,
            price=price,
            global_batch=global_batch,
            only=pins,
            limit=limit,
            include_trace=trace is not None,
        )
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(
            f"an argument has the wrong type; they read as gpus=8 and tokens=2e9 ({error})"
        ) from None
    training = cast(EstimateOptions, {**options, "train": True})
    source, workload = prepare(model, training, EstimateOptions, "shape_constants", any_shape=True)
    request.name = source.name
    workload.engine = engine or ""
    request.workload.CopyFrom(workload)
    reply = ask("Plan", request, api.PlanResponse)
    if trace is not None:
        with replacing(trace) as file:
            file.write(reply.trace)
    return from_message(PlanRanking, reply)


def ask_collective(
    collective: str, size_bytes: int, cluster: api.Cluster, ranks: int | None, nodes: int | None
) -> api.CollectiveCost:
    name = f"COLLECTIVE_{collective.upper()}"
    request = api.EstimateCollectiveRequest(
        cluster=cluster,
        collective=name if name in api.Collective.DESCRIPTOR.values_by_name else None,
        bytes=size_bytes,
        ranks=ranks,
        nodes=nodes,
    )
    return ask("EstimateCollective", request, api.CollectiveCost)


def estimate_collective(
    collective: str,
    size_bytes: int,
    cluster: ClusterLike,
    *,
    ranks: int | None = None,
    nodes: int | None = None,
) -> CollectiveCost:
    """One "all_reduce", "all_gather", "reduce_scatter", "all_to_all", "send_receive" or
    "broadcast". Its size is the larger of one rank's input and output."""
    reply = ask_collective(collective, size_bytes, cluster_message(cluster), ranks, nodes)
    warn(reply.notices)
    return from_message(CollectiveCost, reply)
