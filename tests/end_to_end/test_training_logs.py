"""`costctl import` of the logs of Megatron-LM and torchtitan."""

import gzip

import pytest

from harness import Costctl
from planner import LLAMA, MIXTRAL, Planner, time_of
from training_logs import (
    BATCH,
    GPUS,
    SEQ,
    megatron_arguments,
    megatron_log,
    megatron_steps,
    prefixed,
    qwen3_arguments,
    titan_log,
)

MEGATRON_PLAN = {"tp": 2, "pp": 2, "cp": 1, "micro_batch": 2, "interleave": 1, "zero": 1}
MEGATRON_PLAN |= {"recompute": "none", "sequence_parallel": 1, "overlap": 1, "balance": 0}
TITAN_PLAN = {"tp": 1, "pp": 1, "cp": 1, "micro_batch": 2, "zero": 3, "recompute": "none"}


class Site(Planner):
    """Two nodes of H100s, on which logs are taken."""

    def __init__(self, folder, config=LLAMA):
        folder.mkdir()
        super().__init__(Costctl(folder))
        self.on(device="h100-sxm").of(config, SEQ)

    def import_words(self, log, *flags):
        path = self.costctl.folder / "train.log"
        path.write_bytes(log if isinstance(log, bytes) else log.encode())
        return "import", path, *(flags or ("--model", self.model[0], "--cluster", self.cluster))

    def imports(self, log, *flags):
        return self.costctl.json(*self.import_words(log, *flags))

    def refusal(self, log, *flags):
        message = self.costctl.error(*self.import_words(log, *flags))
        assert not self.costctl.json("imports", "list").get("imports")
        return message

    def seconds(self, pins, *flags, batch=BATCH):
        (plan,) = self.reply(*flags, batch=batch, **pins)["plans"]
        return time_of(plan) / 1e6


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "site")


def assert_teaches_as_observed(tmp_path, log_at, pins, config, *flags):
    """A log of a slow run moves its own plan, and one with a larger batch."""
    logged, told = Site(tmp_path / "logged", config), Site(tmp_path / "told", config)
    usual, larger = told.seconds(pins, *flags), told.seconds(pins, *flags, batch=2 * BATCH)
    slow = round(1.5 * usual, 3)
    logged.imports(log_at(slow))
    told.seconds(pins, *flags, "--observed", f"{slow}s")
    assert logged.seconds(pins, *flags) == pytest.approx(slow, rel=0.1)
    assert logged.seconds(pins, *flags, batch=2 * BATCH) > 1.2 * larger
    for batch in (BATCH, 2 * BATCH):
        wanted = told.seconds(pins, *flags, batch=batch)
        assert logged.seconds(pins, *flags, batch=batch) == pytest.approx(wanted, rel=2e-4)


@pytest.mark.parametrize(
    ("arguments", "pins", "dtype"),
    [
        ({}, {}, "bf16"),
        ({"virtual_pipeline_model_parallel_size": 3}, {"interleave": 3}, "bf16"),
        ({"pipeline_model_parallel_layout": "Et*7|t*5L"}, {"balance": 1}, "bf16"),
        (
            {"recompute_granularity": "full", "recompute_method": "block"}
            | {"recompute_num_layers": 6, "use_distributed_optimizer": False},
            {"recompute": "full", "zero": 0},
            "bf16",
        ),
        (
            {"context_parallel_size": 2, "cp_comm_type": ["a2a"], "tp_comm_overlap": True},
            {"cp": 2, "context": "all_to_all", "tp_overlap": 1},
            "bf16",
        ),
        (
            {"pipeline_model_parallel_size": 1, "num_distributed_optimizer_instances": 2},
            {"pp": 1, "shard": 4},
            "bf16",
        ),
        (
            {"pipeline_model_parallel_size": 1, "use_megatron_fsdp": True},
            {"pp": 1, "zero": 3},
            "bf16",
        ),
        ({"fp8": "hybrid", "fp8_recipe": "blockwise"}, {"fp8": "block"}, "f8"),
        (
            {"bf16": False, "fp16": True, "transformer_impl": "local"}
            | {"recompute_granularity": "selective"},
            {"attention": "unfused", "recompute": "selective"},
            "f16",
        ),
        ({"num_experts": 8, "expert_model_parallel_size": 4}, {"ep": 4, "expert_tp": 2}, "bf16"),
    ],
)
def test_a_megatron_log_teaches_what_an_observation_does(tmp_path, arguments, pins, dtype):
    assert_teaches_as_observed(
        tmp_path,
        lambda seconds: megatron_log(seconds, **arguments),
        MEGATRON_PLAN | pins,
        MIXTRAL if "ep" in pins else LLAMA,
        *("--dtype", dtype),
    )


