"""Answers from memory: that they are fresh, and wait for no write."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness import QUICK, Costctl, Daemon, records_csv, wait_for
from rpc import Rpc

PRODUCT = {"device": "t4", "signature": {"op": "MatMul", "dtype": "f32", "inputs": "3x64;64x64"}}


def test_a_remembered_answer_gives_way_to_each_acknowledged_write(daemon, rpc, tmp_path):
    before = rpc("EstimateOp", **PRODUCT)
    assert rpc("EstimateOp", **PRODUCT) == before
    assert before.time_us.value != 100
    daemon.costctl("import", records_csv(tmp_path / "a.csv", 5))
    assert rpc("EstimateOp", **PRODUCT).time_us.value == 100
    daemon.costctl("db", "prune", "--label", "a.csv")
    assert rpc("EstimateOp", **PRODUCT) == before

    workload = {"program_id": rpc.upload("demo")}
    assert rpc("Estimate", workload=workload).id == 0
    assert not rpc("LookupOp", op="MatMul").records
    daemon.costctl.measure("demo")
    assert rpc("LookupOp", op="MatMul").records
    assert rpc("Estimate", workload=workload).id == 1


def test_another_process_s_write_is_taken_up(daemon, rpc, tmp_path):
    rpc("EstimateOp", **PRODUCT)
    Costctl(tmp_path, "--db", daemon.db)("import", records_csv(tmp_path / "a.csv", 5))
    wait_for(lambda: rpc("EstimateOp", **PRODUCT).time_us.value == 100)


def test_a_failure_is_not_remembered(rpc, costctl):
    workload = {"program_id": costctl.json("estimate", "demo")["program_id"]}
    asked = {"requests": [{"workload": workload}]}
    assert "unknown" in rpc("EstimateBatch", **asked).results[0].error
    assert "unknown" in rpc("QuoteJobs", jobs=[{"workload": workload}]).quotes[0].error
    rpc.upload("demo")
    assert rpc("EstimateBatch", **asked).results[0].report.macs == 10
    assert rpc("QuoteJobs", jobs=[{"workload": workload}]).quotes[0].error == ""


def test_queries_are_answered_while_a_write_waits(daemon, rpc, start, tmp_path):
    stored = daemon.costctl.measure("demo")
    with closing(sqlite3.connect(daemon.db, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        writer = start(daemon.costctl, "import", records_csv(tmp_path / "a.csv", 5))
        for batch in range(1, 6):
            assert daemon.costctl.json("show", "demo") == stored
            daemon.costctl("estimate", "demo", "--dim", f"batch={batch}")
            daemon.costctl("list", "--op", "Gemm")
            daemon.costctl("jobs", "list")
        assert writer.poll() is None
    assert writer.wait(60) == 0


def test_totals_only_leaves_out_just_the_lists(rpc):
    workload = {"program_id": rpc.upload("resnet50")}
    whole = rpc("Estimate", workload=workload)
    totals = rpc("Estimate", workload=workload, totals_only=True)
    for field in ("ops", "inputs", "outputs"):
        whole.ClearField(field)
    whole.create_time.CopyFrom(totals.create_time)
    assert totals == whole


def test_many_clients_get_right_answers_beside_writes_and_jobs(daemon, rpc, tmp_path):
    workload = {"program_id": rpc.upload("demo")}

    def ask(client):
        own = Rpc(daemon.address)
        for turn in range(40):
            size = 1 + (client + turn) % 23
            signature = PRODUCT["signature"] | {"inputs": f"{size}x64;64x64"}
            assert own("EstimateOp", device="t4", signature=signature).macs == size * 64 * 64
            sized = workload | {"dims": {"batch": size}}
            assert own("Estimate", workload=sized).macs == 10 * size
            quotes = own("QuoteJobs", jobs=[{"workload": sized}], devices=["cpu", "l4"]).quotes
            assert [quote.error for quote in quotes] == ["", ""]

    with ThreadPoolExecutor(16) as pool:
        clients = [pool.submit(ask, client) for client in range(16)]
        for first in (1, 40, 80):
            daemon.costctl("import", records_csv(tmp_path / "a.csv", 39, first))
            daemon.costctl("jobs", "submit", "demo", *QUICK, "--wait")
        for client in clients:
            client.result()


@pytest.mark.parametrize(
    ("method", "fields"),
    [
        ("EstimateOps", {"ops": [PRODUCT] * 4}),
        ("EstimateOps", {"csv": b"op,dtype,inputs\n" + b"Relu,f32,8\n" * 4}),
        ("EstimateBatch", {"requests": [{}] * 4}),
        ("QuoteJobs", {"jobs": [{}] * 2, "devices": ["t4", "l4"]}),
    ],
)
def test_a_batch_past_the_limit_is_refused(method, fields, tmp_path):
    with Daemon(tmp_path, None, "--batch-limit", "3") as daemon:
        rpc = Rpc(daemon.address)
        code, message = rpc.status(method, **fields)
        assert (code, "cannot pass 3" in message) == ("RESOURCE_EXHAUSTED", True)
        assert len(rpc("EstimateOps", ops=[PRODUCT] * 3).ops) == 3
