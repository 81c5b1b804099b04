# Written by client/python/generate.py. Do not edit.
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from typing import ClassVar as _ClassVar
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union
import datetime

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_SLOWER: _ClassVar[Verdict]
    VERDICT_FASTER: _ClassVar[Verdict]
    VERDICT_SAME: _ClassVar[Verdict]
    VERDICT_UNSURE: _ClassVar[Verdict]
VERDICT_UNSPECIFIED: Verdict
VERDICT_SLOWER: Verdict
VERDICT_FASTER: Verdict
VERDICT_SAME: Verdict
VERDICT_UNSURE: Verdict
class BenchRun(_message.Message):
    label: str
    suite: str
    suite_digest: str
    machine: str
    mhz: float
    host: str
    commit: str
    build: str
    create_time: _timestamp_pb2.Timestamp
    rounds: int
    planned_cases: int
    cases: int
    failed_cases: int
    def __init__(self, label: _Optional[str] = ..., suite: _Optional[str] = ..., suite_digest: _Optional[str] = ..., machine: _Optional[str] = ..., mhz: _Optional[float] = ..., host: _Optional[str] = ..., commit: _Optional[str] = ..., build: _Optional[str] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., rounds: _Optional[int] = ..., planned_cases: _Optional[int] = ..., cases: _Optional[int] = ..., failed_cases: _Optional[int] = ...) -> None: ...
class OpTimes(_message.Message):
    name: str
    type: str
    times_us: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., times_us: _Optional[_Iterable[float]] = ...) -> None: ...
class StaticCase(_message.Message):
    op: str
    config: str
    backward: bool
    def __init__(self, op: _Optional[str] = ..., config: _Optional[str] = ..., backward: _Optional[bool] = ...) -> None: ...
class CaseResult(_message.Message):
    name: str
    times_us: _containers.RepeatedScalarFieldContainer[float]
    rounds: _containers.RepeatedScalarFieldContainer[int]
    error: str
    aggregated: int
    variation: float
    ops: _containers.RepeatedCompositeFieldContainer[OpTimes]
    static_case: StaticCase
    arithmetic_gflops: _containers.RepeatedScalarFieldContainer[float]
    exchange_gb_per_s: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, name: _Optional[str] = ..., times_us: _Optional[_Iterable[float]] = ..., rounds: _Optional[_Iterable[int]] = ..., error: _Optional[str] = ..., aggregated: _Optional[int] = ..., variation: _Optional[float] = ..., ops: _Optional[_Iterable[_Union[OpTimes, _Mapping]]] = ..., static_case: _Optional[_Union[StaticCase, _Mapping]] = ..., arithmetic_gflops: _Optional[_Iterable[float]] = ..., exchange_gb_per_s: _Optional[_Iterable[float]] = ...) -> None: ...
class SampleRequest(_message.Message):
    workload: Workload
    budget_seconds: float
    def __init__(self, workload: _Optional[_Union[Workload, _Mapping]] = ..., budget_seconds: _Optional[float] = ...) -> None: ...
class RecordRunRequest(_message.Message):
    run: BenchRun
    results: _containers.RepeatedCompositeFieldContainer[CaseResult]
    def __init__(self, run: _Optional[_Union[BenchRun, _Mapping]] = ..., results: _Optional[_Iterable[_Union[CaseResult, _Mapping]]] = ...) -> None: ...
class RecordRunResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
class GetRunRequest(_message.Message):
    label: str
    include_ops: bool
    suite: str
    machine: str
    def __init__(self, label: _Optional[str] = ..., include_ops: _Optional[bool] = ..., suite: _Optional[str] = ..., machine: _Optional[str] = ...) -> None: ...
class GetRunResponse(_message.Message):
    run: BenchRun
    results: _containers.RepeatedCompositeFieldContainer[CaseResult]
    def __init__(self, run: _Optional[_Union[BenchRun, _Mapping]] = ..., results: _Optional[_Iterable[_Union[CaseResult, _Mapping]]] = ...) -> None: ...
class ListRunsRequest(_message.Message):
    limit: int
    suite: str
    machine: str
    def __init__(self, limit: _Optional[int] = ..., suite: _Optional[str] = ..., machine: _Optional[str] = ...) -> None: ...
class ListRunsResponse(_message.Message):
    runs: _containers.RepeatedCompositeFieldContainer[BenchRun]
    def __init__(self, runs: _Optional[_Iterable[_Union[BenchRun, _Mapping]]] = ...) -> None: ...
class Side(_message.Message):
    label: str
    measurement_id: int
    workload: Workload
    def __init__(self, label: _Optional[str] = ..., measurement_id: _Optional[int] = ..., workload: _Optional[_Union[Workload, _Mapping]] = ...) -> None: ...
class CompareRequest(_message.Message):
    base: Side
    new: Side
    threshold: float
    allow_unlike_machines: bool
    suite: str
    machine: str
    allow_missing: bool
    reference: str
    def __init__(self, base: _Optional[_Union[Side, _Mapping]] = ..., new: _Optional[_Union[Side, _Mapping]] = ..., threshold: _Optional[float] = ..., allow_unlike_machines: _Optional[bool] = ..., suite: _Optional[str] = ..., machine: _Optional[str] = ..., allow_missing: _Optional[bool] = ..., reference: _Optional[str] = ...) -> None: ...
class OpChange(_message.Message):
    name: str
    type: str
    base_us: float
    new_us: float
    share: float
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., base_us: _Optional[float] = ..., new_us: _Optional[float] = ..., share: _Optional[float] = ...) -> None: ...
class Change(_message.Message):
    name: str
    ratio: float
    ratio_low: float
    ratio_high: float
    verdict: Verdict
    base_us: Interval
    new_us: Interval
    q_value: float
    causes: _containers.RepeatedCompositeFieldContainer[OpChange]
    def __init__(self, name: _Optional[str] = ..., ratio: _Optional[float] = ..., ratio_low: _Optional[float] = ..., ratio_high: _Optional[float] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., base_us: _Optional[_Union[Interval, _Mapping]] = ..., new_us: _Optional[_Union[Interval, _Mapping]] = ..., q_value: _Optional[float] = ..., causes: _Optional[_Iterable[_Union[OpChange, _Mapping]]] = ...) -> None: ...
class FailedCase(_message.Message):
    name: str
    error: str
    is_new: bool
    def __init__(self, name: _Optional[str] = ..., error: _Optional[str] = ..., is_new: _Optional[bool] = ...) -> None: ...
class Comparison(_message.Message):
    base: BenchRun
    new: BenchRun
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    added: _containers.RepeatedScalarFieldContainer[str]
    removed: _containers.RepeatedScalarFieldContainer[str]
    failures: _containers.RepeatedCompositeFieldContainer[FailedCase]
    fixed: _containers.RepeatedScalarFieldContainer[str]
    types: _containers.RepeatedCompositeFieldContainer[Change]
    regressed: bool
    threshold: float
    machine_ratio: float
    history_runs: int
    notices: _containers.RepeatedScalarFieldContainer[str]
    missing_fails: bool
    def __init__(self, base: _Optional[_Union[BenchRun, _Mapping]] = ..., new: _Optional[_Union[BenchRun, _Mapping]] = ..., changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., added: _Optional[_Iterable[str]] = ..., removed: _Optional[_Iterable[str]] = ..., failures: _Optional[_Iterable[_Union[FailedCase, _Mapping]]] = ..., fixed: _Optional[_Iterable[str]] = ..., types: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., regressed: _Optional[bool] = ..., threshold: _Optional[float] = ..., machine_ratio: _Optional[float] = ..., history_runs: _Optional[int] = ..., notices: _Optional[_Iterable[str]] = ..., missing_fails: _Optional[bool] = ...) -> None: ...
class GetHistoryRequest(_message.Message):
    suite: str
    filter: str
    limit: int
    threshold: float
    include_times: bool
    machine: str
    def __init__(self, suite: _Optional[str] = ..., filter: _Optional[str] = ..., limit: _Optional[int] = ..., threshold: _Optional[float] = ..., include_times: _Optional[bool] = ..., machine: _Optional[str] = ...) -> None: ...
class ChangePoint(_message.Message):
    run: int
    label: str
    commit_before: str
    commit: str
    before_us: float
    after_us: float
    ratio: float
    ratio_low: float
    ratio_high: float
    def __init__(self, run: _Optional[int] = ..., label: _Optional[str] = ..., commit_before: _Optional[str] = ..., commit: _Optional[str] = ..., before_us: _Optional[float] = ..., after_us: _Optional[float] = ..., ratio: _Optional[float] = ..., ratio_low: _Optional[float] = ..., ratio_high: _Optional[float] = ...) -> None: ...
class Trend(_message.Message):
    name: str
    change_points: _containers.RepeatedCompositeFieldContainer[ChangePoint]
    times_us: _containers.RepeatedScalarFieldContainer[float]
    missing_runs: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, name: _Optional[str] = ..., change_points: _Optional[_Iterable[_Union[ChangePoint, _Mapping]]] = ..., times_us: _Optional[_Iterable[float]] = ..., missing_runs: _Optional[_Iterable[int]] = ...) -> None: ...
class History(_message.Message):
    runs: _containers.RepeatedCompositeFieldContainer[BenchRun]
    trends: _containers.RepeatedCompositeFieldContainer[Trend]
    cases: int
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, runs: _Optional[_Iterable[_Union[BenchRun, _Mapping]]] = ..., trends: _Optional[_Iterable[_Union[Trend, _Mapping]]] = ..., cases: _Optional[int] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...
class Bisection(_message.Message):
    class Commit(_message.Message):
        hash: str
        subject: str
        def __init__(self, hash: _Optional[str] = ..., subject: _Optional[str] = ...) -> None: ...
    culprits: _containers.RepeatedCompositeFieldContainer[Bisection.Commit]
    last_good: Bisection.Commit
    ratio: float
    ratio_low: float
    ratio_high: float
    case_name: str
    skipped: _containers.RepeatedCompositeFieldContainer[Bisection.Commit]
    builds: int
    runs: int
    def __init__(self, culprits: _Optional[_Iterable[_Union[Bisection.Commit, _Mapping]]] = ..., last_good: _Optional[_Union[Bisection.Commit, _Mapping]] = ..., ratio: _Optional[float] = ..., ratio_low: _Optional[float] = ..., ratio_high: _Optional[float] = ..., case_name: _Optional[str] = ..., skipped: _Optional[_Iterable[_Union[Bisection.Commit, _Mapping]]] = ..., builds: _Optional[int] = ..., runs: _Optional[int] = ...) -> None: ...
class ConvertRequest(_message.Message):
    workload: Workload
    black_list: _containers.RepeatedScalarFieldContainer[str]
    white_list: _containers.RepeatedScalarFieldContainer[str]
    keep_io_types: bool
    skip_checks: bool
    budget_seconds: float
    format: ProgramFormat
    def __init__(self, workload: _Optional[_Union[Workload, _Mapping]] = ..., black_list: _Optional[_Iterable[str]] = ..., white_list: _Optional[_Iterable[str]] = ..., keep_io_types: _Optional[bool] = ..., skip_checks: _Optional[bool] = ..., budget_seconds: _Optional[float] = ..., format: _Optional[_Union[ProgramFormat, str]] = ...) -> None: ...
class OutputError(_message.Message):
    name: str
    max_absolute: float
    relative: float
    def __init__(self, name: _Optional[str] = ..., max_absolute: _Optional[float] = ..., relative: _Optional[float] = ...) -> None: ...
