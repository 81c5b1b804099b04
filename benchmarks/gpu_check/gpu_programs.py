"""Unpacks the programs beside this file, and runs them within one time limit."""

import importlib.util
import json
import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

HERE = Path(__file__).resolve().parent


class CheckError(Exception):
    """A check could not be made."""


def pytorch_libraries() -> list[Path]:
    """The folders of the NVIDIA libraries that pip installed, so that both sides use the same."""
    spec = importlib.util.find_spec("nvidia")
    roots = spec.submodule_search_locations if spec else None
    return [folder for root in roots or [] for folder in sorted(Path(root).glob("*/lib"))]


class Programs:
    def __init__(self, folder: Path, seconds: float, log: TextIO) -> None:
        self.folder = folder
        self.log = log
        self.deadline = time.monotonic() + seconds
        subprocess.run(["tar", "-C", folder, "-xzf", HERE / "programs.tar.gz"], check=True)
        paths = [
            folder / "libexec/costd",
            *pytorch_libraries(),
            os.environ.get("LD_LIBRARY_PATH", ""),
        ]
        self.libraries = {"LD_LIBRARY_PATH": ":".join(str(path) for path in paths if path)}

    def run(
        self, command: Sequence[object], variables: dict[str, str], seconds: float = 120
    ) -> subprocess.CompletedProcess[str]:
        limit = min(seconds, self.deadline - time.monotonic())
        if limit <= 0:
            raise CheckError("no time was left")
        words = [str(part) for part in command]
        start = time.monotonic()
        try:
            result = subprocess.run(
                words,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=limit,
                env=os.environ | variables,
            )
        except subprocess.TimeoutExpired:
            raise CheckError(f"it took over {limit:.0f} s") from None
        entry = {"command": words, "seconds": time.monotonic() - start, "status": result.returncode}
        self.log.write(json.dumps(entry | {"out": result.stdout, "err": result.stderr}) + "\n")
        self.log.flush()
        return result

    def costctl(self, *arguments: object, **variables: str) -> subprocess.CompletedProcess[str]:
        command = [self.folder / "bin/costctl", "--db", self.folder / "store.db", *arguments]
        return self.run(command, self.libraries | variables)

    def measure(self, *arguments: object, **variables: str) -> Any:
        flags = ("--device=gpu", "--budget=1.5", "--json")
        return reply_of(self.costctl("measure", *arguments, *flags, **variables))

    def write(self, name: str, content: object) -> Path:
        path = self.folder / name
        path.write_text(json.dumps(content))
        return path

    def product(self, rows: int, depth: int, columns: int, dtype: str) -> Path:
        """A program that is one matrix product."""
        stored = "f32" if dtype == "tf32" else dtype
        shapes = {"a": [rows, depth], "b": [depth, columns]}
        inputs = [{"name": name, "dtype": stored, "shape": shape} for name, shape in shapes.items()]
        nodes = [{"op": "MatMul", "inputs": ["a", "b"], "outputs": ["y"]}]
        return self.write("product.json", {"inputs": inputs, "nodes": nodes, "outputs": ["y"]})


def reply_of(result: subprocess.CompletedProcess[str]) -> Any:
    if result.returncode != 0:
        raise CheckError(result.stderr.strip()[-600:] or f"exit status {result.returncode}")
    return json.loads(result.stdout)
