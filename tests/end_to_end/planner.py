"""Small models, and a way to ask `costctl plan` about them."""

from harness import cluster_file, json_file, with_numbers

LAYERS, WIDTH, HEADS, SEQ, WORDS = 12, 2048, 16, 1024, 50257
KEY_WIDTH, INNER, VOCABULARY, EXPERTS = 1024, 8192, 32000, 8
LLAMA = {
    "model_type": "llama",
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131072,
    "torch_dtype": "bfloat16",
}
MIXTRAL = LLAMA | {"model_type": "mixtral", "num_local_experts": EXPERTS, "num_experts_per_tok": 2}
# The parameters of Llama's parts.
ATTENTION = 2 * WIDTH * (WIDTH + KEY_WIDTH)
MLP = 3 * WIDTH * INNER
LAYER = ATTENTION + MLP + 2 * WIDTH
TABLE = VOCABULARY * WIDTH
PARAMETERS = LAYERS * LAYER + 2 * TABLE + WIDTH

ALONE = {"dp": 1, "tp": 1, "pp": 1, "micro_batch": 1, "interleave": 1, "zero": 0}
ALONE |= {"recompute": "none", "sequence_parallel": 0}


class Planner:
    """It starts with a GPT on two nodes of eight A100s."""

    def __init__(self, costctl):
        self.costctl = costctl
        self.cluster = cluster_file(costctl.folder)
        self.model = self.gpt()

    def gpt(self, layers=LAYERS, width=WIDTH, heads=HEADS):
        sizes = {"n_layer": layers, "n_embd": width, "n_head": heads}
        path = json_file(self.costctl.folder / "config.json", model_type="gpt2", **sizes)
        return path, "--dim", f"seq={SEQ}"

    def of(self, config, seq=SEQ, **changes):
        path = json_file(self.costctl.folder / "config.json", **config | changes)
        self.model = (path, "--dim", f"seq={seq}")
        return self

    def on(self, nodes=2, **changes):
        self.cluster = cluster_file(self.costctl.folder, nodes, **changes)
        return self

    def words(self, *flags, batch=64, **only):
        pins = ["--only", ",".join(f"{key}={value}" for key, value in only.items())] if only else []
        where = ("--cluster", self.cluster, "--global-batch", batch)
        return "plan", *self.model, *where, *pins, *flags

    def reply(self, *flags, **only):
        return with_numbers(self.costctl.json(*self.words(*flags, **only)))

    def all(self, *flags, **only):
        return self.reply("--top", 0, *flags, **only)["plans"]

    def one(self, *flags, **only):
        (plan,) = self.reply(*flags, **ALONE | only)["plans"]
        return plan

    def error(self, *flags, **only):
        return self.costctl.error(*self.words(*flags, **only))


def time_of(plan):
    return plan["time_us"]["value"]


def state_of(plan):
    """The bytes of its weights, gradients and optimizer."""
    return [plan["memory"][f"{part}_bytes"] for part in ("weight", "gradient", "optimizer")]


def activations_of(plan):
    return plan["memory"]["activation_bytes"]
