"""Turns the daemon's errors and notices into Python's."""

import re
import sys
import warnings
from collections.abc import Iterable

import grpc

from costd import errors

_ERRORS = {
    grpc.StatusCode.INVALID_ARGUMENT.value[0]: errors.InvalidArgumentError,
    grpc.StatusCode.NOT_FOUND.value[0]: errors.NotFoundError,
    grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]: errors.TooLargeError,
    grpc.StatusCode.INTERNAL.value[0]: errors.InternalError,
    grpc.StatusCode.UNAUTHENTICATED.value[0]: errors.AccessError,
    grpc.StatusCode.PERMISSION_DENIED.value[0]: errors.AccessError,
    grpc.StatusCode.DEADLINE_EXCEEDED.value[0]: errors.TimedOutError,
}

# The daemon words its fixes as costctl's flags.
_FLAGS = [
    (r"--dim ([^\s=]+)=(\w+)", r"dims={'\1': \2}"),
    (r"--shape (\S+)=AxBx\.\.\.", r"shapes={'\1': [...]}"),
    (r"--input (\S+)=\S*npy", r"inputs={'\1': array}"),
    (r"--(device|dtype|optimizer) (cpu|b?f\d\d|sgd|momentum|adamw|adamw8bit|none)\b", r"\1='\2'"),
    (r"--(dim|shape|input)\b", r"`\1s`"),
    (r"--only (\w+=[\w=,]*\w)", r"only=dict(\1)"),
    (r"\b(attention|recompute|schedule)=(flash|full|1f1b)\b", r"\1='\2'"),
    (r"--(gpus|lora) (\d+)", r"\1=\2"),
    (r"--(format|weights) (megatron|deepspeed|paddle|torchtitan|int4)\b", r"\1='\2'"),
    (r"--lora-targets\b", "`lora_targets`"),
    (r"--(format|freeze|gpus|lora|tokens)\b", r"`\1`"),
    (r"--global-batch\b", "`global_batch`"),
    (r"--engine-version\b", "`engine_version`"),
    (r"--observed\b(?: TIME)?", "`observed`"),
    (r"--(only|engine|layout)\b", r"`\1`"),
    (r"--budget\b", "`budget_seconds`"),
    (r"--(device|dtype|name|optimizer|replace|threads|train)\b", r"`\1`"),
    (r"--(black|white)-list\b", r"`\1_list`"),
    (r"--startup\b", "`startup_seconds`"),
    (r"--process-memory\b", "`process_bytes`"),
    (r"--deadline\b", "`deadline_seconds`"),
    (r"--(priority|cert|key)\b", r"`\1`"),
    (r"--token-file\b", "connect(token=...)"),
    (r"`costctl jobs list`", "list_operations()"),
    (r"`costctl programs list`", "list_programs()"),
    (r"--refine\b", "`refine_seconds`"),
    (r"`costctl calibrate`", "calibrate()"),
    (r"`costctl imports list`", "list_imports()"),
    (r"`(?:costctl )?imports remove(?: ID)?`", "remove_import(id)"),
    (r"`costctl import`", "import_records()"),
    (r"`costctl static get (\w+)`", r"get_static_rows('\1')"),
    (r"`costctl static import FILE`", "import_static_table(path)"),
]


class ServerGoneError(errors.UnavailableError):
    """The same call may work later."""


def in_python_terms(message: str) -> str:
    for flag, argument in _FLAGS:
        message = re.sub(flag, argument, message)
    return message


def error_of(code: int, message: str) -> errors.CostdError:
    return _ERRORS.get(code, errors.UnavailableError)(in_python_terms(message))


def error_of_call(call: grpc.RpcError, address: str) -> errors.CostdError:
    code, details = call.code(), call.details() or ""
    if code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
        return ServerGoneError(
            f"the server at {address} is unreachable or has stopped; is costd running there, and "
            f"do both ends agree on TLS? ({details})"
        )
    if code == grpc.StatusCode.DEADLINE_EXCEEDED:
        return errors.TimedOutError("the call did not end in time; raise connect's `timeout`")
    if code == grpc.StatusCode.RESOURCE_EXHAUSTED and "larger than max" in details:
        return errors.TooLargeError(
            f"too much at once; send less, or raise the server's --upload-limit ({details})"
        )
    if code == grpc.StatusCode.UNIMPLEMENTED:
        return errors.UnavailableError(f"the server at {address} is not costd, or is too old")
    return error_of(code.value[0], details)


def warn(notices: Iterable[str]) -> None:
    """Each warning points at the user's line that called the package."""
    for notice in notices:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_globals.get("__name__", "").startswith("costd."):
            frame, level = frame.f_back, level + 1
        warnings.warn(in_python_terms(notice), errors.CostdWarning, stacklevel=level)
