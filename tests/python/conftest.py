import os
from pathlib import Path

import pytest

import costd


@pytest.fixture(scope="session")
def _store(tmp_path_factory):
    return tmp_path_factory.mktemp("store") / "store.db"


@pytest.fixture(scope="session")
def _shared_connection():
    return []


@pytest.fixture(autouse=True)
def connection(_store, _shared_connection, monkeypatch, tmp_path):
    """One daemon serves many tests. Each gets new default programs, names and scope."""
    monkeypatch.delenv("COSTD_SERVER", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "xdg"))
    # So that a machine with a GPU behaves as one without.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    if not _shared_connection or _shared_connection[0].closed:
        _shared_connection[:] = [costd.connect(db=_store)]
    programs = costd.program_guard(costd.Program(), costd.Program())
    with programs, costd.unique_name_guard(), costd.scope_guard(costd.Scope()):
        costd.seed(0)
        yield _shared_connection[0]


@pytest.fixture
def empty_store(tmp_path):
    with costd.connect(db=tmp_path / "store.db") as own:
        yield own


@pytest.fixture(scope="session")
def paddle_data():
    folder = Path(os.environ.get("COSTD_TEST_DATA", ""), "data/paddle")
    if not folder.is_dir():
        pytest.skip("COSTD_TEST_DATA does not name a folder with Paddle's files")
    return folder
