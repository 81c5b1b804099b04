"""Plans whose matmuls are in fp8."""

import pytest

from planner import LLAMA, activations_of, state_of, time_of

F8 = ("--dtype", "f8")


@pytest.fixture
def wide(planner):
    sizes = {"hidden_size": 8192, "intermediate_size": 28672, "num_attention_heads": 64}
    return planner.of(LLAMA, 4096, num_hidden_layers=4, **sizes).on(device="h100-sxm")


def test_it_speeds_up_matmuls_and_keeps_the_state(wide):
    half, eighth = wide.one(), wide.one(*F8)
    assert (half["fp8"], eighth["fp8"]) == ("", "tensor")
    assert 0.5 < time_of(eighth) / time_of(half) < 1
    assert 0.5 < activations_of(eighth) / activations_of(half) < 1
    assert state_of(eighth)[1:] == state_of(half)[1:]
    # MFU is against the peak of the plan's own type.
    assert 1979 * eighth["mfu"] * time_of(eighth) == pytest.approx(
        989 * half["mfu"] * time_of(half)
    )


def test_finer_scales_cost_more(wide):
    tensor, block, row = (wide.one(*F8, fp8=kind) for kind in ("tensor", "block", "row"))
    assert time_of(tensor) < time_of(block) <= time_of(row)
    assert (block["fp8"], wide.one("--dtype", "fp8")) == ("block", tensor)


def test_what_is_refused(planner):
    assert "a100-sxm-80gb has no fp8 arithmetic" in planner.error(*F8)
    planner.on(device="h100-sxm")
    assert "fp8=row needs --dtype f8" in planner.error(fp8="row")
    assert "use tensor, row or block" in planner.error(*F8, fp8="column")
