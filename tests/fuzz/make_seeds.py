"""Writes the fuzzers' first inputs to FOLDER/TARGET. Paddle's exports are added if they are given.

Usage: make_seeds.py FOLDER [PADDLE_EXPORTS]
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from onnx import numpy_helper

import nights
import served_models
import test_collectives
import test_language_models
import test_onnx_cases
import test_paddle
import test_records
import test_static_tables
import test_training_logs
import test_transformer_configs
from harness import ROOT

LARGEST = 40_000
PROGRAM = """
inputs { name: "x" shape: ["batch", "2"] }
weights { name: "w" shape: [2, 2] values: [1, 2, 3, 4] }
weights { name: "s" dtype: "i64" shape: [1] values: [-1] }
nodes { name: "a.b" op: "Gemm" inputs: ["x", "w"] outputs: "h"
        attributes { key: "transB" value { integer: 1 } }
        attributes { key: "alpha" value { number: 2 } } }
nodes { op: "Reshape" inputs: ["h", "s"] outputs: "r" }
nodes { op: "Pad" inputs: "r" outputs: "y" attributes { key: "mode" value { text: "edge" } }
        attributes { key: "pads" value { integers { values: [1, 2] } } } }
variables { name: "v" shape: [2, 2] }
nodes { op: "MatMul" inputs: ["h", "v"] outputs: "z" }
outputs: ["y", "z"]
"""
STEP = """
weights { name: "rate" values: 0.1 }
nodes { op: "Gradient" inputs: ["z", "", "v", "h"] outputs: ["dv", "dh"] }
nodes { op: "SGD" inputs: ["v", "dv", "rate"] outputs: "next" }
updates { key: "v" value: "next" }
"""


def onnx_seeds():
    """With their inputs as weights, so that shapes are decided and small kernels run."""
    for case in test_onnx_cases.CASES:
        if test_onnx_cases.expected_refusal(case) is None:
            graph = case.model.graph
            for value, data in zip(graph.input, case.data_sets[0][0], strict=True):
                graph.initializer.append(
                    numpy_helper.from_array(test_onnx_cases.as_array(data), value.name)
                )
            yield case.model.SerializeToString()


def exports(suffix):
    return [
        path.read_bytes() for folder in sys.argv[2:] for path in Path(folder).glob(f"*{suffix}")
    ]


def program_seed(text):
    command = ["protoc", f"-I{ROOT}/proto", "--encode=costd.v1.Program", "costd/v1/program.proto"]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


def main():
    weights = test_paddle.record(test_paddle.B) + test_paddle.record(test_paddle.W)
    families = ["bert", *test_transformer_configs.DECODERS]
    log = test_collectives.nccl_log(50)
    run = json.dumps({"context": nights.CONTEXT, "benchmarks": nights.rows_of("a", [1, 2])})
    clusters = [{"device": "t4", "nodes": 2}, {"machines": test_collectives.paddle_cluster()}]
    seeds = {
        "onnx": onnx_seeds(),
        "pdmodel": [test_paddle.pdmodel() + b"|weights|" + weights, *exports(".pdmodel")],
        "paddle_json": [test_paddle.pir(), *exports(".json")],
        "config": [
            json.dumps({"model_type": name} | test_transformer_configs.TINY).encode()
            for name in families
        ]
        + [
            json.dumps(keys | {"model_type": name}).encode()
            for name, keys in test_language_models.FAMILIES.items()
        ]
        + [
            json.dumps(test_language_models.LLAMA | {"quantization_config": keys}).encode()
            for keys, _ in test_language_models.QUANTIZATIONS
        ],
        "safetensors": [test_language_models.safetensors({"a": np.ones((2, 3), "f4")})],
        "program": [program_seed(PROGRAM), program_seed(PROGRAM + STEP)],
        "records": [text.encode() for text in (*test_records.SAMPLE_FILES.values(), log, run)]
        + [
            json.dumps(result).encode()
            for result in (served_models.VLLM_RESULT, served_models.SGLANG_RESULT)
        ],
        "training_log": [
            log if isinstance(log, bytes) else log.encode()
            for logs in (
                test_training_logs.MEGATRON_FORMS,
                test_training_logs.TITAN_FORMS,
                test_training_logs.BAD_LOGS,
            )
            for log in logs.values()
        ],
        "trace": [served_models.TRACE.encode()],
        "cluster": [json.dumps(cluster).encode() for cluster in clusters],
        "static_table": [
            json.dumps(test_static_tables.ROWS).encode(encoding) for encoding in ("utf-8", "utf-16")
        ],
    }
    for target, files in seeds.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for index, content in enumerate(files):
            if len(content) <= LARGEST:
                (folder / f"seed_{index}").write_bytes(content)


if __name__ == "__main__":
    main()