class Overflow(_message.Message):
    node: str
    type: str
    magnitude: float
    def __init__(self, node: _Optional[str] = ..., type: _Optional[str] = ..., magnitude: _Optional[float] = ...) -> None: ...
class Conversion(_message.Message):
    dtype: str
    format: ProgramFormat
    lowered_nodes: int
    kept_nodes: _containers.RepeatedScalarFieldContainer[str]
    casts: int
    weight_bytes_before: int
    weight_bytes_after: int
    errors: _containers.RepeatedCompositeFieldContainer[OutputError]
    first_overflow: Overflow
    time_before_us: Interval
    time_after_us: Interval
    speedup: Interval
    source: Source
    device: str
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, dtype: _Optional[str] = ..., format: _Optional[_Union[ProgramFormat, str]] = ..., lowered_nodes: _Optional[int] = ..., kept_nodes: _Optional[_Iterable[str]] = ..., casts: _Optional[int] = ..., weight_bytes_before: _Optional[int] = ..., weight_bytes_after: _Optional[int] = ..., errors: _Optional[_Iterable[_Union[OutputError, _Mapping]]] = ..., first_overflow: _Optional[_Union[Overflow, _Mapping]] = ..., time_before_us: _Optional[_Union[Interval, _Mapping]] = ..., time_after_us: _Optional[_Union[Interval, _Mapping]] = ..., speedup: _Optional[_Union[Interval, _Mapping]] = ..., source: _Optional[_Union[Source, str]] = ..., device: _Optional[str] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...
class ConvertResponse(_message.Message):
    progress: Progress
    chunk: bytes
    conversion: Conversion
    def __init__(self, progress: _Optional[_Union[Progress, _Mapping]] = ..., chunk: _Optional[bytes] = ..., conversion: _Optional[_Union[Conversion, _Mapping]] = ...) -> None: ...
class Severity(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SEVERITY_UNSPECIFIED: _ClassVar[Severity]
    SEVERITY_OK: _ClassVar[Severity]
    SEVERITY_NOTE: _ClassVar[Severity]
    SEVERITY_WARNING: _ClassVar[Severity]
SEVERITY_UNSPECIFIED: Severity
SEVERITY_OK: Severity
SEVERITY_NOTE: Severity
SEVERITY_WARNING: Severity
class Device(_message.Message):
    id: str
    model: str
    isa: str
    threads: int
    memory_limit_bytes: int
    fingerprint: str
    def __init__(self, id: _Optional[str] = ..., model: _Optional[str] = ..., isa: _Optional[str] = ..., threads: _Optional[int] = ..., memory_limit_bytes: _Optional[int] = ..., fingerprint: _Optional[str] = ...) -> None: ...
class StoredDevice(_message.Message):
    fingerprint: str
    measurement_count: int
    record_count: int
    def __init__(self, fingerprint: _Optional[str] = ..., measurement_count: _Optional[int] = ..., record_count: _Optional[int] = ...) -> None: ...
class DeviceSheet(_message.Message):
    class TflopsEntry(_message.Message):
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    id: str
    name: str
    tflops: _containers.ScalarMap[str, float]
    memory_gb_per_s: float
    memory_bytes: int
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., tflops: _Optional[_Mapping[str, float]] = ..., memory_gb_per_s: _Optional[float] = ..., memory_bytes: _Optional[int] = ...) -> None: ...
class ListDevicesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
class ListDevicesResponse(_message.Message):
    devices: _containers.RepeatedCompositeFieldContainer[Device]
    stored_devices: _containers.RepeatedCompositeFieldContainer[StoredDevice]
    sheets: _containers.RepeatedCompositeFieldContainer[DeviceSheet]
    def __init__(self, devices: _Optional[_Iterable[_Union[Device, _Mapping]]] = ..., stored_devices: _Optional[_Iterable[_Union[StoredDevice, _Mapping]]] = ..., sheets: _Optional[_Iterable[_Union[DeviceSheet, _Mapping]]] = ...) -> None: ...
class Check(_message.Message):
    section: str
    name: str
    value: str
    severity: Severity
    advice: str
    def __init__(self, section: _Optional[str] = ..., name: _Optional[str] = ..., value: _Optional[str] = ..., severity: _Optional[_Union[Severity, str]] = ..., advice: _Optional[str] = ...) -> None: ...
class DiagnoseRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
class DiagnoseResponse(_message.Message):
    checks: _containers.RepeatedCompositeFieldContainer[Check]
    def __init__(self, checks: _Optional[_Iterable[_Union[Check, _Mapping]]] = ...) -> None: ...
class RankOrder(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RANK_ORDER_UNSPECIFIED: _ClassVar[RankOrder]
    RANK_ORDER_LATENCY: _ClassVar[RankOrder]
    RANK_ORDER_THROUGHPUT: _ClassVar[RankOrder]
    RANK_ORDER_COST: _ClassVar[RankOrder]
RANK_ORDER_UNSPECIFIED: RankOrder
RANK_ORDER_LATENCY: RankOrder
RANK_ORDER_THROUGHPUT: RankOrder
RANK_ORDER_COST: RankOrder
class EstimateRequest(_message.Message):
    workload: Workload
    name: str
    explain: bool
    refine_seconds: float
    totals_only: bool
    observed_us: float
    def __init__(self, workload: _Optional[_Union[Workload, _Mapping]] = ..., name: _Optional[str] = ..., explain: _Optional[bool] = ..., refine_seconds: _Optional[float] = ..., totals_only: _Optional[bool] = ..., observed_us: _Optional[float] = ...) -> None: ...
class EstimateBatchRequest(_message.Message):
    requests: _containers.RepeatedCompositeFieldContainer[EstimateRequest]
    def __init__(self, requests: _Optional[_Iterable[_Union[EstimateRequest, _Mapping]]] = ...) -> None: ...
class EstimateResult(_message.Message):
    report: CostReport
    error: str
    def __init__(self, report: _Optional[_Union[CostReport, _Mapping]] = ..., error: _Optional[str] = ...) -> None: ...
class EstimateBatchResponse(_message.Message):
    results: _containers.RepeatedCompositeFieldContainer[EstimateResult]
    def __init__(self, results: _Optional[_Iterable[_Union[EstimateResult, _Mapping]]] = ...) -> None: ...
class EstimateOpRequest(_message.Message):
    device: str
    engine: str
    threads: int
    signature: KernelSignature
    explain: bool
    def __init__(self, device: _Optional[str] = ..., engine: _Optional[str] = ..., threads: _Optional[int] = ..., signature: _Optional[_Union[KernelSignature, _Mapping]] = ..., explain: _Optional[bool] = ...) -> None: ...
class EstimateOpsRequest(_message.Message):
    ops: _containers.RepeatedCompositeFieldContainer[EstimateOpRequest]
    csv: bytes
    device: str
    engine: str
    threads: int
    explain: bool
    def __init__(self, ops: _Optional[_Iterable[_Union[EstimateOpRequest, _Mapping]]] = ..., csv: _Optional[bytes] = ..., device: _Optional[str] = ..., engine: _Optional[str] = ..., threads: _Optional[int] = ..., explain: _Optional[bool] = ...) -> None: ...
class EstimateOpsResponse(_message.Message):
    ops: _containers.RepeatedCompositeFieldContainer[OpCost]
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, ops: _Optional[_Iterable[_Union[OpCost, _Mapping]]] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...
class CalibrateRequest(_message.Message):
    budget_seconds: float
    threads: int
    dtype: str
    def __init__(self, budget_seconds: _Optional[float] = ..., threads: _Optional[int] = ..., dtype: _Optional[str] = ...) -> None: ...
class Calibration(_message.Message):
    device: str
    seconds: float
    programs: int
    records: int
    earlier_programs: int
    median_error: float
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, device: _Optional[str] = ..., seconds: _Optional[float] = ..., programs: _Optional[int] = ..., records: _Optional[int] = ..., earlier_programs: _Optional[int] = ..., median_error: _Optional[float] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...
class CalibrateResponse(_message.Message):
    calibration: Calibration
    def __init__(self, calibration: _Optional[_Union[Calibration, _Mapping]] = ...) -> None: ...
class RankRequest(_message.Message):
    class PricesPerHourEntry(_message.Message):
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    workload: Workload
    devices: _containers.RepeatedScalarFieldContainer[str]
    batch_sizes: _containers.RepeatedScalarFieldContainer[int]
    prices_per_hour: _containers.ScalarMap[str, float]
    max_memory_bytes: int
    max_latency_us: float
    order: RankOrder
    def __init__(self, workload: _Optional[_Union[Workload, _Mapping]] = ..., devices: _Optional[_Iterable[str]] = ..., batch_sizes: _Optional[_Iterable[int]] = ..., prices_per_hour: _Optional[_Mapping[str, float]] = ..., max_memory_bytes: _Optional[int] = ..., max_latency_us: _Optional[float] = ..., order: _Optional[_Union[RankOrder, str]] = ...) -> None: ...
class RankChoice(_message.Message):
    device: str
    engine: str
    batch_size: int
    source: Source
    time_us: Interval
    samples_per_second: Interval
    cost_per_million: Interval
    peak_bytes: int
    excluded: str
    def __init__(self, device: _Optional[str] = ..., engine: _Optional[str] = ..., batch_size: _Optional[int] = ..., source: _Optional[_Union[Source, str]] = ..., time_us: _Optional[_Union[Interval, _Mapping]] = ..., samples_per_second: _Optional[_Union[Interval, _Mapping]] = ..., cost_per_million: _Optional[_Union[Interval, _Mapping]] = ..., peak_bytes: _Optional[int] = ..., excluded: _Optional[str] = ...) -> None: ...
class RankResponse(_message.Message):
    choices: _containers.RepeatedCompositeFieldContainer[RankChoice]
    excluded: _containers.RepeatedCompositeFieldContainer[RankChoice]
    order: RankOrder
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, choices: _Optional[_Iterable[_Union[RankChoice, _Mapping]]] = ..., excluded: _Optional[_Iterable[_Union[RankChoice, _Mapping]]] = ..., order: _Optional[_Union[RankOrder, str]] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...
class GetAccuracyRequest(_message.Message):
    device: str
    engine: str
    def __init__(self, device: _Optional[str] = ..., engine: _Optional[str] = ...) -> None: ...
class AccuracyRow(_message.Message):
    device: str
    engine: str
    engine_version: str
    op: str
    tested: int
    median_error: float
    p90_error: float
    coverage: float
    median_width: float
    def __init__(self, device: _Optional[str] = ..., engine: _Optional[str] = ..., engine_version: _Optional[str] = ..., op: _Optional[str] = ..., tested: _Optional[int] = ..., median_error: _Optional[float] = ..., p90_error: _Optional[float] = ..., coverage: _Optional[float] = ..., median_width: _Optional[float] = ...) -> None: ...
class GetAccuracyResponse(_message.Message):
    rows: _containers.RepeatedCompositeFieldContainer[AccuracyRow]
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, rows: _Optional[_Iterable[_Union[AccuracyRow, _Mapping]]] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...
class Stage(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STAGE_UNSPECIFIED: _ClassVar[Stage]
    STAGE_WAITING: _ClassVar[Stage]
    STAGE_COMPILING: _ClassVar[Stage]
    STAGE_LOADING: _ClassVar[Stage]
    STAGE_WARMING_UP: _ClassVar[Stage]
    STAGE_SAMPLING: _ClassVar[Stage]
    STAGE_RUNNING: _ClassVar[Stage]
STAGE_UNSPECIFIED: Stage
STAGE_WAITING: Stage
STAGE_COMPILING: Stage
STAGE_LOADING: Stage
STAGE_WARMING_UP: Stage
STAGE_SAMPLING: Stage
STAGE_RUNNING: Stage
class Workload(_message.Message):
    class WeightsEntry(_message.Message):
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class DimsEntry(_message.Message):
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class ShapesEntry(_message.Message):
        key: str
        value: Shape
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Shape, _Mapping]] = ...) -> None: ...
    program_id: str
    weights: _containers.ScalarMap[str, str]
    dims: _containers.ScalarMap[str, int]
    shapes: _containers.MessageMap[str, Shape]
    inputs: _containers.RepeatedCompositeFieldContainer[Tensor]
    device: str
    threads: int
    engine: str
    dtype: str
    weight_pieces: _containers.RepeatedCompositeFieldContainer[WeightPiece]
    training: Training
    cold: bool
    program_name: str
    engine_version: str
    layout: str
    weight_format: str
    kv_format: str
    def __init__(self, program_id: _Optional[str] = ..., weights: _Optional[_Mapping[str, str]] = ..., dims: _Optional[_Mapping[str, int]] = ..., shapes: _Optional[_Mapping[str, Shape]] = ..., inputs: _Optional[_Iterable[_Union[Tensor, _Mapping]]] = ..., device: _Optional[str] = ..., threads: _Optional[int] = ..., engine: _Optional[str] = ..., dtype: _Optional[str] = ..., weight_pieces: _Optional[_Iterable[_Union[WeightPiece, _Mapping]]] = ..., training: _Optional[_Union[Training, _Mapping]] = ..., cold: _Optional[bool] = ..., program_name: _Optional[str] = ..., engine_version: _Optional[str] = ..., layout: _Optional[str] = ..., weight_format: _Optional[str] = ..., kv_format: _Optional[str] = ...) -> None: ...
