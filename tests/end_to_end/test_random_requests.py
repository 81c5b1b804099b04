"""Seeded requests to every RPC: sound ones with some fields made up, and damaged bytes."""

import json
import math
import os
import random
from collections import Counter

import grpc
import pytest
from google.protobuf.descriptor import FieldDescriptor as Field

from costd._rpc import api
from harness import Daemon, records_csv
from planner import MIXTRAL
from rpc import SERVICE, Rpc

REQUESTS = int(os.environ.get("COSTD_RANDOM_REQUESTS", "15"))
WORDS = [
    *("", " ", "cpu", "gpu", "gpu:-1", "t4", "L4", "x, 0 threads", "costd", "pytorch", "demo"),
    *("f32", "bf16", "tf32", "i8", "bool", "X", "batch", "adamw", "MatMul", "Conv", "Attention"),
    *("ConvGrad", "MaxPool", "ReduceSum", "Gather", "Softmax", "Relu", "Add;Relu", "%s{}'\"\0\n"),
    *(
        "8x8;8x8",
        "0x0;0x0",
        "1x3x8x8;4x3x3x3",
        "1x2x0x4;1x2x0x4;1x2x0x4",
        "-;-",
        "-1",
        "1",
        "é" * 300,
    ),
    *(
        "9999999999x9999999999",
        "axes=-9",
        "group=0",
        "strides=0x0",
        "kernel_shape=0x9",
        "is_causal=1",
    ),
    *(
        "f8",
        "int4",
        "q_proj",
        "fsdp2",
        "transformers",
        "torchtitan",
        "per_op",
        "all_to_all",
        "25.02",
    ),
    *("f32:row_major:const>f32:strides(0)", "f32:strides(", "../served.db"),
]
INTEGERS = [0, 1, 1, 2, 3, 8, -1, 1025, 2**31 - 1, -(2**31)]
REALS = [0, 0.01, 0.5, 1, -1, 1e-300, 1e300, math.inf, math.nan]


class Maker:
    def __init__(self, seed, words, contents):
        self.rng, self.words, self.contents = random.Random(seed), words, contents

    def scalar(self, field):
        choices = {
            Field.TYPE_STRING: self.words,
            Field.TYPE_BYTES: [*self.contents, self.rng.randbytes(40)],
            Field.TYPE_BOOL: [False, True],
            Field.TYPE_ENUM: range(8),
            Field.TYPE_DOUBLE: REALS,
            Field.TYPE_FLOAT: REALS,
            Field.TYPE_INT64: [*INTEGERS, 2**63 - 1, -(2**63)],
            Field.TYPE_UINT64: [0, 1, 2**64 - 1],
        }
        return self.rng.choice(choices.get(field.type, INTEGERS))

    def change(self, message, depth=0):
        """One field, somewhere within it."""
        if not message.DESCRIPTOR.fields or depth > 5:
            return
        present = [field for field, _ in message.ListFields()]
        field = self.rng.choice([*message.DESCRIPTOR.fields, *present * 3])
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, item = field.message_type.fields
            name = self.rng.choice([*value, self.scalar(key)])
            if item.message_type:
                self.change(value[name], depth + 1)
            else:
                value[name] = self.scalar(item)
        elif field.message_type:
            if field.is_repeated:
                value = self.rng.choice(value) if value and self.rng.random() < 0.8 else value.add()
            self.change(value, depth + 1)
        elif field.is_repeated:
            value.append(self.scalar(field))
        else:
            setattr(message, field.name, self.scalar(field))

    def request(self, kind, sound):
        message = kind(**sound)
        for _ in range(self.rng.choice([0, 1, 1, 2, 4])):
            self.change(message)
        data = bytearray(message.SerializeToString())
        if data and self.rng.random() < 0.1:
            data[self.rng.randrange(len(data))] = self.rng.randrange(256)
        return bytes(data)


def sound_requests(rpc, csv):
    """By message, the fields of one that succeeds."""
    workload = {"program_id": rpc.upload("demo"), "dims": {"batch": 2}}
    measure = {"workload": workload, "budget_seconds": 0.01, "include_samples": True}
    report = rpc("Measure", **measure)[-1].report
    op = {"device": "t4", "signature": {"op": "MatMul", "dtype": "f32", "inputs": "8x8;8x8"}}
    facts = rpc("GetCpuFacts", device=report.device).facts
    cluster = {"device": "t4", "nodes": 2, "devices_per_node": 2}
    night = {"run": {"label": "demo"}, "results": [{"name": "X", "times_us": [1, 2]}]}
    rpc("RecordRun", **night)
    asks = ("Inspect", "Run", "Estimate", "Rank", "LookupProgram")
    return {f"{name}Request": {"workload": workload} for name in asks} | {
        "UploadProgramRequest": {"format": api.PROGRAM_FORMAT_BUILTIN, "chunk": b"demo"},
        "MeasureRequest": measure,
        "SubmitMeasurementRequest": {"measure": measure},
        "ConvertRequest": {
            "workload": workload | {"dtype": "bf16"},
            "format": 1,
            "skip_checks": True,
        },
        "SessionRequest": {"step": {"workload": workload}},
        "FileResultsRequest": {"report": report, "facts": facts},
        "GetCpuFactsRequest": {"device": report.device},
        "RegisterProgramRequest": {"name": "demo", "workload": workload},
        "UnregisterProgramRequest": {"name": "demo"},
        "QuoteJobsRequest": {"jobs": [{"workload": workload}], "devices": ["cpu", "t4"]},
        "EstimateBatchRequest": {"requests": [{"workload": workload}]},
        "PlanRequest": {"workload": workload, "cluster": cluster, "global_batch": 8, "only": {}},
        "EstimateCollectiveRequest": {"cluster": cluster, "collective": 1, "bytes": 1024},
        "SampleRequest": {"workload": workload, "budget_seconds": 0.01},
        "RecordRunRequest": night,
        "GetRunRequest": {"label": "latest"},
        "CompareRequest": {"base": {"label": "demo"}, "new": {"label": "latest"}},
        "EstimateOpRequest": op,
        "EstimateOpsRequest": {"ops": [op], "csv": csv},
        "CalibrateRequest": {"budget_seconds": 0.01},
        "ImportRecordsRequest": {"files": [{"name": "a.csv", "content": csv}]},
        "LookupOpRequest": {"op": "Gemm"},
        "PruneStoreRequest": {"older_than_seconds": 1},
        **{f"{name}Request": {"id": 1} for name in ("GetMeasurement", "GetOperation")},
        **{f"{name}Request": {"id": 1} for name in ("WatchOperation", "CancelOperation")},
    }


