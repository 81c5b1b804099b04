"""The daemon, its workers, and what happens when any of them is stopped."""

import json
import os
import signal
import socket
import stat
from pathlib import Path

import numpy as np
import pytest

from harness import (
    Costctl,
    Daemon,
    children_of,
    is_running,
    make_model,
    node,
    save,
    start_costd,
    wait_for,
)

LONG_JOB = ("measure", "resnet50", "--budget", "600")


def worker_of(server):
    return wait_for(lambda: children_of(server.pid))[0]


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT])
def test_serves_on_a_private_socket_until_a_signal(stop_signal, tmp_path, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "costd.sock"
    with Daemon(tmp_path, f"unix:{path}") as daemon:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        by_variable = Costctl(tmp_path, "--json")
        reply = by_variable("devices", env=os.environ | {"COSTD_SERVER": daemon.address})
        assert json.loads(reply.stdout)["devices"][0]["id"] == "cpu"
        assert not (tmp_path / "xdg").exists()
        assert start_costd(tmp_path, "--listen", daemon.address).returncode == 3
        assert daemon.stop(stop_signal) == 0
    assert not path.exists()


def test_refuses_addresses_that_are_taken_malformed_or_public(daemon, tmp_path):
    assert start_costd(tmp_path, "--listen", daemon.address).returncode == 3
    for address, words in (("7470", "HOST:PORT"), ("0.0.0.0:0", "--insecure")):
        result = start_costd(tmp_path, "--listen", address)
        assert (result.returncode, words in result.stderr) == (2, True)


def test_an_unreachable_server_exits_3(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{unused.getsockname()[1]}", "unix:/nonexistent/costd.sock"):
            for command in (("list",), ("measure", "demo")):
                assert "unreachable" in Costctl(tmp_path, "--server", address).error(
                    *command, status=3
                )


def test_ctrl_c_stops_an_embedded_job_cleanly(costctl, start, tmp_path):
    client = start(costctl, *LONG_JOB, "--trace", tmp_path / "trace.json")
    worker = worker_of(client)
    os.killpg(client.pid, signal.SIGINT)
    assert client.communicate(timeout=60) == ("", "costctl: interrupted\n")
    assert client.returncode == 130
    assert not is_running(worker)
    assert not list(tmp_path.glob("trace*"))
    assert costctl.json("list")["measurements"] == []


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGKILL])
def test_a_client_that_goes_takes_its_job_along(stop_signal, daemon, start):
    client = start(daemon.costctl, *LONG_JOB)
    worker = worker_of(daemon.process)
    client.send_signal(stop_signal)
    wait_for(lambda: not is_running(worker))
    assert daemon.costctl.measure("demo")["id"] == "1"


def test_queries_are_answered_while_jobs_take_turns(daemon, start):
    stored = daemon.costctl.measure("demo")
    first = start(daemon.costctl, *LONG_JOB)
    worker = worker_of(daemon.process)
    second = start(daemon.costctl, "measure", "demo", "--budget", "0.02")
    for _ in range(10):
        assert daemon.costctl.json("show", "demo") == stored
        assert children_of(daemon.process.pid) == [worker]
    first.send_signal(signal.SIGINT)
    assert second.wait(60) == 0


def test_a_crashed_worker_loses_one_job(daemon, start):
    client = start(daemon.costctl, *LONG_JOB)
    os.kill(worker_of(daemon.process), signal.SIGABRT)
    assert "the worker crashed" in client.communicate(timeout=60)[1]
    assert client.returncode == 3
    assert daemon.costctl.measure("demo")["id"] == "1"


@pytest.mark.parametrize(("stop_signal", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_a_stopped_daemon_leaves_no_worker_and_keeps_its_records(
    stop_signal, status, start, tmp_path
):
    with Daemon(tmp_path, None, "--drain", "0") as daemon:
        stored = daemon.costctl.measure("demo")
        client = start(daemon.costctl, *LONG_JOB)
        worker = worker_of(daemon.process)
        assert daemon.stop(stop_signal) == status
        assert client.wait(60) == 3
        wait_for(lambda: not is_running(worker))
    with Daemon(tmp_path) as daemon:
        assert daemon.costctl.json("show", "1") == stored
        assert len(daemon.costctl.json("list")["measurements"]) == 1


def test_large_tensors_cross_in_chunks_and_the_cache_keeps_its_size(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.random((2000, 700), "f4")
    with Daemon(tmp_path, None, "--cache-size", "8MB") as daemon:
        for _ in range(3):
            w = rng.random(x.shape, "f4")
            model = save(make_model([node("Add", "x,w")], {"x": x}, {"w": w}), tmp_path / "m.onnx")
            np.testing.assert_array_equal(daemon.costctl.run(model, {"x": x})[0], x + w)
            cached = sum(file.stat().st_size for file in (tmp_path / "served.db.cache").iterdir())
            assert w.nbytes < cached <= 8_000_000
        save(make_model([node("Neg", "w")], {}, {"w": np.ones(3_000_000, "f4")}), model)
        assert "raise --cache-size" in daemon.costctl.error("measure", model)


def test_a_users_openmp_binding_does_not_confine_the_worker(costctl, start, monkeypatch):
    threads = costctl.json("devices")["devices"][0]["threads"]
    monkeypatch.setenv("OMP_PROC_BIND", "true")
    assert costctl.json("devices")["devices"][0]["threads"] == threads
    worker = worker_of(start(costctl, *LONG_JOB))

    def pinned_cores():
        masks = [os.sched_getaffinity(int(t.name)) for t in Path(f"/proc/{worker}/task").iterdir()]
        return {min(mask) for mask in masks if len(mask) == 1}

    wait_for(lambda: len(pinned_cores()) == threads)