@pytest.mark.parametrize(
    ("logged", "pins"),
    [
        ({}, {"shard": 16}),
        ({"dp_replicate": 16, "dp_shard": 1}, {"zero": 0}),
        (
            {"dp_replicate": 2, "dp_shard": 2, "cp": 2, "tp": 2}
            | {"said": ["Applied selective activation checkpointing to the model"]},
            {"shard": 4, "cp": 2, "tp": 2, "recompute": "per_op"},
        ),
        (
            {"dp_shard": 4, "tp": 4}
            | {
                "said": [
                    "Float8 training active with recipe rowwise",
                    "Swapped to Float8Linear layers with enable_fsdp_float8_all_gather=False",
                    "Async TP is enabled",
                    "Compiling each TransformerBlock with torch.compile",
                ]
            },
            {"shard": 4, "tp": 4, "fp8": "row", "tp_overlap": 1, "compile": 1},
        ),
        (
            {"dp_shard": 8, "pp": 2, "batch": 8}
            | {
                "said": [
                    "Applied full activation checkpointing to the model",
                    "Using pipeline schedule Interleaved1F1B with 4 microbatches and 4 stages.",
                ]
            },
            {"shard": 8, "pp": 2, "interleave": 2, "zero": 1, "recompute": "full"},
        ),
        (
            {"dp_shard": 8, "pp": 2, "batch": 8}
            | {"said": ["Using pipeline schedule GPipe with 8 microbatches and 2 stages."]},
            {"shard": 8, "pp": 2, "micro_batch": 1, "zero": 1, "schedule": "gpipe"},
        ),
        ({"ep": 8}, {"shard": 16, "ep": 8}),
        (
            {"dp_shard": 8, "tp": 2, "said": [qwen3_arguments(moe_enabled=True)]},
            {"shard": 8, "tp": 2, "ep": 1, "expert_tp": 2},
        ),
        (
            {"dp_shard": 8, "tp": 2, "said": [qwen3_arguments(moe_enabled=False)]},
            {"shard": 8, "tp": 2},
        ),
    ],
)
def test_a_torchtitan_log_teaches_what_an_observation_does(tmp_path, logged, pins):
    assert_teaches_as_observed(
        tmp_path,
        lambda seconds: prefixed("[rank0]:", titan_log(seconds, **logged)),
        TITAN_PLAN | pins,
        MIXTRAL if "ep" in pins else LLAMA,
        *("--engine", "fsdp2", "--dtype", "f8" if "fp8" in pins else "bf16"),
    )


MEGATRON, TITAN = megatron_log(), titan_log()
MESH_LINE = TITAN.splitlines()[1].partition("INFO - ")[2]
MEGATRON_FORMS = {
    "torchrun": prefixed("[default0]:", MEGATRON),
    "two ranks": prefixed(" 0: ", megatron_arguments()) + prefixed("15: ", megatron_steps()),
    "last rank first": megatron_steps() + megatron_arguments(),
    "ramped": megatron_arguments() + megatron_steps(0.5, [1] * 20, 16) + megatron_steps(),
    "resumed": megatron_log(load=None) + megatron_log(load="/checkpoints"),
    "cut short": MEGATRON + megatron_steps().partition("4 | lm loss")[0],
    "windows": MEGATRON.replace("\n", "\r\n").encode("utf-16"),
    "from a web page": MEGATRON.replace(". ", ".\N{NO-BREAK SPACE}"),
    "packed": gzip.compress(MEGATRON.encode()),
}
TITAN_FORMS = {
    "plain": titan_log(coloured=False),
    "two ranks": "".join(f"[rank0]:{line}\n[rank8]:{line}\n" for line in TITAN.splitlines()),
    "older mesh": TITAN.replace(MESH_LINE, "Building 1-D device mesh with ['dp_shard'], [16]"),
    "cut short": TITAN + TITAN.splitlines()[-2].replace("step: 50", "step: 60").partition(",2")[0],
    "progress bars": TITAN.replace("\n", "\nFetching:  50%|#####     | 1/2\r"),
}