def outcome_of(rpc, method, requests):
    try:
        # Some ask for work that would take years.
        replies = rpc.start(method.name, *requests, timeout=0.5 if method.server_streaming else 2)
        if method.server_streaming:
            list(replies)
    except grpc.RpcError as error:
        # This is how gRPC itself refuses bytes that are no message.
        malformed = error.code().name == "INTERNAL" and not error.details()
        return "MALFORMED" if malformed else error.code().name, error.details()
    return "OK", ""


@pytest.mark.parametrize("seed", range(2))
def test_no_request_crashes_the_daemon(seed, tmp_path):
    limits = ("--time-limit", "20", "--memory-limit", "2GB", "--queue-limit", "4", "--drain", "0")
    with Daemon(tmp_path, None, *limits) as daemon:
        rpc = Rpc(daemon.address)
        csv = records_csv(tmp_path / "a.csv", 3).read_bytes()
        sound = sound_requests(rpc, csv)
        maker = Maker(seed, [*WORDS, rpc.upload("demo")], [b"", b"demo", b"{}", csv, csv[:60]])
        order = list(SERVICE.methods) * REQUESTS
        maker.rng.shuffle(order)
        succeeded = Counter()
        for method in order:
            name = method.input_type.name
            count = 2 if method.client_streaming and maker.rng.random() < 0.3 else 1
            requests = [
                maker.request(getattr(api, name), sound.get(name, {})) for _ in range(count)
            ]
            if method.name == "Session":
                requests.insert(0, api.SessionRequest(start={}))
            code, message = outcome_of(rpc, method, requests)
            assert code not in ("UNAVAILABLE", "UNKNOWN", "INTERNAL"), (
                method.name,
                requests,
                message,
            )
            succeeded.update([method.name] * (code == "OK"))
        assert len(succeeded) > len(SERVICE.methods) / 2
        assert not rpc("CheckStore").problems
        estimate = rpc("Estimate", workload={"program_id": rpc.upload("resnet50")}).time_us
        assert 0 < estimate.low <= estimate.value <= estimate.high < math.inf
        assert daemon.stop() == 0


@pytest.mark.parametrize("seed", range(2))
def test_no_plan_of_a_transformer_crashes_the_daemon(seed, tmp_path):
    config = json.dumps(MIXTRAL | {"num_hidden_layers": 4}).encode()
    with Daemon(tmp_path, None, "--time-limit", "20", "--memory-limit", "2GB") as daemon:
        rpc = Rpc(daemon.address)
        source = api.UploadProgramRequest(
            format=api.PROGRAM_FORMAT_TRANSFORMER_CONFIG, chunk=config
        )
        program = rpc.start("UploadProgram", source).program_id
        workload = {"program_id": program, "dims": {"seq": 256}}
        job = {"cluster": {"device": "h100-sxm", "devices": 16}, "global_batch": 16, "limit": 3}
        only = {"dp": 2, "tp": 2, "pp": 2, "cp": 2, "ep": 4, "expert_tp": 2, "micro_batch": 1}
        only |= {"interleave": 2, "zero": 1, "shard": 2, "recompute": "per_op", "imbalance": 1.2}
        tuned = workload | {"training": {"lora_rank": 8, "frozen_layers": 1}}
        sound = [
            job | {"workload": workload, "only": only | {"mtp": 1}, "observed_us": 2e5},
            job | {"workload": tuned, "only": only, "tokens": 1e9, "price": 2},
        ]
        maker = Maker(seed, WORDS, [b"", b"{}"])
        codes = Counter()
        for fields in sound * 2 * REQUESTS:
            request = maker.request(api.PlanRequest, fields)
            code, message = outcome_of(rpc, SERVICE.methods_by_name["Plan"], [request])
            assert code not in ("UNAVAILABLE", "UNKNOWN", "INTERNAL"), (request, message)
            codes[code] += 1
        assert codes["OK"] > REQUESTS / 2
        assert not rpc("CheckStore").problems
        assert daemon.stop() == 0