class Training(_message.Message):
    optimizer: str
    learning_rate: float
    lora_rank: int
    lora_targets: _containers.RepeatedScalarFieldContainer[str]
    frozen_layers: int
    def __init__(self, optimizer: _Optional[str] = ..., learning_rate: _Optional[float] = ..., lora_rank: _Optional[int] = ..., lora_targets: _Optional[_Iterable[str]] = ..., frozen_layers: _Optional[int] = ...) -> None: ...
class Progress(_message.Message):
    stage: Stage
    samples: int
    time_us: Interval
    def __init__(self, stage: _Optional[_Union[Stage, str]] = ..., samples: _Optional[int] = ..., time_us: _Optional[_Union[Interval, _Mapping]] = ...) -> None: ...
class MeasureRequest(_message.Message):
    workload: Workload
    name: str
    budget_seconds: float
    include_trace: bool
    include_samples: bool
    def __init__(self, workload: _Optional[_Union[Workload, _Mapping]] = ..., name: _Optional[str] = ..., budget_seconds: _Optional[float] = ..., include_trace: _Optional[bool] = ..., include_samples: _Optional[bool] = ...) -> None: ...
class MeasureResponse(_message.Message):
    progress: Progress
    trace_chunk: bytes
    report: CostReport
    def __init__(self, progress: _Optional[_Union[Progress, _Mapping]] = ..., trace_chunk: _Optional[bytes] = ..., report: _Optional[_Union[CostReport, _Mapping]] = ...) -> None: ...
class RunRequest(_message.Message):
    workload: Workload
    steps: int
    def __init__(self, workload: _Optional[_Union[Workload, _Mapping]] = ..., steps: _Optional[int] = ...) -> None: ...
