"""A costd of this process's own."""

import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

from costd.errors import UnavailableError

_START_SECONDS = 60
_STOP_SECONDS = 10


def _folders_beside_package() -> list[Path]:
    packages = Path(__file__).resolve().parents[2]
    if packages.parts[-2:] == ("client", "python"):
        return [packages.parents[1] / "build/bin"]
    # A wheel's programs are in its prefix, or with `pip install --target` beside the package.
    if packages.name in ("site-packages", "dist-packages"):
        return [(packages / "../../../bin").resolve()]
    return [packages / "bin"]


def find_binary() -> str:
    if folder := os.environ.get("COSTD_BIN"):
        if found := shutil.which("costd", path=folder):
            return found
        raise UnavailableError(
            f"COSTD_BIN is '{folder}', which holds no costd program; set it to the folder that does"
        )
    for beside in _folders_beside_package():
        if found := shutil.which("costd", path=beside):
            return found
    if found := shutil.which("costd"):
        return found
    raise UnavailableError(
        "the costd program was not found. Install costd's wheel, which has it; or set COSTD_BIN to "
        "its folder, put it on PATH, or set COSTD_SERVER to the address of a running one"
    )


class PrivateDaemon:
    """It watches this process, so it cleans up and ends even if we are killed."""

    def __init__(self, db: str | os.PathLike[str] | None) -> None:
        command = [find_binary(), "--private-to", str(os.getpid())]
        if db is not None:
            command += ["--db", str(Path(db).expanduser().absolute())]
        with tempfile.TemporaryFile() as log:
            try:
                # In a session of its own, Ctrl-C at the terminal does not reach it.
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    start_new_session=True,
                )
            except OSError as error:
                raise UnavailableError(f"cannot start {command[0]}: {error.strerror}") from error
            try:
                self.address = self._read_address()
            except BaseException:
                self.stop()
                raise
            if not self.address.startswith("unix:"):
                self.stop()
                log.seek(0)
                reason = log.read().decode(errors="replace").strip() or "it gave no reason"
                raise UnavailableError(f"{command[0]} did not start: {reason}")

    def _read_address(self) -> str:
        assert self._process.stdout is not None
        with self._process.stdout as pipe:
            waiting = select.poll()
            waiting.register(pipe)
            return (
                os.fsdecode(pipe.readline()).strip() if waiting.poll(_START_SECONDS * 1e3) else ""
            )

    def is_running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
