"""How the package finds, starts and leaves its daemon."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import costd
from harness import ROOT, Daemon, children_of, is_running, save, wait_for
from small_models import QUICK, assert_near, dense, dense_model, floats

PREAMBLE = """
import os, sys, time, numpy as np, costd
address = costd.connect().address
predictor = costd.create_predictor(costd.Config(sys.argv[1]))
x = np.ones((500, 64), np.float32)
first = predictor.predict_on_batch(x)
"""


@pytest.fixture
def start_python(tmp_path):
    started = []

    def start(code):
        model = save(dense_model(), tmp_path / "dense.onnx")
        process = subprocess.Popen(
            [sys.executable, "-c", PREAMBLE + code, model],
            env=os.environ | {"PYTHONPATH": str(ROOT / "client/python"), "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def descendants_of(pid):
    return [each for child in children_of(pid) for each in (child, *descendants_of(child))]


@pytest.mark.parametrize("ending", ["kill", "kill in a job", "exit"])
def test_nothing_is_left_behind(start_python, ending):
    waiting = "input()"
    if ending == "kill in a job":
        waiting = "costd.measure('resnet50', budget_seconds=600, on_progress=print)"
    process = start_python(f"print(address)\n{waiting}")
    socket = Path(process.stdout.readline().strip().removeprefix("unix:"))
    if ending == "kill in a job":
        while "stage='waiting'" in process.stdout.readline():
            continue
    family = descendants_of(process.pid)
    assert socket.is_socket()
    assert len(family) >= 2
    # Anonymous memory ends with the last process that holds it. A named segment would not.
    maps = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in [process.pid, *family])
    assert "/memfd:" in Path(f"/proc/{process.pid}/maps").read_text()
    assert "/dev/shm" not in maps
    assert "/SYSV" not in maps

    if ending == "exit":
        assert process.communicate("\n", timeout=60)[1] == ""
        assert process.returncode == 0
    else:
        process.kill()
    wait_for(lambda: not any(map(is_running, family)))
    assert not socket.parent.exists()


def test_ctrl_c_stops_the_job_and_spares_the_daemon(start_python):
    # A shell's background job starts with the signal ignored.
    process = start_python("""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    costd.measure('resnet50', budget_seconds=600, on_progress=print)
except KeyboardInterrupt:
    same = (predictor.predict_on_batch(x) == first).all()
    print('after', same, costd.measure('demo', budget_seconds=0.02).id)
""")
    process.stdout.readline()
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=120)[0].splitlines()[-1] == "after True 1"


def test_a_step_that_was_interrupted_does_not_answer_the_next(start_python):
    process = start_python("""
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
for attempt in range(1, 30):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.0007 * attempt)
        while True:
            predictor.predict_on_batch(2 * x)
    except KeyboardInterrupt:
        assert (predictor.predict_on_batch(x) == first).all()
print('done')
""")
    assert process.communicate(timeout=120) == ("done\n", "")


def test_a_forked_child_is_told_to_spawn_and_harms_nothing(start_python):
    process = start_python("""
if (child := os.fork()) == 0:
    for call in (lambda: costd.inspect('demo'), lambda: predictor.predict_on_batch(x)):
        try:
            call()
        except costd.UnavailableError as error:
            print('spawn' in str(error))
    sys.exit()
print(os.waitpid(child, 0)[1], (predictor.predict_on_batch(x) == first).all())
""")
    printed, logged = process.communicate(timeout=120)
    assert printed.split() == ["True", "True", "0", "True"]
    assert "gRPC" not in logged


def test_the_daemon_outlives_the_thread_that_started_it(tmp_path):
    made = []
    thread = threading.Thread(target=lambda: made.append(costd.connect(db=tmp_path / "own.db")))
    thread.start()
    thread.join()
    with made[0]:
        costd.measure("demo", **QUICK)
        assert Path(made[0].address.removeprefix("unix:")).is_socket()
    assert not Path(made[0].address.removeprefix("unix:")).exists()


def test_a_daemon_that_died_is_replaced_and_its_predictors_say_so(empty_store):
    predictor = costd.create_predictor(costd.Config(dense_model()))
    stored = costd.measure("demo", **QUICK)
    empty_store._daemon.stop()
    with pytest.raises(costd.UnavailableError):
        predictor.predict_on_batch(floats(1, 64))
    assert costd.get_measurement(stored.id).time_us == stored.time_us
    costd.connect(db=empty_store._db).close()


def test_a_scope_whose_worker_died_says_so_and_can_be_filled_again(empty_store):
    counter, executor = costd.create_global_var([], 7), costd.Executor()
    executor.run(costd.default_startup_program())
    [worker] = children_of(empty_store._daemon._process.pid)
    os.kill(worker, signal.SIGKILL)
    with pytest.raises(costd.CostdError):
        executor.run(fetch_list=[counter])
    assert costd.global_scope().keys() == []
    executor.run(costd.default_startup_program())
    assert executor.run(fetch_list=[counter]) == [7]


@pytest.mark.parametrize("named_by", ["argument", "environment"])
def test_a_running_server_over_tcp(named_by, tmp_path, monkeypatch):
    with Daemon(tmp_path) as daemon:
        if named_by == "environment":
            monkeypatch.setenv("COSTD_SERVER", daemon.address)
        with costd.connect(daemon.address if named_by == "argument" else None):
            predictor = costd.create_predictor(costd.Config(dense_model()))
            x = predictor.shared_array([3000, 64])
            x[...] = floats(3000, 64)
            for _ in range(2):
                assert_near(predictor.predict_on_batch(x), dense(x))
            costd.measure("demo", name="over tcp", **QUICK)
        assert "over tcp" in daemon.costctl("list").stdout


def test_bad_ways_to_connect(tmp_path, monkeypatch):
    with pytest.raises(costd.InvalidArgumentError, match="HOST:PORT or unix:PATH"):
        costd.connect("nonsense")
    with pytest.raises(costd.InvalidArgumentError, match="`server` or `db`"):
        costd.connect(f"unix:{tmp_path}/socket", db=tmp_path / "store.db")
    (tmp_path / "notes.db").write_text("This is no store. " * 100)
    with pytest.raises(costd.UnavailableError, match=r"did not start.*notes\.db"):
        costd.connect(db=tmp_path / "notes.db")
    absent = costd.connect(f"unix:{tmp_path}/socket")
    with absent, pytest.raises(costd.UnavailableError, match="is costd running there"):
        costd.inspect("demo")
    monkeypatch.setenv("COSTD_BIN", str(tmp_path))
    with pytest.raises(costd.UnavailableError, match=r"COSTD_BIN .* holds no costd"):
        costd.connect()


def test_importing_starts_nothing_and_loads_no_optional_package():
    code = """
import sys, costd
print(sorted({'onnx', 'paddle', 'pandas', 'torch'} & set(sys.modules)))
print(costd._rpc.connection._current, hasattr(costd.ops, '__wrapped__'))
"""
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT / "client/python")
    assert printed.split() == [b"[]", b"None", b"False"]
