"""plan --observed."""

import math

import pytest

from harness import Costctl
from planner import ALONE, LLAMA, Planner, time_of

RUN = {"dp": 8, "tp": 2, "micro_batch": 4, "zero": 1}
OTHER = RUN | {"micro_batch": 2, "recompute": "full"}


@pytest.fixture
def llama(planner):
    return planner.of(LLAMA)


def observed(time_us):
    return "--observed", f"{time_us}us"


def width_of(plan):
    return math.log(plan["time_us"]["high"] / plan["time_us"]["low"])


def test_an_observed_plan_has_that_time_and_others_follow(llama):
    before, other = llama.one(**RUN), llama.one(**OTHER)
    measured = 1.3 * time_of(before)
    plan = llama.one(*observed(measured), **RUN)
    assert (time_of(plan), plan["source"]) == (pytest.approx(measured), "SOURCE_MEASURED")
    assert plan["compute_us"] + plan["communication_us"] == pytest.approx(measured)
    assert (plan["memory"], llama.one(**RUN)) == (before["memory"], plan)
    moved = llama.one(**OTHER)
    assert 1.03 < time_of(moved) / time_of(other) < 1.35
    assert moved["source"] != "SOURCE_MEASURED"
    assert width_of(plan) < width_of(moved) < width_of(other)


@pytest.mark.parametrize("top", [1, 100])
def test_a_search_finds_a_plan_that_was_measured_to_be_the_best(llama, top):
    best, *_, last = llama.reply("--top", 10)["plans"]
    for plan, share in ((best, 1), (last, 0.8)):
        llama.one(*observed(share * time_of(best)), **{key: plan[key] for key in ALONE})
    first = llama.reply("--top", top)["plans"][0]
    assert time_of(first) <= 0.8 * time_of(best) * (1 + 1e-9)


def test_repeats_give_their_median(llama):
    usual = time_of(llama.one(**RUN))
    for share in (1.1, 3, 1.2):
        plan = llama.one(*observed(share * usual), **RUN)
    assert time_of(plan) == pytest.approx(1.2 * usual)


def test_it_is_of_that_very_job(llama):
    llama.one(*observed(1.2 * time_of(llama.one(**RUN))), **RUN)
    others = [
        llama.one(batch=128, **RUN),
        llama.one(overlap=1, **RUN),
        llama.one(mtp=1, **RUN),
        llama.one("--dtype", "f16", **RUN),
        llama.one("--optimizer", "sgd", **RUN),
        llama.one("--engine", "nemo", **RUN),
        llama.one("--engine", "megatron", "--lora", 8, **RUN),
        llama.one("--engine-version", "24.07", **RUN),
        llama.of(LLAMA, 2048).one(**RUN),
        llama.of(LLAMA, num_hidden_layers=8).one(**RUN),
        llama.of(LLAMA).on(name="east").one(**RUN),
        llama.on(inter_node_gb_per_s=5).one(**RUN),
    ]
    assert "SOURCE_MEASURED" not in [plan["source"] for plan in others]
    assert llama.on().one(**RUN)["source"] == "SOURCE_MEASURED"


def test_its_own_cluster_learns_the_most(llama):
    before = time_of(llama.one(**OTHER))
    llama.on(name="west").one(*observed(1.5 * time_of(llama.one(**RUN))), **RUN)
    west, east = (time_of(llama.on(name=name).one(**OTHER)) for name in ("west", "east"))
    assert before <= east < west


def test_removing_it_undoes_it(llama, costctl):
    before = llama.one(**OTHER)
    reply = llama.reply(*observed(2 * time_of(before)), **ALONE | RUN)
    assert [each["id"] for each in costctl.json("imports", "list")["imports"]] == [
        reply["import_id"]
    ]
    assert llama.one(**OTHER) != before
    costctl("imports", "remove", reply["import_id"])
    assert llama.one(**OTHER) == before


def test_a_daemon_sees_it_at_once(daemon, tmp_path):
    served = Planner(daemon.costctl).of(LLAMA)
    before = time_of(served.one(**OTHER))
    served.one(*observed(1.5 * time_of(served.one(**RUN))), **RUN)
    after = served.one(**OTHER)
    assert time_of(after) > before
    assert Planner(Costctl(tmp_path, "--db", daemon.db)).of(LLAMA).one(**OTHER) == after


@pytest.mark.parametrize(
    ("flags", "only", "message"),
    [
        (("--observed", "1s"), {"tp": 2}, "a measured time is of one plan"),
        (("--observed", "1us"), ALONE | RUN, "check the time's unit"),
        (("--observed", "5h"), ALONE | RUN, "check the time's unit"),
        (("--observed", "8.31"), ALONE | RUN, "with its unit"),
        (("--observed", "0s"), ALONE | RUN, "above 0"),
        (("--observed", "0.5s", "--price", 2), ALONE | RUN, "add --tokens"),
        (("--observed", "0.5s", "--format", "paddle"), ALONE | OTHER, "cannot express recompute"),
    ],
)
def test_a_refused_request_stores_nothing(llama, costctl, flags, only, message):
    assert message in llama.error(*flags, **only)
    assert costctl.json("imports", "list")["imports"] == []
