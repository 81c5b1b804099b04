"""What is offered for a job that does not fit."""

import re

import pytest

from harness import json_file, with_numbers
from planner import time_of
from served_models import LLAMA_8B


@pytest.fixture
def words(tmp_path):
    """Of a plan on one RTX 4090, with the flags of a fix in the place of the job's own."""
    model = json_file(tmp_path / "config.json", **LLAMA_8B)

    def join(*flags):
        given = {"--device": "rtx-4090", "--gpus": 1, "--dim": "seq=2048", "--global-batch": 8}
        pins = {}
        for flag, value in zip(flags[::2], flags[1::2], strict=True):
            if flag == "--only":
                pins |= dict(pin.split("=") for pin in value.split(","))
                value = ",".join(map("=".join, pins.items()))
            given[flag] = value
        return "plan", model, "--top", 1, *(word for pair in given.items() for word in pair)

    return join


@pytest.mark.parametrize(
    ("job", "offered"),
    [
        ((), {"--gpus", "offload=1", "--lora"}),
        (("--lora", 16, "--dim", "seq=16384"), {"--dim"}),
        (("--lora", 16, "--device", "t4"), {"int4", "--gpus"}),
        (("--device", "h200", "--dim", "seq=16384"), {"adamw8bit", "--gpus", "--lora"}),
        (("--gpus", 8, "--device", "t4", "--format", "paddle"), {"--gpus"}),
    ],
)
def test_each_change_in_the_message_fits(costctl, words, job, offered):
    message = costctl.error(*words(*job))
    assert "no plan fits" in message
    fixes = [each.split() for each in re.findall(r"with (--[^(]*) \(", message)]
    assert offered <= {word for fix in fixes for word in fix}
    for fix in fixes:
        assert costctl.json(*words(*job, *fix))["plans"][0]["fits"], fix


@pytest.mark.parametrize(
    ("job", "offered"),
    [
        (("--lora", 16, "--only", "recompute=none,micro_batch=1"), "recompute=full"),
        (("--lora", 16, "--only", "recompute=full,micro_batch=8"), "micro_batch=1"),
        (("--lora", 16, "--only", "recompute=none,micro_batch=8"), "recompute=full"),
        (("--gpus", 8, "--device", "h100-sxm", "--only", "dp=8,zero=0"), "zero=3"),
        (("--only", "recompute=none,micro_batch=8"), "--lora"),
    ],
)
def test_each_fix_of_a_pinned_plan_is_what_it_says(costctl, words, job, offered):
    reply = with_numbers(costctl.json(*words(*job)))
    fixes = reply["fixes"]
    assert not reply["plans"][0]["fits"]
    assert any(offered in " ".join(fix["flags"]) for fix in fixes)
    order = [(fix["changes_the_result"], fix["device_us_per_sample"]) for fix in fixes]
    assert order == sorted(order)
    for fix in fixes:
        (plan,) = with_numbers(costctl.json(*words(*job, *fix["flags"])))["plans"]
        assert (plan["fits"], plan["peak_bytes"]) == (True, fix["peak_bytes"])
        assert time_of(plan) == pytest.approx(time_of(fix))
        changing = {"--lora", "--weights", "--optimizer", "--dim"} & set(fix["flags"])
        assert fix["changes_the_result"] == bool(changing)
        assert " ".join(fix["flags"]) in reply["notices"][0]


def test_a_job_that_fits_gets_none(costctl, words):
    reply = costctl.json(*words("--lora", 16, "--weights", "int4"))
    assert (reply["plans"][0]["fits"], reply["fixes"]) == (True, [])


def test_offloading_is_not_offered_past_what_hosts_have(costctl, tmp_path):
    # 16 bytes for each of 22 billion parameters are 350 GB.
    model = json_file(tmp_path / "deep.json", **LLAMA_8B | {"num_hidden_layers": 96})
    job = ("plan", model, "--device", "rtx-4090", "--gpus", 1, "--dim", "seq=512")
    assert costctl.json(*job, "--only", "offload=1")["plans"][0]["fits"]
    error = costctl.error(*job)
    assert "--lora" in error
    assert "offload" not in error
