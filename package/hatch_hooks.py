"""Makes the wheel: the Python client, and all that scripts/install puts under a prefix."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.wheel import WheelBuilderConfig
from hatchling.metadata.core import load_toml
from hatchling.metadata.plugin.interface import MetadataHookInterface

# The C library of the sysroot in environment.yml.
TAG = "py3-none-manylinux_2_28_x86_64"


class ClientMetadata(MetadataHookInterface):
    """The client can be installed alone, so its file says what both need."""

    def update(self, metadata: dict[str, Any]) -> None:
        client = load_toml(f"{self.root}/client/python/pyproject.toml")["project"]
        metadata.update({key: client[key] for key in metadata["dynamic"] if key in client})


class Programs(BuildHookInterface[WheelBuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._stage = tempfile.TemporaryDirectory()
        prefix = Path(self._stage.name)
        # pip's isolation would hide the toolchain's own packages from its Python.
        plain = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        subprocess.run([f"{self.root}/scripts/install", prefix], env=plain, check=True)
        # They keep their places under the environment's prefix, and so start with no Python.
        build_data["shared_scripts"] = {str(path): path.name for path in prefix.glob("bin/*")}
        others = (path for path in prefix.iterdir() if path.name != "bin")
        build_data["shared_data"] = {str(path): path.name for path in others}
        build_data.update(tag=TAG, pure_python=False)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._stage.cleanup()
