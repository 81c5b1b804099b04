"""A model as the daemon takes it: a graph, and the weight files that the graph names."""

from collections.abc import Callable
from dataclasses import dataclass

from costd._models.onnx_split import MODEL_FILE, split_off_weights
from costd._rpc import api
from costd._rpc.tensors import Array

FindWeights = Callable[[str], memoryview | None]


def _no_weights(_name: str) -> None:
    return None


@dataclass(frozen=True)
class Source:
    # Shown in reports and listings.
    name: str
    format: api.ProgramFormat
    graph: bytes
    find_weights: FindWeights = _no_weights
    # What a module was exported with, by input name.
    examples: dict[str, Array] | None = None
    # Whether `name` is one that the daemon knows the graph by.
    is_registered: bool = False


def onnx_source(name: str, file: memoryview, find_beside: FindWeights = _no_weights) -> Source:
    def find_weights(weights: str) -> memoryview | None:
        return file if weights == MODEL_FILE else find_beside(weights)

    return Source(name, api.PROGRAM_FORMAT_ONNX, split_off_weights(file), find_weights)


def program_source(name: str, program: api.Program) -> Source:
    return Source(name, api.PROGRAM_FORMAT_PROGRAM, program.SerializeToString(deterministic=True))