class RunSummary(_message.Message):
    outputs: _containers.RepeatedCompositeFieldContainer[TensorInfo]
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, outputs: _Optional[_Iterable[_Union[TensorInfo, _Mapping]]] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...
class OutputChunk(_message.Message):
    index: int
    data: bytes
    def __init__(self, index: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...
class RunResponse(_message.Message):
    progress: Progress
    summary: RunSummary
    output: OutputChunk
    def __init__(self, progress: _Optional[_Union[Progress, _Mapping]] = ..., summary: _Optional[_Union[RunSummary, _Mapping]] = ..., output: _Optional[_Union[OutputChunk, _Mapping]] = ...) -> None: ...
class CpuFacts(_message.Message):
    class VariantsEntry(_message.Message):
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    device: str
    threads: int
    engine_version: str
    roofline: Roofline
    variants: _containers.ScalarMap[str, str]
    def __init__(self, device: _Optional[str] = ..., threads: _Optional[int] = ..., engine_version: _Optional[str] = ..., roofline: _Optional[_Union[Roofline, _Mapping]] = ..., variants: _Optional[_Mapping[str, str]] = ...) -> None: ...
class GetCpuFactsRequest(_message.Message):
    device: str
    def __init__(self, device: _Optional[str] = ...) -> None: ...
class GetCpuFactsResponse(_message.Message):
    facts: _containers.RepeatedCompositeFieldContainer[CpuFacts]
    def __init__(self, facts: _Optional[_Iterable[_Union[CpuFacts, _Mapping]]] = ...) -> None: ...
class FileResultsRequest(_message.Message):
    request_id: str
    report: CostReport
    facts: _containers.RepeatedCompositeFieldContainer[CpuFacts]
    def __init__(self, request_id: _Optional[str] = ..., report: _Optional[_Union[CostReport, _Mapping]] = ..., facts: _Optional[_Iterable[_Union[CpuFacts, _Mapping]]] = ...) -> None: ...
class FileResultsResponse(_message.Message):
    report: CostReport
    def __init__(self, report: _Optional[_Union[CostReport, _Mapping]] = ...) -> None: ...
class Bound(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BOUND_UNSPECIFIED: _ClassVar[Bound]
    BOUND_EXACT: _ClassVar[Bound]
    BOUND_LOWER: _ClassVar[Bound]
    BOUND_UPPER: _ClassVar[Bound]
    BOUND_NEITHER: _ClassVar[Bound]
BOUND_UNSPECIFIED: Bound
BOUND_EXACT: Bound
BOUND_LOWER: Bound
BOUND_UPPER: Bound
BOUND_NEITHER: Bound
class InspectRequest(_message.Message):
    workload: Workload
    scope_depth: int
    dearest_ops: int
    def __init__(self, workload: _Optional[_Union[Workload, _Mapping]] = ..., scope_depth: _Optional[int] = ..., dearest_ops: _Optional[int] = ...) -> None: ...
class OpCount(_message.Message):
    name: str
    type: str
    scope: str
    macs: int
    flops: int
    bytes: int
    arithmetic_intensity: float
    param_count: int
    executions: int
    output: str
    unpriced: str
    phase: Phase
    forward_op: str
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., scope: _Optional[str] = ..., macs: _Optional[int] = ..., flops: _Optional[int] = ..., bytes: _Optional[int] = ..., arithmetic_intensity: _Optional[float] = ..., param_count: _Optional[int] = ..., executions: _Optional[int] = ..., output: _Optional[str] = ..., unpriced: _Optional[str] = ..., phase: _Optional[_Union[Phase, str]] = ..., forward_op: _Optional[str] = ...) -> None: ...
class GroupCount(_message.Message):
    name: str
    op_count: int
    unpriced_count: int
    macs: int
    flops: int
    bytes: int
    arithmetic_intensity: float
    param_count: int
    def __init__(self, name: _Optional[str] = ..., op_count: _Optional[int] = ..., unpriced_count: _Optional[int] = ..., macs: _Optional[int] = ..., flops: _Optional[int] = ..., bytes: _Optional[int] = ..., arithmetic_intensity: _Optional[float] = ..., param_count: _Optional[int] = ...) -> None: ...
class Inspection(_message.Message):
    macs: int
    flops: int
    bytes: int
    arithmetic_intensity: float
    param_count: int
    weight_bytes: int
    peak_activation_bytes: int
    bound: Bound
    inputs: _containers.RepeatedCompositeFieldContainer[TensorInfo]
    outputs: _containers.RepeatedCompositeFieldContainer[TensorInfo]
    op_count: int
    ops: _containers.RepeatedCompositeFieldContainer[OpCount]
    by_type: _containers.RepeatedCompositeFieldContainer[GroupCount]
    by_scope: _containers.RepeatedCompositeFieldContainer[GroupCount]
    unpriced: _containers.RepeatedScalarFieldContainer[str]
    notices: _containers.RepeatedScalarFieldContainer[str]
    training: TrainingCount
    active_param_count: int
    kv_bytes: int
    def __init__(self, macs: _Optional[int] = ..., flops: _Optional[int] = ..., bytes: _Optional[int] = ..., arithmetic_intensity: _Optional[float] = ..., param_count: _Optional[int] = ..., weight_bytes: _Optional[int] = ..., peak_activation_bytes: _Optional[int] = ..., bound: _Optional[_Union[Bound, str]] = ..., inputs: _Optional[_Iterable[_Union[TensorInfo, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[TensorInfo, _Mapping]]] = ..., op_count: _Optional[int] = ..., ops: _Optional[_Iterable[_Union[OpCount, _Mapping]]] = ..., by_type: _Optional[_Iterable[_Union[GroupCount, _Mapping]]] = ..., by_scope: _Optional[_Iterable[_Union[GroupCount, _Mapping]]] = ..., unpriced: _Optional[_Iterable[str]] = ..., notices: _Optional[_Iterable[str]] = ..., training: _Optional[_Union[TrainingCount, _Mapping]] = ..., active_param_count: _Optional[int] = ..., kv_bytes: _Optional[int] = ...) -> None: ...
class TrainingCount(_message.Message):
    forward: GroupCount
    backward: GroupCount
    update: GroupCount
    memory: TrainingMemory
    def __init__(self, forward: _Optional[_Union[GroupCount, _Mapping]] = ..., backward: _Optional[_Union[GroupCount, _Mapping]] = ..., update: _Optional[_Union[GroupCount, _Mapping]] = ..., memory: _Optional[_Union[TrainingMemory, _Mapping]] = ...) -> None: ...
class GetMeasurementRequest(_message.Message):
    id: int
    include_samples: bool
    def __init__(self, id: _Optional[int] = ..., include_samples: _Optional[bool] = ...) -> None: ...
class LookupProgramRequest(_message.Message):
    workload: Workload
    include_samples: bool
    def __init__(self, workload: _Optional[_Union[Workload, _Mapping]] = ..., include_samples: _Optional[bool] = ...) -> None: ...
class ListMeasurementsRequest(_message.Message):
    program_id: str
    page_size: int
    page_token: str
    def __init__(self, program_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...
class ListMeasurementsResponse(_message.Message):
    measurements: _containers.RepeatedCompositeFieldContainer[CostReport]
    next_page_token: str
    def __init__(self, measurements: _Optional[_Iterable[_Union[CostReport, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
class LookupOpRequest(_message.Message):
    op: str
    inputs: str
    program_id: str
    page_size: int
    page_token: str
    include_samples: bool
    def __init__(self, op: _Optional[str] = ..., inputs: _Optional[str] = ..., program_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., include_samples: _Optional[bool] = ...) -> None: ...
class OpRecord(_message.Message):
    measurement_id: int
    device: str
    engine: str
    engine_version: str
    op: OpCost
    threads: int
    disturbed: bool
    def __init__(self, measurement_id: _Optional[int] = ..., device: _Optional[str] = ..., engine: _Optional[str] = ..., engine_version: _Optional[str] = ..., op: _Optional[_Union[OpCost, _Mapping]] = ..., threads: _Optional[int] = ..., disturbed: _Optional[bool] = ...) -> None: ...
class LookupOpResponse(_message.Message):
    records: _containers.RepeatedCompositeFieldContainer[OpRecord]
    next_page_token: str
    def __init__(self, records: _Optional[_Iterable[_Union[OpRecord, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
class OperationState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OPERATION_STATE_UNSPECIFIED: _ClassVar[OperationState]
    OPERATION_STATE_QUEUED: _ClassVar[OperationState]
    OPERATION_STATE_RUNNING: _ClassVar[OperationState]
    OPERATION_STATE_SUCCEEDED: _ClassVar[OperationState]
    OPERATION_STATE_FAILED: _ClassVar[OperationState]
    OPERATION_STATE_CANCELLED: _ClassVar[OperationState]
OPERATION_STATE_UNSPECIFIED: OperationState
OPERATION_STATE_QUEUED: OperationState
OPERATION_STATE_RUNNING: OperationState
OPERATION_STATE_SUCCEEDED: OperationState
OPERATION_STATE_FAILED: OperationState
OPERATION_STATE_CANCELLED: OperationState
class Operation(_message.Message):
    id: int
    state: OperationState
    name: str
    priority: int
    create_time: _timestamp_pb2.Timestamp
    end_time: _timestamp_pb2.Timestamp
    deadline: _timestamp_pb2.Timestamp
    submissions: int
    ahead: int
    progress: Progress
    measurement_id: int
    report: CostReport
    error_code: int
    error: str
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[int] = ..., state: _Optional[_Union[OperationState, str]] = ..., name: _Optional[str] = ..., priority: _Optional[int] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., end_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., deadline: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., submissions: _Optional[int] = ..., ahead: _Optional[int] = ..., progress: _Optional[_Union[Progress, _Mapping]] = ..., measurement_id: _Optional[int] = ..., report: _Optional[_Union[CostReport, _Mapping]] = ..., error_code: _Optional[int] = ..., error: _Optional[str] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...
class SubmitMeasurementRequest(_message.Message):
    measure: MeasureRequest
    request_id: str
    priority: int
    timeout_seconds: float
    def __init__(self, measure: _Optional[_Union[MeasureRequest, _Mapping]] = ..., request_id: _Optional[str] = ..., priority: _Optional[int] = ..., timeout_seconds: _Optional[float] = ...) -> None: ...
class GetOperationRequest(_message.Message):
    id: int
    def __init__(self, id: _Optional[int] = ...) -> None: ...
class WatchOperationRequest(_message.Message):
    id: int
    def __init__(self, id: _Optional[int] = ...) -> None: ...
class CancelOperationRequest(_message.Message):
    id: int
    def __init__(self, id: _Optional[int] = ...) -> None: ...
class ListOperationsRequest(_message.Message):
    unfinished: bool
    page_size: int
    page_token: str
    def __init__(self, unfinished: _Optional[bool] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...
class ListOperationsResponse(_message.Message):
    operations: _containers.RepeatedCompositeFieldContainer[Operation]
    next_page_token: str
    def __init__(self, operations: _Optional[_Iterable[_Union[Operation, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
class ListOpsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
class AttributeDefinition(_message.Message):
    name: str
    default_value: Attribute
    input: int
    def __init__(self, name: _Optional[str] = ..., default_value: _Optional[_Union[Attribute, _Mapping]] = ..., input: _Optional[int] = ...) -> None: ...
class OpDefinition(_message.Message):
    name: str
    min_inputs: int
    max_inputs: int
    max_outputs: int
    attributes: _containers.RepeatedCompositeFieldContainer[AttributeDefinition]
    def __init__(self, name: _Optional[str] = ..., min_inputs: _Optional[int] = ..., max_inputs: _Optional[int] = ..., max_outputs: _Optional[int] = ..., attributes: _Optional[_Iterable[_Union[AttributeDefinition, _Mapping]]] = ...) -> None: ...
class ListOpsResponse(_message.Message):
    ops: _containers.RepeatedCompositeFieldContainer[OpDefinition]
    def __init__(self, ops: _Optional[_Iterable[_Union[OpDefinition, _Mapping]]] = ...) -> None: ...
class InferTypesRequest(_message.Message):
    class DimsEntry(_message.Message):
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    program: Program
    dims: _containers.ScalarMap[str, int]
    def __init__(self, program: _Optional[_Union[Program, _Mapping]] = ..., dims: _Optional[_Mapping[str, int]] = ...) -> None: ...
class InferTypesResponse(_message.Message):
    outputs: _containers.RepeatedCompositeFieldContainer[TensorInfo]
    def __init__(self, outputs: _Optional[_Iterable[_Union[TensorInfo, _Mapping]]] = ...) -> None: ...
class Collective(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    COLLECTIVE_UNSPECIFIED: _ClassVar[Collective]
    COLLECTIVE_ALL_REDUCE: _ClassVar[Collective]
    COLLECTIVE_ALL_GATHER: _ClassVar[Collective]
    COLLECTIVE_REDUCE_SCATTER: _ClassVar[Collective]
    COLLECTIVE_ALL_TO_ALL: _ClassVar[Collective]
    COLLECTIVE_SEND_RECEIVE: _ClassVar[Collective]
    COLLECTIVE_BROADCAST: _ClassVar[Collective]
COLLECTIVE_UNSPECIFIED: Collective
COLLECTIVE_ALL_REDUCE: Collective
COLLECTIVE_ALL_GATHER: Collective
COLLECTIVE_REDUCE_SCATTER: Collective
COLLECTIVE_ALL_TO_ALL: Collective
COLLECTIVE_SEND_RECEIVE: Collective
COLLECTIVE_BROADCAST: Collective
class Cluster(_message.Message):
    device: str
    nodes: int
    devices_per_node: int
    intra_node_gb_per_s: float
    inter_node_gb_per_s: float
    memory_bytes: int
    file: bytes
    link_domain: int
    name: str
    devices: int
    def __init__(self, device: _Optional[str] = ..., nodes: _Optional[int] = ..., devices_per_node: _Optional[int] = ..., intra_node_gb_per_s: _Optional[float] = ..., inter_node_gb_per_s: _Optional[float] = ..., memory_bytes: _Optional[int] = ..., file: _Optional[bytes] = ..., link_domain: _Optional[int] = ..., name: _Optional[str] = ..., devices: _Optional[int] = ...) -> None: ...
class EstimateCollectiveRequest(_message.Message):
    cluster: Cluster
    collective: Collective
    bytes: int
    ranks: int
    nodes: int
    def __init__(self, cluster: _Optional[_Union[Cluster, _Mapping]] = ..., collective: _Optional[_Union[Collective, str]] = ..., bytes: _Optional[int] = ..., ranks: _Optional[int] = ..., nodes: _Optional[int] = ...) -> None: ...
class CollectiveCost(_message.Message):
    time_us: Interval
    source: Source
    basis: str
    ranks: int
    nodes: int
    bus_gb_per_s: float
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, time_us: _Optional[_Union[Interval, _Mapping]] = ..., source: _Optional[_Union[Source, str]] = ..., basis: _Optional[str] = ..., ranks: _Optional[int] = ..., nodes: _Optional[int] = ..., bus_gb_per_s: _Optional[float] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...
class PlanPins(_message.Message):
    dp: int
    tp: int
    pp: int
    micro_batch: int
    interleave: int
    zero: int
    recompute: str
    sequence_parallel: bool
    schedule: str
    attention: str
    overlap: bool
    balance: bool
    tp_overlap: bool
    compile: bool
    offload: bool
    context: str
    fp8: str
    imbalance: float
    mtp: int
    cp: int
    ep: int
    expert_tp: int
    shard: int
    def __init__(self, dp: _Optional[int] = ..., tp: _Optional[int] = ..., pp: _Optional[int] = ..., micro_batch: _Optional[int] = ..., interleave: _Optional[int] = ..., zero: _Optional[int] = ..., recompute: _Optional[str] = ..., sequence_parallel: _Optional[bool] = ..., schedule: _Optional[str] = ..., attention: _Optional[str] = ..., overlap: _Optional[bool] = ..., balance: _Optional[bool] = ..., tp_overlap: _Optional[bool] = ..., compile: _Optional[bool] = ..., offload: _Optional[bool] = ..., context: _Optional[str] = ..., fp8: _Optional[str] = ..., imbalance: _Optional[float] = ..., mtp: _Optional[int] = ..., cp: _Optional[int] = ..., ep: _Optional[int] = ..., expert_tp: _Optional[int] = ..., shard: _Optional[int] = ...) -> None: ...
class TrainingRun(_message.Message):
    cluster: Cluster
    global_batch: int
    only: PlanPins
    def __init__(self, cluster: _Optional[_Union[Cluster, _Mapping]] = ..., global_batch: _Optional[int] = ..., only: _Optional[_Union[PlanPins, _Mapping]] = ...) -> None: ...
class PlanRequest(_message.Message):
    workload: Workload
    cluster: Cluster
    global_batch: int
    only: PlanPins
    limit: int
    include_trace: bool
    format: str
    observed_us: float
    name: str
    tokens: float
    price: float
    def __init__(self, workload: _Optional[_Union[Workload, _Mapping]] = ..., cluster: _Optional[_Union[Cluster, _Mapping]] = ..., global_batch: _Optional[int] = ..., only: _Optional[_Union[PlanPins, _Mapping]] = ..., limit: _Optional[int] = ..., include_trace: _Optional[bool] = ..., format: _Optional[str] = ..., observed_us: _Optional[float] = ..., name: _Optional[str] = ..., tokens: _Optional[float] = ..., price: _Optional[float] = ...) -> None: ...
class PlanMemory(_message.Message):
    weight_bytes: int
    gradient_bytes: int
    optimizer_bytes: int
    activation_bytes: int
    reserve_bytes: int
    def __init__(self, weight_bytes: _Optional[int] = ..., gradient_bytes: _Optional[int] = ..., optimizer_bytes: _Optional[int] = ..., activation_bytes: _Optional[int] = ..., reserve_bytes: _Optional[int] = ...) -> None: ...
class ParallelPlan(_message.Message):
    dp: int
    tp: int
    pp: int
    micro_batch: int
    interleave: int
    zero: int
    recompute: str
    sequence_parallel: bool
    schedule: str
    attention: str
    overlap: bool
    balance: bool
    micro_batches: int
    layers: _containers.RepeatedScalarFieldContainer[int]
    time_us: Interval
    source: Source
    compute_us: float
    communication_us: float
    bubble_us: float
    samples_per_second: Interval
    tokens_per_second: Interval
    mfu: float
    peak_bytes: int
    memory: PlanMemory
    fits: bool
    why_not: str
    too_close_to_call: bool
    cp: int
    context: str
    ep: int
    expert_tp: int
    shard: int
    tp_overlap: bool
    compile: bool
    offload: bool
    fp8: str
    allocated_bytes: int
    expected_us: float
    hours: Interval
    cost: Interval
    def __init__(self, dp: _Optional[int] = ..., tp: _Optional[int] = ..., pp: _Optional[int] = ..., micro_batch: _Optional[int] = ..., interleave: _Optional[int] = ..., zero: _Optional[int] = ..., recompute: _Optional[str] = ..., sequence_parallel: _Optional[bool] = ..., schedule: _Optional[str] = ..., attention: _Optional[str] = ..., overlap: _Optional[bool] = ..., balance: _Optional[bool] = ..., micro_batches: _Optional[int] = ..., layers: _Optional[_Iterable[int]] = ..., time_us: _Optional[_Union[Interval, _Mapping]] = ..., source: _Optional[_Union[Source, str]] = ..., compute_us: _Optional[float] = ..., communication_us: _Optional[float] = ..., bubble_us: _Optional[float] = ..., samples_per_second: _Optional[_Union[Interval, _Mapping]] = ..., tokens_per_second: _Optional[_Union[Interval, _Mapping]] = ..., mfu: _Optional[float] = ..., peak_bytes: _Optional[int] = ..., memory: _Optional[_Union[PlanMemory, _Mapping]] = ..., fits: _Optional[bool] = ..., why_not: _Optional[str] = ..., too_close_to_call: _Optional[bool] = ..., cp: _Optional[int] = ..., context: _Optional[str] = ..., ep: _Optional[int] = ..., expert_tp: _Optional[int] = ..., shard: _Optional[int] = ..., tp_overlap: _Optional[bool] = ..., compile: _Optional[bool] = ..., offload: _Optional[bool] = ..., fp8: _Optional[str] = ..., allocated_bytes: _Optional[int] = ..., expected_us: _Optional[float] = ..., hours: _Optional[_Union[Interval, _Mapping]] = ..., cost: _Optional[_Union[Interval, _Mapping]] = ...) -> None: ...
class PlanFix(_message.Message):
    flags: _containers.RepeatedScalarFieldContainer[str]
    time_us: Interval
    peak_bytes: int
    device_us_per_sample: float
    changes_the_result: bool
    def __init__(self, flags: _Optional[_Iterable[str]] = ..., time_us: _Optional[_Union[Interval, _Mapping]] = ..., peak_bytes: _Optional[int] = ..., device_us_per_sample: _Optional[float] = ..., changes_the_result: _Optional[bool] = ...) -> None: ...
class PlanSettings(_message.Message):
    format: str
    text: str
    notices: _containers.RepeatedScalarFieldContainer[str]
    refusal: str
    def __init__(self, format: _Optional[str] = ..., text: _Optional[str] = ..., notices: _Optional[_Iterable[str]] = ..., refusal: _Optional[str] = ...) -> None: ...
class PlanResponse(_message.Message):
    plans: _containers.RepeatedCompositeFieldContainer[ParallelPlan]
    cluster: Cluster
    engine: str
    dtype: str
    searched: int
    fitting: int
    settings: _containers.RepeatedCompositeFieldContainer[PlanSettings]
    trace: bytes
    notices: _containers.RepeatedScalarFieldContainer[str]
    fixes: _containers.RepeatedCompositeFieldContainer[PlanFix]
    import_id: int
    def __init__(self, plans: _Optional[_Iterable[_Union[ParallelPlan, _Mapping]]] = ..., cluster: _Optional[_Union[Cluster, _Mapping]] = ..., engine: _Optional[str] = ..., dtype: _Optional[str] = ..., searched: _Optional[int] = ..., fitting: _Optional[int] = ..., settings: _Optional[_Iterable[_Union[PlanSettings, _Mapping]]] = ..., trace: _Optional[bytes] = ..., notices: _Optional[_Iterable[str]] = ..., fixes: _Optional[_Iterable[_Union[PlanFix, _Mapping]]] = ..., import_id: _Optional[int] = ...) -> None: ...
class Program(_message.Message):
    class UpdatesEntry(_message.Message):
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    inputs: _containers.RepeatedCompositeFieldContainer[ProgramInput]
    weights: _containers.RepeatedCompositeFieldContainer[Weight]
    nodes: _containers.RepeatedCompositeFieldContainer[Node]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    variables: _containers.RepeatedCompositeFieldContainer[Variable]
    updates: _containers.ScalarMap[str, str]
    def __init__(self, inputs: _Optional[_Iterable[_Union[ProgramInput, _Mapping]]] = ..., weights: _Optional[_Iterable[_Union[Weight, _Mapping]]] = ..., nodes: _Optional[_Iterable[_Union[Node, _Mapping]]] = ..., outputs: _Optional[_Iterable[str]] = ..., variables: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ..., updates: _Optional[_Mapping[str, str]] = ...) -> None: ...
class Variable(_message.Message):
    name: str
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    optimizer_state: bool
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., optimizer_state: _Optional[bool] = ...) -> None: ...
class ProgramInput(_message.Message):
    name: str
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Iterable[str]] = ...) -> None: ...
class Weight(_message.Message):
    name: str
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    data: bytes
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., values: _Optional[_Iterable[float]] = ..., data: _Optional[bytes] = ...) -> None: ...
class Node(_message.Message):
    class AttributesEntry(_message.Message):
        key: str
        value: Attribute
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Attribute, _Mapping]] = ...) -> None: ...
    name: str
    op: str
    inputs: _containers.RepeatedScalarFieldContainer[str]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    attributes: _containers.MessageMap[str, Attribute]
    def __init__(self, name: _Optional[str] = ..., op: _Optional[str] = ..., inputs: _Optional[_Iterable[str]] = ..., outputs: _Optional[_Iterable[str]] = ..., attributes: _Optional[_Mapping[str, Attribute]] = ...) -> None: ...
class Attribute(_message.Message):
    class Integers(_message.Message):
        values: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, values: _Optional[_Iterable[int]] = ...) -> None: ...
    class Numbers(_message.Message):
        values: _containers.RepeatedScalarFieldContainer[float]
        def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...
    integer: int
    number: float
    text: str
    integers: Attribute.Integers
    numbers: Attribute.Numbers
    tensor: Weight
    def __init__(self, integer: _Optional[int] = ..., number: _Optional[float] = ..., text: _Optional[str] = ..., integers: _Optional[_Union[Attribute.Integers, _Mapping]] = ..., numbers: _Optional[_Union[Attribute.Numbers, _Mapping]] = ..., tensor: _Optional[_Union[Weight, _Mapping]] = ...) -> None: ...
class RecordFile(_message.Message):
    name: str
    content: bytes
    def __init__(self, name: _Optional[str] = ..., content: _Optional[bytes] = ...) -> None: ...
class Observation(_message.Message):
    workload: Workload
    time_us: float
    name: str
    line: int
    serving: ServingRun
    training: TrainingRun
    def __init__(self, workload: _Optional[_Union[Workload, _Mapping]] = ..., time_us: _Optional[float] = ..., name: _Optional[str] = ..., line: _Optional[int] = ..., serving: _Optional[_Union[ServingRun, _Mapping]] = ..., training: _Optional[_Union[TrainingRun, _Mapping]] = ...) -> None: ...
class ImportRecordsRequest(_message.Message):
    files: _containers.RepeatedCompositeFieldContainer[RecordFile]
    label: str
    device: str
    engine: str
    threads: int
    commit: str
    dry_run: bool
    observations: _containers.RepeatedCompositeFieldContainer[Observation]
    served_workload: Workload
    served_settings: ServingSettings
    cluster: Cluster
    def __init__(self, files: _Optional[_Iterable[_Union[RecordFile, _Mapping]]] = ..., label: _Optional[str] = ..., device: _Optional[str] = ..., engine: _Optional[str] = ..., threads: _Optional[int] = ..., commit: _Optional[str] = ..., dry_run: _Optional[bool] = ..., observations: _Optional[_Iterable[_Union[Observation, _Mapping]]] = ..., served_workload: _Optional[_Union[Workload, _Mapping]] = ..., served_settings: _Optional[_Union[ServingSettings, _Mapping]] = ..., cluster: _Optional[_Union[Cluster, _Mapping]] = ...) -> None: ...
class ImportRecordsResponse(_message.Message):
    imported: int
    skipped: int
    sheets: _containers.RepeatedScalarFieldContainer[str]
    notices: _containers.RepeatedScalarFieldContainer[str]
    runs: _containers.RepeatedScalarFieldContainer[str]
    import_id: int
    observation_count: int
    def __init__(self, imported: _Optional[int] = ..., skipped: _Optional[int] = ..., sheets: _Optional[_Iterable[str]] = ..., notices: _Optional[_Iterable[str]] = ..., runs: _Optional[_Iterable[str]] = ..., import_id: _Optional[int] = ..., observation_count: _Optional[int] = ...) -> None: ...
class Import(_message.Message):
    id: int
    create_time: _timestamp_pb2.Timestamp
    label: str
    files: _containers.RepeatedScalarFieldContainer[str]
    record_count: int
    sheets: _containers.RepeatedScalarFieldContainer[str]
    runs: _containers.RepeatedScalarFieldContainer[str]
    observation_count: int
    def __init__(self, id: _Optional[int] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., label: _Optional[str] = ..., files: _Optional[_Iterable[str]] = ..., record_count: _Optional[int] = ..., sheets: _Optional[_Iterable[str]] = ..., runs: _Optional[_Iterable[str]] = ..., observation_count: _Optional[int] = ...) -> None: ...
class ListImportsRequest(_message.Message):
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...
class ListImportsResponse(_message.Message):
    imports: _containers.RepeatedCompositeFieldContainer[Import]
    next_page_token: str
    def __init__(self, imports: _Optional[_Iterable[_Union[Import, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
class RemoveImportRequest(_message.Message):
    id: int
    def __init__(self, id: _Optional[int] = ...) -> None: ...
class RemoveImportResponse(_message.Message):
    removed: Import
    kept_record_count: int
    def __init__(self, removed: _Optional[_Union[Import, _Mapping]] = ..., kept_record_count: _Optional[int] = ...) -> None: ...
class ExportRecordsRequest(_message.Message):
    device: str
    engine: str
    label: str
    def __init__(self, device: _Optional[str] = ..., engine: _Optional[str] = ..., label: _Optional[str] = ...) -> None: ...
class ExportRecordsResponse(_message.Message):
    chunk: bytes
    exported: int
    def __init__(self, chunk: _Optional[bytes] = ..., exported: _Optional[int] = ...) -> None: ...
class Source(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SOURCE_UNSPECIFIED: _ClassVar[Source]
    SOURCE_MEASURED: _ClassVar[Source]
    SOURCE_LEARNED: _ClassVar[Source]
    SOURCE_ANALYTIC: _ClassVar[Source]
    SOURCE_STATIC: _ClassVar[Source]
class Phase(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PHASE_UNSPECIFIED: _ClassVar[Phase]
    PHASE_FORWARD: _ClassVar[Phase]
    PHASE_BACKWARD: _ClassVar[Phase]
    PHASE_UPDATE: _ClassVar[Phase]
class Bottleneck(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BOTTLENECK_UNSPECIFIED: _ClassVar[Bottleneck]
    BOTTLENECK_COMPUTE: _ClassVar[Bottleneck]
    BOTTLENECK_MEMORY: _ClassVar[Bottleneck]
    BOTTLENECK_OVERHEAD: _ClassVar[Bottleneck]
class GpuTimer(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    GPU_TIMER_UNSPECIFIED: _ClassVar[GpuTimer]
    GPU_TIMER_CUPTI: _ClassVar[GpuTimer]
    GPU_TIMER_EVENTS: _ClassVar[GpuTimer]
SOURCE_UNSPECIFIED: Source
SOURCE_MEASURED: Source
SOURCE_LEARNED: Source
SOURCE_ANALYTIC: Source
SOURCE_STATIC: Source
PHASE_UNSPECIFIED: Phase
PHASE_FORWARD: Phase
PHASE_BACKWARD: Phase
PHASE_UPDATE: Phase
BOTTLENECK_UNSPECIFIED: Bottleneck
BOTTLENECK_COMPUTE: Bottleneck
BOTTLENECK_MEMORY: Bottleneck
BOTTLENECK_OVERHEAD: Bottleneck
GPU_TIMER_UNSPECIFIED: GpuTimer
GPU_TIMER_CUPTI: GpuTimer
GPU_TIMER_EVENTS: GpuTimer
class Interval(_message.Message):
    value: float
    low: float
    high: float
    def __init__(self, value: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...
class OpCost(_message.Message):
    name: str
    type: str
    nodes: _containers.RepeatedScalarFieldContainer[str]
    impl: str
    source: Source
    time_us: Interval
    macs: int
    flops: int
    bytes: int
    signature: KernelSignature
    samples_us: _containers.RepeatedScalarFieldContainer[float]
    phase: Phase
    forward_op: str
    node_shares: _containers.RepeatedScalarFieldContainer[float]
    roofline_share: float
    bottleneck: Bottleneck
    basis: str
    evidence: _containers.RepeatedCompositeFieldContainer[Evidence]
    gpu: GpuOp
    live_bytes: int
    module: str
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., nodes: _Optional[_Iterable[str]] = ..., impl: _Optional[str] = ..., source: _Optional[_Union[Source, str]] = ..., time_us: _Optional[_Union[Interval, _Mapping]] = ..., macs: _Optional[int] = ..., flops: _Optional[int] = ..., bytes: _Optional[int] = ..., signature: _Optional[_Union[KernelSignature, _Mapping]] = ..., samples_us: _Optional[_Iterable[float]] = ..., phase: _Optional[_Union[Phase, str]] = ..., forward_op: _Optional[str] = ..., node_shares: _Optional[_Iterable[float]] = ..., roofline_share: _Optional[float] = ..., bottleneck: _Optional[_Union[Bottleneck, str]] = ..., basis: _Optional[str] = ..., evidence: _Optional[_Iterable[_Union[Evidence, _Mapping]]] = ..., gpu: _Optional[_Union[GpuOp, _Mapping]] = ..., live_bytes: _Optional[int] = ..., module: _Optional[str] = ...) -> None: ...
class GpuOp(_message.Message):
    kernels: _containers.RepeatedScalarFieldContainer[str]
    launch_us: Interval
    idle_us: Interval
    def __init__(self, kernels: _Optional[_Iterable[str]] = ..., launch_us: _Optional[_Union[Interval, _Mapping]] = ..., idle_us: _Optional[_Union[Interval, _Mapping]] = ...) -> None: ...
class GpuRun(_message.Message):
    model: str
    timer: GpuTimer
    replayed: bool
    eager_us: Interval
    launch_us: Interval
    idle_us: Interval
    void_samples: int
    clock_mhz: int
    throttled_samples: int
    clock_limits: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, model: _Optional[str] = ..., timer: _Optional[_Union[GpuTimer, str]] = ..., replayed: _Optional[bool] = ..., eager_us: _Optional[_Union[Interval, _Mapping]] = ..., launch_us: _Optional[_Union[Interval, _Mapping]] = ..., idle_us: _Optional[_Union[Interval, _Mapping]] = ..., void_samples: _Optional[int] = ..., clock_mhz: _Optional[int] = ..., throttled_samples: _Optional[int] = ..., clock_limits: _Optional[_Iterable[str]] = ...) -> None: ...
class Evidence(_message.Message):
    label: str
    device: str
    engine: str
    engine_version: str
    signature: KernelSignature
    time_us: float
    weight: float
    def __init__(self, label: _Optional[str] = ..., device: _Optional[str] = ..., engine: _Optional[str] = ..., engine_version: _Optional[str] = ..., signature: _Optional[_Union[KernelSignature, _Mapping]] = ..., time_us: _Optional[float] = ..., weight: _Optional[float] = ...) -> None: ...
class KernelSignature(_message.Message):
    op: str
    dtype: str
    inputs: str
    outputs: str
    attrs: str
    fused: str
    layout: str
    def __init__(self, op: _Optional[str] = ..., dtype: _Optional[str] = ..., inputs: _Optional[str] = ..., outputs: _Optional[str] = ..., attrs: _Optional[str] = ..., fused: _Optional[str] = ..., layout: _Optional[str] = ...) -> None: ...
class MemoryParts(_message.Message):
    weight_bytes: int
    kv_cache_bytes: int
    gradient_bytes: int
    optimizer_bytes: int
    activation_bytes: int
    reserve_bytes: int
    def __init__(self, weight_bytes: _Optional[int] = ..., kv_cache_bytes: _Optional[int] = ..., gradient_bytes: _Optional[int] = ..., optimizer_bytes: _Optional[int] = ..., activation_bytes: _Optional[int] = ..., reserve_bytes: _Optional[int] = ...) -> None: ...
class MemoryUse(_message.Message):
    weight_bytes: int
    arena_bytes: int
    process_bytes: int
    process_growth_bytes: int
    process_peak_bytes: int
    device_peak_bytes: int
    parts: MemoryParts
    def __init__(self, weight_bytes: _Optional[int] = ..., arena_bytes: _Optional[int] = ..., process_bytes: _Optional[int] = ..., process_growth_bytes: _Optional[int] = ..., process_peak_bytes: _Optional[int] = ..., device_peak_bytes: _Optional[int] = ..., parts: _Optional[_Union[MemoryParts, _Mapping]] = ...) -> None: ...
class Bandwidth(_message.Message):
    working_set_bytes: int
    gb_per_s: float
    def __init__(self, working_set_bytes: _Optional[int] = ..., gb_per_s: _Optional[float] = ...) -> None: ...
class Roofline(_message.Message):
    f32_gflops: float
    i8_gflops: float
    bf16_gflops: float
    f16_gflops: float
    tf32_gflops: float
    bandwidths: _containers.RepeatedCompositeFieldContainer[Bandwidth]
    def __init__(self, f32_gflops: _Optional[float] = ..., i8_gflops: _Optional[float] = ..., bf16_gflops: _Optional[float] = ..., f16_gflops: _Optional[float] = ..., tf32_gflops: _Optional[float] = ..., bandwidths: _Optional[_Iterable[_Union[Bandwidth, _Mapping]]] = ...) -> None: ...
class Conditions(_message.Message):
    disturbed: bool
    discarded_samples: int
    waiting_share: float
    stolen_share: float
    context_switches: int
    reference_slowdown: float
    exchange_gb_per_s: float
    earlier_repeats: int
    interval_scale: float
    drift: float
    timer_us: float
    concurrent_calls: int
    def __init__(self, disturbed: _Optional[bool] = ..., discarded_samples: _Optional[int] = ..., waiting_share: _Optional[float] = ..., stolen_share: _Optional[float] = ..., context_switches: _Optional[int] = ..., reference_slowdown: _Optional[float] = ..., exchange_gb_per_s: _Optional[float] = ..., earlier_repeats: _Optional[int] = ..., interval_scale: _Optional[float] = ..., drift: _Optional[float] = ..., timer_us: _Optional[float] = ..., concurrent_calls: _Optional[int] = ...) -> None: ...
class TrainingMemory(_message.Message):
    parameter_bytes: int
    gradient_bytes: int
    optimizer_state_bytes: int
    saved_activation_bytes: int
    def __init__(self, parameter_bytes: _Optional[int] = ..., gradient_bytes: _Optional[int] = ..., optimizer_state_bytes: _Optional[int] = ..., saved_activation_bytes: _Optional[int] = ...) -> None: ...
class TrainingCost(_message.Message):
    forward_us: Interval
    backward_us: Interval
    update_us: Interval
    memory: TrainingMemory
    def __init__(self, forward_us: _Optional[_Union[Interval, _Mapping]] = ..., backward_us: _Optional[_Union[Interval, _Mapping]] = ..., update_us: _Optional[_Union[Interval, _Mapping]] = ..., memory: _Optional[_Union[TrainingMemory, _Mapping]] = ...) -> None: ...
class CostReport(_message.Message):
    device: str
    engine: str
    source: Source
    samples: int
    time_us: Interval
    peak_bytes: int
    macs: int
    flops: int
    param_count: int
    ops: _containers.RepeatedCompositeFieldContainer[OpCost]
    notices: _containers.RepeatedScalarFieldContainer[str]
    id: int
    name: str
    program_id: str
    create_time: _timestamp_pb2.Timestamp
    engine_version: str
    threads: int
    inputs: _containers.RepeatedCompositeFieldContainer[TensorInfo]
    outputs: _containers.RepeatedCompositeFieldContainer[TensorInfo]
    workload: str
    op_sum_ratio: float
    memory: MemoryUse
    runs_per_sample: int
    samples_us: _containers.RepeatedScalarFieldContainer[float]
    training: TrainingCost
    roofline: Roofline
    conditions: Conditions
    gpu: GpuRun
    dtype: str
    import_id: int
    observation_count: int
    def __init__(self, device: _Optional[str] = ..., engine: _Optional[str] = ..., source: _Optional[_Union[Source, str]] = ..., samples: _Optional[int] = ..., time_us: _Optional[_Union[Interval, _Mapping]] = ..., peak_bytes: _Optional[int] = ..., macs: _Optional[int] = ..., flops: _Optional[int] = ..., param_count: _Optional[int] = ..., ops: _Optional[_Iterable[_Union[OpCost, _Mapping]]] = ..., notices: _Optional[_Iterable[str]] = ..., id: _Optional[int] = ..., name: _Optional[str] = ..., program_id: _Optional[str] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., engine_version: _Optional[str] = ..., threads: _Optional[int] = ..., inputs: _Optional[_Iterable[_Union[TensorInfo, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[TensorInfo, _Mapping]]] = ..., workload: _Optional[str] = ..., op_sum_ratio: _Optional[float] = ..., memory: _Optional[_Union[MemoryUse, _Mapping]] = ..., runs_per_sample: _Optional[int] = ..., samples_us: _Optional[_Iterable[float]] = ..., training: _Optional[_Union[TrainingCost, _Mapping]] = ..., roofline: _Optional[_Union[Roofline, _Mapping]] = ..., conditions: _Optional[_Union[Conditions, _Mapping]] = ..., gpu: _Optional[_Union[GpuRun, _Mapping]] = ..., dtype: _Optional[str] = ..., import_id: _Optional[int] = ..., observation_count: _Optional[int] = ...) -> None: ...
class RegisteredProgram(_message.Message):
    name: str
    workload: Workload
    create_time: _timestamp_pb2.Timestamp
    def __init__(self, name: _Optional[str] = ..., workload: _Optional[_Union[Workload, _Mapping]] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...
class RegisterProgramRequest(_message.Message):
    name: str
    workload: Workload
    replace: bool
    def __init__(self, name: _Optional[str] = ..., workload: _Optional[_Union[Workload, _Mapping]] = ..., replace: _Optional[bool] = ...) -> None: ...
class UnregisterProgramRequest(_message.Message):
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...
class UnregisterProgramResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
class ListProgramsRequest(_message.Message):
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...
class ListProgramsResponse(_message.Message):
    programs: _containers.RepeatedCompositeFieldContainer[RegisteredProgram]
    def __init__(self, programs: _Optional[_Iterable[_Union[RegisteredProgram, _Mapping]]] = ...) -> None: ...
class JobSpec(_message.Message):
    workload: Workload
    steps: int
    startup_seconds: float
    process_bytes: int
    def __init__(self, workload: _Optional[_Union[Workload, _Mapping]] = ..., steps: _Optional[int] = ..., startup_seconds: _Optional[float] = ..., process_bytes: _Optional[int] = ...) -> None: ...
class QuoteJobsRequest(_message.Message):
    jobs: _containers.RepeatedCompositeFieldContainer[JobSpec]
    devices: _containers.RepeatedScalarFieldContainer[str]
    quantile: float
    def __init__(self, jobs: _Optional[_Iterable[_Union[JobSpec, _Mapping]]] = ..., devices: _Optional[_Iterable[str]] = ..., quantile: _Optional[float] = ...) -> None: ...
class Quote(_message.Message):
    class NodeSelectorEntry(_message.Message):
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    job: int
    device: str
    error: str
    engine: str
    source: Source
    step_us: Interval
    startup_us: Interval
    total_us: Interval
    time_limit_seconds: float
    peak_bytes: int
    host_memory_bytes: int
    device_memory_bytes: int
    fits: bool
    cpus: int
    gpus: int
    gpu_vendor: str
    gpu_type: str
    node_selector: _containers.ScalarMap[str, str]
    def __init__(self, job: _Optional[int] = ..., device: _Optional[str] = ..., error: _Optional[str] = ..., engine: _Optional[str] = ..., source: _Optional[_Union[Source, str]] = ..., step_us: _Optional[_Union[Interval, _Mapping]] = ..., startup_us: _Optional[_Union[Interval, _Mapping]] = ..., total_us: _Optional[_Union[Interval, _Mapping]] = ..., time_limit_seconds: _Optional[float] = ..., peak_bytes: _Optional[int] = ..., host_memory_bytes: _Optional[int] = ..., device_memory_bytes: _Optional[int] = ..., fits: _Optional[bool] = ..., cpus: _Optional[int] = ..., gpus: _Optional[int] = ..., gpu_vendor: _Optional[str] = ..., gpu_type: _Optional[str] = ..., node_selector: _Optional[_Mapping[str, str]] = ...) -> None: ...
class QuoteJobsResponse(_message.Message):
    quotes: _containers.RepeatedCompositeFieldContainer[Quote]
    quantile: float
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, quotes: _Optional[_Iterable[_Union[Quote, _Mapping]]] = ..., quantile: _Optional[float] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...
class ServingMetric(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SERVING_METRIC_UNSPECIFIED: _ClassVar[ServingMetric]
    SERVING_METRIC_TTFT: _ClassVar[ServingMetric]
    SERVING_METRIC_TPOT: _ClassVar[ServingMetric]
    SERVING_METRIC_DURATION: _ClassVar[ServingMetric]
SERVING_METRIC_UNSPECIFIED: ServingMetric
SERVING_METRIC_TTFT: ServingMetric
SERVING_METRIC_TPOT: ServingMetric
SERVING_METRIC_DURATION: ServingMetric
class ServingSettings(_message.Message):
    tp: int
    pp: int
    ep: int
    attention_dp: int
    max_batch: int
    max_batched_tokens: int
    kv_fraction: float
    def __init__(self, tp: _Optional[int] = ..., pp: _Optional[int] = ..., ep: _Optional[int] = ..., attention_dp: _Optional[int] = ..., max_batch: _Optional[int] = ..., max_batched_tokens: _Optional[int] = ..., kv_fraction: _Optional[float] = ...) -> None: ...
class ServingLoad(_message.Message):
    input_tokens: int
    output_tokens: int
    length_spread: float
    concurrency: int
    batch: int
    rate: float
    trace: bytes
    requests: int
    def __init__(self, input_tokens: _Optional[int] = ..., output_tokens: _Optional[int] = ..., length_spread: _Optional[float] = ..., concurrency: _Optional[int] = ..., batch: _Optional[int] = ..., rate: _Optional[float] = ..., trace: _Optional[bytes] = ..., requests: _Optional[int] = ...) -> None: ...
class ServingRun(_message.Message):
    settings: ServingSettings
    load: ServingLoad
    metric: ServingMetric
    def __init__(self, settings: _Optional[_Union[ServingSettings, _Mapping]] = ..., load: _Optional[_Union[ServingLoad, _Mapping]] = ..., metric: _Optional[_Union[ServingMetric, str]] = ...) -> None: ...
class EstimateServingRequest(_message.Message):
    workload: Workload
    settings: ServingSettings
    load: ServingLoad
    name: str
    observed_ttft_us: float
    observed_tpot_us: float
    observed_duration_us: float
    def __init__(self, workload: _Optional[_Union[Workload, _Mapping]] = ..., settings: _Optional[_Union[ServingSettings, _Mapping]] = ..., load: _Optional[_Union[ServingLoad, _Mapping]] = ..., name: _Optional[str] = ..., observed_ttft_us: _Optional[float] = ..., observed_tpot_us: _Optional[float] = ..., observed_duration_us: _Optional[float] = ...) -> None: ...
class Percentiles(_message.Message):
    p50: Interval
    p90: Interval
    p95: Interval
    p99: Interval
    def __init__(self, p50: _Optional[_Union[Interval, _Mapping]] = ..., p90: _Optional[_Union[Interval, _Mapping]] = ..., p95: _Optional[_Union[Interval, _Mapping]] = ..., p99: _Optional[_Union[Interval, _Mapping]] = ...) -> None: ...
class ServingPart(_message.Message):
    name: str
    ttft_us: float
    tpot_us: float
    duration_us: float
    def __init__(self, name: _Optional[str] = ..., ttft_us: _Optional[float] = ..., tpot_us: _Optional[float] = ..., duration_us: _Optional[float] = ...) -> None: ...
class ServingEstimate(_message.Message):
    ttft_us: Interval
    tpot_us: Interval
    latency_us: Interval
    ttft_percentiles_us: Percentiles
    tpot_percentiles_us: Percentiles
    latency_percentiles_us: Percentiles
    duration_us: Interval
    output_tokens_per_s: Interval
    source: Source
    parts: _containers.RepeatedCompositeFieldContainer[ServingPart]
    weight_bytes: int
    kv_capacity_tokens: int
    fits: bool
    sustainable: bool
    max_rate: Interval
    requests: int
    mean_batch: float
    cache_full_share: float
    preemptions: int
    prefix_hit_share: float
    name: str
    device: str
    gpus: int
    engine: str
    engine_version: str
    scheduler: str
    weights: str
    kv: str
    settings: ServingSettings
    command: str
    observation_count: int
    import_id: int
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, ttft_us: _Optional[_Union[Interval, _Mapping]] = ..., tpot_us: _Optional[_Union[Interval, _Mapping]] = ..., latency_us: _Optional[_Union[Interval, _Mapping]] = ..., ttft_percentiles_us: _Optional[_Union[Percentiles, _Mapping]] = ..., tpot_percentiles_us: _Optional[_Union[Percentiles, _Mapping]] = ..., latency_percentiles_us: _Optional[_Union[Percentiles, _Mapping]] = ..., duration_us: _Optional[_Union[Interval, _Mapping]] = ..., output_tokens_per_s: _Optional[_Union[Interval, _Mapping]] = ..., source: _Optional[_Union[Source, str]] = ..., parts: _Optional[_Iterable[_Union[ServingPart, _Mapping]]] = ..., weight_bytes: _Optional[int] = ..., kv_capacity_tokens: _Optional[int] = ..., fits: _Optional[bool] = ..., sustainable: _Optional[bool] = ..., max_rate: _Optional[_Union[Interval, _Mapping]] = ..., requests: _Optional[int] = ..., mean_batch: _Optional[float] = ..., cache_full_share: _Optional[float] = ..., preemptions: _Optional[int] = ..., prefix_hit_share: _Optional[float] = ..., name: _Optional[str] = ..., device: _Optional[str] = ..., gpus: _Optional[int] = ..., engine: _Optional[str] = ..., engine_version: _Optional[str] = ..., scheduler: _Optional[str] = ..., weights: _Optional[str] = ..., kv: _Optional[str] = ..., settings: _Optional[_Union[ServingSettings, _Mapping]] = ..., command: _Optional[str] = ..., observation_count: _Optional[int] = ..., import_id: _Optional[int] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...
class PlanServingRequest(_message.Message):
    class PricesPerHourEntry(_message.Message):
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    workload: Workload
    name: str
    devices: _containers.RepeatedScalarFieldContainer[str]
    prices_per_hour: _containers.ScalarMap[str, float]
    ttft_us: float
    tpot_us: float
    percentile: float
    gpus: int
    load: ServingLoad
    only: ServingSettings
    confidence: float
    limit: int
    def __init__(self, workload: _Optional[_Union[Workload, _Mapping]] = ..., name: _Optional[str] = ..., devices: _Optional[_Iterable[str]] = ..., prices_per_hour: _Optional[_Mapping[str, float]] = ..., ttft_us: _Optional[float] = ..., tpot_us: _Optional[float] = ..., percentile: _Optional[float] = ..., gpus: _Optional[int] = ..., load: _Optional[_Union[ServingLoad, _Mapping]] = ..., only: _Optional[_Union[ServingSettings, _Mapping]] = ..., confidence: _Optional[float] = ..., limit: _Optional[int] = ...) -> None: ...
class PrefillPool(_message.Message):
    settings: ServingSettings
    replicas: int
    command: str
    def __init__(self, settings: _Optional[_Union[ServingSettings, _Mapping]] = ..., replicas: _Optional[int] = ..., command: _Optional[str] = ...) -> None: ...
class ServingDeployment(_message.Message):
    device: str
    weights: str
    kv: str
    settings: ServingSettings
    replicas: int
    prefill: PrefillPool
    gpus: int
    rate: float
    ttft_us: Interval
    tpot_us: Interval
    output_tokens_per_s: float
    cost_per_million: float
    meets_targets: bool
    chance: float
    source: Source
    command: str
    def __init__(self, device: _Optional[str] = ..., weights: _Optional[str] = ..., kv: _Optional[str] = ..., settings: _Optional[_Union[ServingSettings, _Mapping]] = ..., replicas: _Optional[int] = ..., prefill: _Optional[_Union[PrefillPool, _Mapping]] = ..., gpus: _Optional[int] = ..., rate: _Optional[float] = ..., ttft_us: _Optional[_Union[Interval, _Mapping]] = ..., tpot_us: _Optional[_Union[Interval, _Mapping]] = ..., output_tokens_per_s: _Optional[float] = ..., cost_per_million: _Optional[float] = ..., meets_targets: _Optional[bool] = ..., chance: _Optional[float] = ..., source: _Optional[_Union[Source, str]] = ..., command: _Optional[str] = ...) -> None: ...
class ParetoPoint(_message.Message):
    device: str
    weights: str
    kv: str
    settings: ServingSettings
    tpot_us: float
    ttft_us: float
    output_tokens_per_gpu_s: float
    def __init__(self, device: _Optional[str] = ..., weights: _Optional[str] = ..., kv: _Optional[str] = ..., settings: _Optional[_Union[ServingSettings, _Mapping]] = ..., tpot_us: _Optional[float] = ..., ttft_us: _Optional[float] = ..., output_tokens_per_gpu_s: _Optional[float] = ...) -> None: ...
class PlanServingResponse(_message.Message):
    deployments: _containers.RepeatedCompositeFieldContainer[ServingDeployment]
    pareto_front: _containers.RepeatedCompositeFieldContainer[ParetoPoint]
    name: str
    engine: str
    ttft_us: float
    tpot_us: float
    percentile: float
    searched: int
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, deployments: _Optional[_Iterable[_Union[ServingDeployment, _Mapping]]] = ..., pareto_front: _Optional[_Iterable[_Union[ParetoPoint, _Mapping]]] = ..., name: _Optional[str] = ..., engine: _Optional[str] = ..., ttft_us: _Optional[float] = ..., tpot_us: _Optional[float] = ..., percentile: _Optional[float] = ..., searched: _Optional[int] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...
class StartSession(_message.Message):
    device: str
    threads: int
    def __init__(self, device: _Optional[str] = ..., threads: _Optional[int] = ...) -> None: ...
class Step(_message.Message):
    workload: Workload
    output_buffer: int
    def __init__(self, workload: _Optional[_Union[Workload, _Mapping]] = ..., output_buffer: _Optional[int] = ...) -> None: ...
class SetVariables(_message.Message):
    variables: _containers.RepeatedCompositeFieldContainer[Tensor]
    def __init__(self, variables: _Optional[_Iterable[_Union[Tensor, _Mapping]]] = ...) -> None: ...
class GetVariables(_message.Message):
    names: _containers.RepeatedScalarFieldContainer[str]
    output_buffer: int
    def __init__(self, names: _Optional[_Iterable[str]] = ..., output_buffer: _Optional[int] = ...) -> None: ...
class ListVariables(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
class AllocateBuffer(_message.Message):
    bytes: int
    def __init__(self, bytes: _Optional[int] = ...) -> None: ...
class ReleaseBuffer(_message.Message):
    buffer: int
    def __init__(self, buffer: _Optional[int] = ...) -> None: ...
class SessionRequest(_message.Message):
    start: StartSession
    step: Step
    set_variables: SetVariables
    get_variables: GetVariables
    list_variables: ListVariables
    allocate_buffer: AllocateBuffer
    release_buffer: ReleaseBuffer
    def __init__(self, start: _Optional[_Union[StartSession, _Mapping]] = ..., step: _Optional[_Union[Step, _Mapping]] = ..., set_variables: _Optional[_Union[SetVariables, _Mapping]] = ..., get_variables: _Optional[_Union[GetVariables, _Mapping]] = ..., list_variables: _Optional[_Union[ListVariables, _Mapping]] = ..., allocate_buffer: _Optional[_Union[AllocateBuffer, _Mapping]] = ..., release_buffer: _Optional[_Union[ReleaseBuffer, _Mapping]] = ...) -> None: ...
class SharedBuffer(_message.Message):
    id: int
    path: str
    token: str
    def __init__(self, id: _Optional[int] = ..., path: _Optional[str] = ..., token: _Optional[str] = ...) -> None: ...
class CallError(_message.Message):
    code: int
    message: str
    def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...
class SessionResponse(_message.Message):
    error: CallError
    tensors: _containers.RepeatedCompositeFieldContainer[Tensor]
    buffer: SharedBuffer
    compiled: bool
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, error: _Optional[_Union[CallError, _Mapping]] = ..., tensors: _Optional[_Iterable[_Union[Tensor, _Mapping]]] = ..., buffer: _Optional[_Union[SharedBuffer, _Mapping]] = ..., compiled: _Optional[bool] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...
class StaticTable(_message.Message):
    name: str
    device: str
    row_count: int
    op_count: int
    import_time: _timestamp_pb2.Timestamp
    def __init__(self, name: _Optional[str] = ..., device: _Optional[str] = ..., row_count: _Optional[int] = ..., op_count: _Optional[int] = ..., import_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...
class StaticAttribute(_message.Message):
    name: str
    type: str
    value: str
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
class StaticRow(_message.Message):
    table: str
    device: str
    op: str
    config: str
    time_us: float
    name: str
    inputs: _containers.RepeatedCompositeFieldContainer[TensorInfo]
    attributes: _containers.RepeatedCompositeFieldContainer[StaticAttribute]
    forward_us: float
    forward_and_backward_us: float
    source: Source
    forward_text: str
    forward_and_backward_text: str
    def __init__(self, table: _Optional[str] = ..., device: _Optional[str] = ..., op: _Optional[str] = ..., config: _Optional[str] = ..., time_us: _Optional[float] = ..., name: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[TensorInfo, _Mapping]]] = ..., attributes: _Optional[_Iterable[_Union[StaticAttribute, _Mapping]]] = ..., forward_us: _Optional[float] = ..., forward_and_backward_us: _Optional[float] = ..., source: _Optional[_Union[Source, str]] = ..., forward_text: _Optional[str] = ..., forward_and_backward_text: _Optional[str] = ...) -> None: ...
class ImportStaticTableRequest(_message.Message):
    name: str
    device: str
    content: bytes
    replace: bool
    def __init__(self, name: _Optional[str] = ..., device: _Optional[str] = ..., content: _Optional[bytes] = ..., replace: _Optional[bool] = ...) -> None: ...
class ImportStaticTableResponse(_message.Message):
    table: StaticTable
    imported: int
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, table: _Optional[_Union[StaticTable, _Mapping]] = ..., imported: _Optional[int] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...
class GetStaticRowsRequest(_message.Message):
    op: str
    dtype: str
    backward: bool
    table: str
    def __init__(self, op: _Optional[str] = ..., dtype: _Optional[str] = ..., backward: _Optional[bool] = ..., table: _Optional[str] = ...) -> None: ...
class GetStaticRowsResponse(_message.Message):
    rows: _containers.RepeatedCompositeFieldContainer[StaticRow]
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, rows: _Optional[_Iterable[_Union[StaticRow, _Mapping]]] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...
class ListStaticTablesRequest(_message.Message):
    table: str
    def __init__(self, table: _Optional[str] = ...) -> None: ...
class StaticOp(_message.Message):
    op: str
    row_count: int
    dtypes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, op: _Optional[str] = ..., row_count: _Optional[int] = ..., dtypes: _Optional[_Iterable[str]] = ...) -> None: ...
class ListStaticTablesResponse(_message.Message):
    tables: _containers.RepeatedCompositeFieldContainer[StaticTable]
    ops: _containers.RepeatedCompositeFieldContainer[StaticOp]
    def __init__(self, tables: _Optional[_Iterable[_Union[StaticTable, _Mapping]]] = ..., ops: _Optional[_Iterable[_Union[StaticOp, _Mapping]]] = ...) -> None: ...
class TensorInfo(_message.Message):
    name: str
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ...) -> None: ...
class Tensor(_message.Message):
    name: str
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    data: bytes
    shared: BufferSlice
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ..., shared: _Optional[_Union[BufferSlice, _Mapping]] = ...) -> None: ...
class BufferSlice(_message.Message):
    buffer: int
    offset: int
    def __init__(self, buffer: _Optional[int] = ..., offset: _Optional[int] = ...) -> None: ...
class Shape(_message.Message):
    dims: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, dims: _Optional[_Iterable[int]] = ...) -> None: ...
class PingRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
class PingResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
class BackUpStoreRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
class BackUpStoreResponse(_message.Message):
    chunk: bytes
    def __init__(self, chunk: _Optional[bytes] = ...) -> None: ...
class RestoreStoreRequest(_message.Message):
    chunk: bytes
    def __init__(self, chunk: _Optional[bytes] = ...) -> None: ...
class RestoreStoreResponse(_message.Message):
    store: CheckStoreResponse
    replaced_path: str
    def __init__(self, store: _Optional[_Union[CheckStoreResponse, _Mapping]] = ..., replaced_path: _Optional[str] = ...) -> None: ...
class CheckStoreRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
class CheckStoreResponse(_message.Message):
    problems: _containers.RepeatedScalarFieldContainer[str]
    version: int
    bytes: int
    measurement_count: int
    record_count: int
    def __init__(self, problems: _Optional[_Iterable[str]] = ..., version: _Optional[int] = ..., bytes: _Optional[int] = ..., measurement_count: _Optional[int] = ..., record_count: _Optional[int] = ...) -> None: ...
class PruneStoreRequest(_message.Message):
    older_than_seconds: float
    label: str
    dry_run: bool
    def __init__(self, older_than_seconds: _Optional[float] = ..., label: _Optional[str] = ..., dry_run: _Optional[bool] = ...) -> None: ...
class PruneStoreResponse(_message.Message):
    measurement_count: int
    record_count: int
    operation_count: int
    program_count: int
    run_count: int
    def __init__(self, measurement_count: _Optional[int] = ..., record_count: _Optional[int] = ..., operation_count: _Optional[int] = ..., program_count: _Optional[int] = ..., run_count: _Optional[int] = ...) -> None: ...
class ProgramFormat(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PROGRAM_FORMAT_UNSPECIFIED: _ClassVar[ProgramFormat]
    PROGRAM_FORMAT_ONNX: _ClassVar[ProgramFormat]
    PROGRAM_FORMAT_PROGRAM: _ClassVar[ProgramFormat]
    PROGRAM_FORMAT_BUILTIN: _ClassVar[ProgramFormat]
    PROGRAM_FORMAT_PADDLE: _ClassVar[ProgramFormat]
    PROGRAM_FORMAT_PADDLE_JSON: _ClassVar[ProgramFormat]
    PROGRAM_FORMAT_TRANSFORMER_CONFIG: _ClassVar[ProgramFormat]
PROGRAM_FORMAT_UNSPECIFIED: ProgramFormat
PROGRAM_FORMAT_ONNX: ProgramFormat
PROGRAM_FORMAT_PROGRAM: ProgramFormat
PROGRAM_FORMAT_BUILTIN: ProgramFormat
PROGRAM_FORMAT_PADDLE: ProgramFormat
PROGRAM_FORMAT_PADDLE_JSON: ProgramFormat
PROGRAM_FORMAT_TRANSFORMER_CONFIG: ProgramFormat
class UploadProgramRequest(_message.Message):
    format: ProgramFormat
    chunk: bytes
    def __init__(self, format: _Optional[_Union[ProgramFormat, str]] = ..., chunk: _Optional[bytes] = ...) -> None: ...
class UploadProgramResponse(_message.Message):
    program_id: str
    weight_files: _containers.RepeatedScalarFieldContainer[str]
    shape_constants: _containers.RepeatedCompositeFieldContainer[WeightPiece]
    inputs: _containers.RepeatedCompositeFieldContainer[ProgramInput]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, program_id: _Optional[str] = ..., weight_files: _Optional[_Iterable[str]] = ..., shape_constants: _Optional[_Iterable[_Union[WeightPiece, _Mapping]]] = ..., inputs: _Optional[_Iterable[_Union[ProgramInput, _Mapping]]] = ..., outputs: _Optional[_Iterable[str]] = ...) -> None: ...
class WeightPiece(_message.Message):
    file: str
    offset: int
    length: int
    data: bytes
    def __init__(self, file: _Optional[str] = ..., offset: _Optional[int] = ..., length: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...
class UploadWeightsRequest(_message.Message):
    chunk: bytes
    def __init__(self, chunk: _Optional[bytes] = ...) -> None: ...
class UploadWeightsResponse(_message.Message):
    weights_id: str
    def __init__(self, weights_id: _Optional[str] = ...) -> None: ...
class CheckWeightsRequest(_message.Message):
    weights_id: str
    def __init__(self, weights_id: _Optional[str] = ...) -> None: ...
class CheckWeightsResponse(_message.Message):
    present: bool
    def __init__(self, present: _Optional[bool] = ...) -> None: ...
