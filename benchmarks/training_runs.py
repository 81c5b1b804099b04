"""Published training runs, as the configs and requests that express them.

python benchmarks/training_runs.py DATA RUNS.jsonl writes them as fit_frameworks takes them.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accuracy_gpu import Row, read_rows

Json = dict[str, Any]

SIZES = ("dp", "tp", "pp", "cp", "ep", "expert_tp", "micro_batch", "interleave", "zero")
# Its peak is not known.
UNKNOWN_DEVICE = "h100-hbm2e-500w"


@dataclass(frozen=True)
class Run:
    row: Row
    config: Json
    cluster: Json
    only: Json
    engine: str

    @property
    def source(self) -> str:
        return self.row["source"]

    @property
    def time_us(self) -> float:
        return 1e6 * float(self.row["step_s"])

    def line(self) -> str:
        row = self.row
        workload = {"engine": self.engine, "engine_version": row.get("version", "")}
        request = {
            "workload": workload | {"dtype": row["dtype"], "dims": {"seq": int(row["seq"])}},
            "cluster": self.cluster,
            "global_batch": int(row["global_batch"]),
            "only": self.only,
        }
        facts = {"source": self.source, "group": row["group"], "time_us": self.time_us}
        return json.dumps(facts | {"config": self.config, "request": request})


def keys(row: Row, **columns: str) -> Json:
    return {key: int(row[column]) for key, column in columns.items()}


def config_of(row: Row) -> Json:
    if "gated" not in row or row["model"].startswith("gpt3"):
        sizes = keys(row, n_layer="layers", n_embd="hidden", n_head="heads", n_inner="ffn")
        return {"model_type": "gpt2"} | sizes | keys(row, vocab_size="vocab", n_positions="seq")
    config = keys(row, num_hidden_layers="layers", hidden_size="hidden", vocab_size="vocab")
    config |= keys(row, num_attention_heads="heads", num_key_value_heads="kv_heads")
    config |= keys(row, max_position_embeddings="seq") | {"tie_word_embeddings": row["tied"] == "1"}
    if row["kv_rank"] != "0":
        config |= keys(row, q_lora_rank="q_rank", kv_lora_rank="kv_rank", v_head_dim="head_dim")
        config |= keys(row, qk_nope_head_dim="head_dim", qk_rope_head_dim="rope_dim")
        config |= keys(row, n_routed_experts="experts", num_experts_per_tok="top_k")
        config |= keys(row, intermediate_size="ffn", moe_intermediate_size="expert_ffn")
        config |= keys(row, first_k_dense_replace="dense_layers")
        config |= keys(row, num_nextn_predict_layers="mtp_layers")
        shared = int(row["shared_ffn"]) // int(row["expert_ffn"])
        return config | {"model_type": "deepseek_v3", "n_shared_experts": shared}
    config |= keys(row, head_dim="head_dim")
    if row["experts"] != "0":
        config |= keys(row, num_local_experts="experts", num_experts_per_tok="top_k")
        return config | keys(row, intermediate_size="expert_ffn") | {"model_type": "mixtral"}
    family = "llama" if row["gated"] == "1" else "nemotron"
    return config | keys(row, intermediate_size="ffn") | {"model_type": family}


def pins_of(row: Row) -> Json:
    only: Json = {key: int(row[key]) for key in SIZES if row.get(key)}
    only["sequence_parallel"] = row["sequence_parallel"] == "1"
    if row["recompute"]:
        only["recompute"] = row["recompute"]
    if "options" not in row:
        return only if row["zero"] == "3" else only | {"attention": "unfused"}
    for option, (key, value) in {
        "compile": ("compile", True),
        "tp_overlap": ("tp_overlap", True),
        "dp_overlap": ("overlap", True),
        "cp_all_to_all": ("context", "all_to_all"),
        "mxfp8": ("fp8", "block"),
        "rowwise_f8": ("fp8", "row"),
    }.items():
        if option in row["options"].split(";"):
            only[key] = value
    return only


def run_of(row: Row) -> Run:
    per_node = int(row["gpus_per_node"])
    cluster: Json = {"device": row["device"], "devices_per_node": per_node}
    cluster |= {"nodes": -(-int(row["gpus"]) // per_node)}
    cluster |= {key: float(row[key]) for key in row if key.endswith("_gb_per_s") and row[key]}
    if row.get("link_domain"):
        cluster["link_domain"] = int(row["link_domain"])
    only = pins_of(row)
    if row["zero"] != "0":
        only["shard"] = only["dp"] * only.get("cp", 1)
    engine = row.get("framework") or ("fsdp" if row["zero"] == "3" else "megatron")
    return Run(row, config_of(row), cluster, only, engine)


def published_runs(data: Path) -> list[Run]:
    folder = data / "data/parallel"
    rows = read_rows(folder / "runs.csv") + read_rows(folder / "modern_runs.csv")
    return [run_of(row) for row in rows if row["device"] != UNKNOWN_DEVICE]


def write_runs(runs: list[Run], path: Path) -> None:
    path.write_text("".join(f"{run.line()}\n" for run in runs))


if __name__ == "__main__":
    write_runs(published_runs(Path(sys.argv[1])), Path(sys.argv[2]))
