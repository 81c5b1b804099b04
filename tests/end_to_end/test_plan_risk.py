"""Plans are ranked by their time and their risks."""

from planner import ALONE, LLAMA, time_of


def risk_of(plan):
    return plan["expected_us"] / time_of(plan)


def test_a_plan_near_the_limit_of_memory_is_expected_to_take_longer(planner):
    roomy = planner.of(LLAMA).one()

    def with_room(share):
        return planner.on(memory_gib=share * roomy["peak_bytes"] / 2**30).one()

    ample, near, full = with_room(1.5), with_room(1.05), with_room(1.001)
    assert {(time_of(plan), plan["fits"]) for plan in (ample, near, full)} == {
        (time_of(roomy), True)
    }
    assert 1 < risk_of(ample) < risk_of(near) < risk_of(full) < 1.3
    assert any("under 10% of the memory" in each for each in planner.reply(**ALONE)["notices"])
    assert not with_room(0.999)["fits"]


def test_a_safe_plan_goes_before_a_quicker_one_that_barely_fits(planner):
    pins = {"dp": 16, "tp": 1, "pp": 1, "recompute": "none"}
    quickest = min(planner.of(LLAMA).all(**pins), key=lambda plan: plan["expected_us"])
    planner.on(memory_gib=1.001 * quickest["peak_bytes"] / 2**30)
    plans = planner.all(**pins)
    (same,) = (plan for plan in plans if time_of(plan) == time_of(quickest))
    assert same["fits"]
    assert plans[0]["peak_bytes"] < same["peak_bytes"]
    assert time_of(same) < time_of(plans[0]) < plans[0]["expected_us"] < same["expected_us"]


def test_time_in_an_unmeasured_network_is_less_sure_than_time_in_kernels(planner):
    planner.of(LLAMA)
    quick = planner.one(dp=16, micro_batch=4)
    slow = planner.on(inter_node_gb_per_s=0.5).one(dp=16, micro_batch=4)
    assert risk_of(slow) > risk_of(quick)
    assert slow["time_us"]["high"] / time_of(slow) > quick["time_us"]["high"] / time_of(quick)


def test_plans_that_do_not_fit_come_last_and_smallest_first(planner):
    plans = planner.of(LLAMA).on(memory_gib=8).all(pp=1)
    fits = [plan["fits"] for plan in plans]
    assert (fits[0], fits[-1], fits) == (True, False, sorted(fits, reverse=True))
    sizes = [plan["peak_bytes"] for plan in plans if not plan["fits"]]
    assert sizes == sorted(sizes)
    assert sizes[0] > 8 * 2**30
