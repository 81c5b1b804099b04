"""costd.paddle beside the real Paddle. scripts/check-all runs this under Paddle 2 and Paddle 3."""

import contextlib
import itertools

import pytest

import costd

paddle = pytest.importorskip("paddle", reason="needs paddle; see scripts/check-all")
from paddle.distributed.auto_parallel.static import cost as costs  # noqa: E402
from paddle.distributed.auto_parallel.static.cluster import Cluster  # noqa: E402
from paddle.distributed.auto_parallel.static.completion import Completer  # noqa: E402
from paddle.distributed.auto_parallel.static.cost.base_cost import (  # noqa: E402
    CommContext,
    _g_op_cost_factory,
    build_comm_desc,
)
from paddle.distributed.auto_parallel.static.dist_context import DistributedContext  # noqa: E402
from paddle.distributed.fleet import auto  # noqa: E402

DEVICE = "a100-sxm-80gb"


@pytest.fixture
def cluster():
    made = Cluster()
    made.gen_default_config_cluster(gpu_model="A100", gpu_memory=80, node_count=2, device_count=4)
    return made


@pytest.fixture
def estimate(cluster):
    """Paddle's time for a training step of an MLP that two devices share as Megatron would."""
    paddle.enable_static()
    old_ir = getattr(paddle.pir_utils, "OldIrGuard", contextlib.nullcontext)
    with old_ir():
        main, startup = paddle.static.Program(), paddle.static.Program()
        with paddle.static.program_guard(main, startup), paddle.utils.unique_name.guard():
            mesh = auto.ProcessMesh([0, 1], dim_names=["x"])
            x = paddle.static.data("x", [4096, 1024], "float32")
            first, second = paddle.nn.Linear(1024, 4096), paddle.nn.Linear(4096, 1024)
            auto.shard_tensor(x, mesh, [None, None])
            auto.shard_tensor(first.weight, mesh, [None, "x"])
            auto.shard_tensor(second.weight, mesh, ["x", None])
            hidden = first(paddle.nn.LayerNorm(1024)(x))
            loss = paddle.mean(second(hidden))
        context = DistributedContext()
        completer = Completer(context)
        completer.complete_forward_annotation(main)
        context.block_state.parse_forward_blocks(main)
        with paddle.static.program_guard(main, startup):
            paddle.static.append_backward(loss, distop_context=context.dist_op_context)
        completer.complete_backward_annotation(main)
        context.block_state.parse_backward_blocks(main)
        yield lambda: costs.CostEstimator(main, cluster).estimate(context).time
    paddle.disable_static()


def import_products(path, tflops):
    rows = ["device,engine,op,dtype,inputs,attrs,time_us"]
    for m, k, n in itertools.product((1024, 2048, 4096), repeat=3):
        rows.append(f"{DEVICE},pytorch,MatMul,f32,{m}x{k};{k}x{n},,{2 * m * k * n / tflops / 1e6}")
    path.write_text("\n".join(rows))
    costd.import_records(path)


@pytest.mark.usefixtures("empty_store")
def test_paddles_estimate_moves_with_the_store(estimate, tmp_path):
    own = estimate()
    with costd.paddle.install() as installed:
        before = estimate()
        # One batch of kernels, and the one size of all-reduce.
        assert (before != own, installed.requests) == (True, 2)
        assert (estimate(), installed.requests) == (before, 2)
        import_products(tmp_path / "slow.csv", tflops=1)
        installed.refresh()
        # Six products, each of 4096 x 1024 x 2048 on a device.
        assert estimate() == pytest.approx(6 * 2 * 4096 * 1024 * 2048 / 1e6, 0.05)
        assert estimate() > 5 * before
    assert estimate() == own


def test_one_op_in_each_form_of_desc(cluster):
    wanted = costd.estimate_op("MatMul", "512x256;256x128", dtype="f16", device=DEVICE).time_us
    shapes = {"X": [[4, 128, 256]], "Y": [[128, 256]]}
    typed = {slot: [(paddle.float16, tuple(each[0]))] for slot, each in shapes.items()}
    outputs = {"Out": [(paddle.float16, [4, 128, 128])]}
    attrs = {"trans_x": False, "trans_y": True}
    with costd.paddle.install():
        for desc in ({"inputs": shapes, "outputs": outputs}, {"inputs": typed}):
            desc |= {"op": "matmul_v2", "attrs": attrs}
            cost = _g_op_cost_factory["matmul_v2"](op_desc=desc, cluster=cluster)
            assert cost.time == wanted.value
        with pytest.raises(costd.UnknownCostError, match="beam_search"):
            _g_op_cost_factory["beam_search"](op_desc={"op": "beam_search"}, cluster=cluster)


def test_communication_follows_paddles_cluster(cluster):
    def time(ranks):
        desc = build_comm_desc("c_allreduce_sum", ranks, paddle.float32, [1024, 1024])
        made = _g_op_cost_factory["c_allreduce_sum"]
        return made(op_desc=desc, comm_context=CommContext(cluster)).time

    own = time([0, 1])
    costd.paddle.install()
    costd.paddle.install("h100-sxm")
    assert time([0, 4]) > 2 * time([0, 1]) != 2 * own
    costd.paddle.uninstall()
    assert time([0, 1]) == own