@pytest.mark.parametrize(
    ("plain", "forms", "pins", "engine"),
    [
        (MEGATRON, MEGATRON_FORMS, MEGATRON_PLAN, "megatron"),
        (TITAN, TITAN_FORMS, TITAN_PLAN | {"shard": GPUS}, "fsdp2"),
    ],
    ids=["megatron", "torchtitan"],
)
def test_every_form_of_a_log_teaches_the_same(tmp_path, plain, forms, pins, engine):
    found = {}
    for name, log in (forms | {"": plain}).items():
        site = Site(tmp_path / f"site {name}")
        site.imports(log)
        found[name] = site.seconds(pins, "--engine", engine)
    assert found == pytest.approx(dict.fromkeys(found, found[""]))


def test_a_log_needs_only_its_model_and_a_gpu(site):
    model = ("--model", site.model[0])
    assert "add --model" in site.refusal(MEGATRON, "--device", "h100-sxm")
    assert "add --device or --cluster" in site.refusal(MEGATRON, *model)
    for log, flags, engine in (
        (MEGATRON, ("--device", "h100-sxm"), "megatron"),
        (TITAN, (), "fsdp2"),
    ):
        usual = time_of(site.reply("--engine", engine)["plans"][0])
        site.imports(log, *model, *flags)
        assert time_of(site.reply("--engine", engine)["plans"][0]) > 1.2 * usual


def test_an_import_of_a_log_can_be_tried_and_undone(site):
    usual = site.seconds(MEGATRON_PLAN)
    site.costctl(*site.import_words(MEGATRON), "--dry-run")
    assert site.seconds(MEGATRON_PLAN) == usual
    imported = site.imports(MEGATRON)["import_id"]
    assert site.seconds(MEGATRON_PLAN) > usual
    site.costctl("imports", "remove", imported)
    assert site.seconds(MEGATRON_PLAN) == usual


BAD_LOGS = {
    "its last the times, so join their logs": megatron_arguments(),
    "table of arguments; Megatron's first rank": megatron_steps(),
    "lacks the start of its table": MEGATRON.partition("context_parallel_size")[2],
    "does not tell its world_size": megatron_log(world_size=None),
    "lower --log-interval": megatron_arguments() + megatron_steps(slowdowns=[1]),
    "recompute_granularity is first None and then full": MEGATRON
    + megatron_log(recompute_granularity="full"),
    "its micro_batch_size is '0'": megatron_log(micro_batch_size=0),
    "its world_size is '99999999999'": megatron_log(world_size=99999999999),
    "tp=3 does not divide": megatron_log(tensor_model_parallel_size=3, world_size=24),
    "the model has no experts": megatron_log(num_experts=8, expert_model_parallel_size=4),
    "recomputation of only some layers": megatron_log(
        recompute_granularity="full", recompute_method="block", recompute_num_layers=2
    ),
    "fp4, which no plan has": megatron_log(fp4="e2m1"),
    "is far from the estimate": megatron_log(0.001),
    "must be positive": megatron_log(0),
    "lower metrics.log_freq": titan_log(slowdowns=[1]),
    "does not tell its device mesh; import the whole log": TITAN.replace(MESH_LINE, ""),
    "does not tell its microbatches": titan_log(pp=2, dp_shard=8),
    "local batch size is first 2 and then 4": TITAN + titan_log(batch=4),
    "the schedule ZBVZeroBubble": titan_log(
        said=["Using pipeline schedule ZBVZeroBubble with 2 microbatches and 4 stages."],
        pp=2,
        dp_shard=8,
    ),
    "to a memory budget": titan_log(
        said=["Applied memory_budget activation checkpointing to the model"]
    ),
    "only some layers": titan_log(
        said=[
            'Running with configs: {\n    "selective_ac_option": "2",\n}',
            "Applied selective activation checkpointing to the model",
        ]
    ),
    "costctl plan --observed": TITAN.replace("local batch size 2", "8192 tokens per DP rank"),
}


@pytest.mark.parametrize("words", BAD_LOGS)
def test_a_log_that_would_mislead_is_refused(site, words):
    message = site.refusal(BAD_LOGS[words])
    assert "train.log" in message
    assert words in message
