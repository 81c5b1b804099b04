import os
import subprocess
from pathlib import Path

import pytest

from harness import SIMULATOR, Costctl, Daemon
from nights import Nights
from planner import Planner
from rpc import Rpc


@pytest.fixture(autouse=True)
def _no_user_settings(monkeypatch, tmp_path):
    for name in ("COSTD_SERVER", "COSTD_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "xdg"))
    # So that a machine with a GPU behaves as one without.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def simulator(monkeypatch):
    """Makes gpu:0 the simulated GPU. Call it with settings from tests/simulator/device.h."""
    if not SIMULATOR.exists():
        pytest.skip("costd was built without CUDA")
    monkeypatch.setenv("COSTD_CUDA_LIBRARY", str(SIMULATOR))
    return lambda *settings: monkeypatch.setenv("COSTD_SIMULATOR", ",".join(settings))


@pytest.fixture
def costctl(tmp_path):
    return Costctl(tmp_path)


@pytest.fixture
def nights(costctl):
    return Nights(costctl)


@pytest.fixture
def planner(costctl):
    return Planner(costctl)


@pytest.fixture
def daemon(tmp_path):
    with Daemon(tmp_path) as running:
        yield running


@pytest.fixture
def start():
    """Starts costctl in the background, in a process group of its own as a shell would."""
    processes = []

    def launch(costctl, *args):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(costctl.command(*args), process_group=0, **options))
        return processes[-1]

    yield launch
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def rpc(daemon):
    return Rpc(daemon.address)


@pytest.fixture
def socket_address(tmp_path_factory):
    """One that stays the same across restarts."""
    return f"unix:{tmp_path_factory.mktemp('s')}/costd.sock"


@pytest.fixture(scope="session")
def hugging_face():
    """Downloads one file of a model."""
    from huggingface_hub import hf_hub_download

    def download(model, name):
        try:
            return Path(hf_hub_download(model, name))
        except Exception as error:
            pytest.skip(f"cannot download {model} from Hugging Face: {error}")

    return download


@pytest.fixture(scope="session")
def test_data():
    folder = os.environ.get("COSTD_TEST_DATA")
    if not folder or not Path(folder, "models").is_dir():
        pytest.skip("COSTD_TEST_DATA does not name a folder of test models")
    return Path(folder)


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("needs the right to mount a small disk")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)
