"""Which messages are results, and how each of their fields is typed and read."""

import datetime
import functools
import keyword
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message

from costd._rpc import api
from costd._rpc.status import in_python_terms

_RENAMED = {"PlanResponse": "PlanRanking", "PlanServingResponse": "ServingRanking"}

# A descriptor cannot say that a reply always has a message field. Any other one may be None.
_ALWAYS_SET = {
    "CollectiveCost": {"time_us"},
    "CostReport": {"create_time", "memory", "time_us"},
    "Evidence": {"signature"},
    "GpuOp": {"launch_us"},
    "GpuRun": {"eager_us"},
    "OpCost": {"signature", "time_us"},
    "OpRecord": {"op"},
    "Operation": {"create_time"},
    "ParallelPlan": {"memory", "samples_per_second", "time_us"},
    "ParetoPoint": {"settings"},
    "Percentiles": {"p50", "p90", "p95", "p99"},
    "PlanFix": {"time_us"},
    "PlanResponse": {"cluster"},
    "PrefillPool": {"settings"},
    "ServingDeployment": {"settings", "ttft_us"},
    "ServingEstimate": {
        *("duration_us", "latency_percentiles_us", "latency_us", "output_tokens_per_s"),
        *("settings", "ttft_percentiles_us", "ttft_us"),
    },
    "StaticTable": {"import_time"},
    "TrainingCost": {"memory"},
    "TrainingCount": {"memory"},
}

_SCALARS = {
    FieldDescriptor.CPPTYPE_BOOL: "bool",
    FieldDescriptor.CPPTYPE_DOUBLE: "float",
    FieldDescriptor.CPPTYPE_FLOAT: "float",
    FieldDescriptor.CPPTYPE_STRING: "str",
}

_Convert = Callable[[Any], Any]
# Makes a result of a nested message.
Nested = Callable[[Message], object]


@dataclass(frozen=True)
class Field:
    name: str
    annotation: str
    read: Callable[[Message, Nested], object]


def result_name(message: Descriptor) -> str:
    name = message.full_name.removeprefix("costd.v1.").replace(".", "")
    return _RENAMED.get(name, name)


@functools.cache
def result_messages() -> dict[str, Descriptor]:
    """Every reply of the service and every message within one, by the name of its result."""
    service = api.PingRequest.DESCRIPTOR.file.pool.FindServiceByName("costd.v1.CostService")
    pending: list[Any] = [method.output_type for method in service.methods]
    found: dict[str, Descriptor] = {}
    while pending:
        message = pending.pop()
        if message.file.package == "costd.v1" and result_name(message) not in found:
            pending += [field.message_type for field in message.fields if field.message_type]
            if not message.GetOptions().map_entry:
                found[result_name(message)] = message
    return dict(sorted(found.items()))


def _time(stamp: Any) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(stamp.seconds, datetime.timezone.utc)


def _item(field: FieldDescriptor) -> tuple[str, _Convert | None]:
    """The type of one item, and what converts it. A nested message has no converter."""
    if (enum := field.enum_type) is not None:
        # SOURCE_MEASURED is "measured".
        prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
        names = {value.number: value.name.removeprefix(prefix).lower() for value in enum.values}
        return "str", lambda number: names.get(number, "unspecified")
    if (message := field.message_type) is None:
        convert = in_python_terms if field.name == "notices" else lambda value: value
        return _SCALARS.get(field.cpp_type, "int"), convert
    if message.full_name == "google.protobuf.Timestamp":
        return "datetime.datetime", _time
    return result_name(message), None


def _field(owner: Descriptor, field: FieldDescriptor) -> Field:
    entry = field.message_type
    entry = entry if entry is not None and entry.GetOptions().map_entry else None
    item, convert = _item(entry.fields_by_name["value"] if entry else field)
    # Protobuf 4 has only `label`, and 7 only `is_repeated`. Both give a list as the default.
    is_repeated = isinstance(field.default_value, list)
    is_optional = field.has_presence and field.name not in _ALWAYS_SET.get(owner.name, ())
    name = field.name

    def read(message: Message, nested: Nested) -> object:
        if is_optional and not message.HasField(name):
            return None
        value, each = getattr(message, name), convert or nested
        if entry:
            return {key: each(value[key]) for key in value}
        return tuple(map(each, value)) if is_repeated else each(value)

    if entry:
        annotation = f"dict[{_item(entry.fields_by_name['key'])[0]}, {item}]"
    elif is_repeated:
        annotation = f"tuple[{item}, ...]"
    else:
        annotation = f"{item} | None" if is_optional else item
    return Field(name + "_" * keyword.iskeyword(name), annotation, read)


@functools.cache
def fields_of(message: Descriptor) -> list[Field]:
    """Bytes are left out, as the calls write them to files and arrays."""
    return [_field(message, each) for each in message.fields if each.type != each.TYPE_BYTES]
