# Written by client/python/generate.py. Do not edit.
import datetime
from dataclasses import dataclass

import pandas

from costd._results.bases import ImportCount as ImportCount
from costd._results.bases import Report

@dataclass(frozen=True)
class AccuracyRow:
    device: str
    engine: str
    engine_version: str
    op: str
    tested: int
    median_error: float
    p90_error: float
    coverage: float
    median_width: float
@dataclass(frozen=True)
class Attribute:
    integer: int | None
    number: float | None
    text: str | None
    integers: AttributeIntegers | None
    numbers: AttributeNumbers | None
    tensor: Weight | None
@dataclass(frozen=True)
class AttributeDefinition:
    name: str
    default_value: Attribute | None
    input: int | None
@dataclass(frozen=True)
class AttributeIntegers:
    values: tuple[int, ...]
@dataclass(frozen=True)
class AttributeNumbers:
    values: tuple[float, ...]
@dataclass(frozen=True)
class BackUpStoreResponse:
    ...
@dataclass(frozen=True)
class Bandwidth:
    working_set_bytes: int
    gb_per_s: float
@dataclass(frozen=True)
class BenchRun:
    label: str
    suite: str
    suite_digest: str
    machine: str
    mhz: float
    host: str
    commit: str
    build: str
    create_time: datetime.datetime | None
    rounds: int
    planned_cases: int
    cases: int
    failed_cases: int
@dataclass(frozen=True)
class BufferSlice:
    buffer: int
    offset: int
@dataclass(frozen=True)
class CalibrateResponse:
    calibration: Calibration | None
@dataclass(frozen=True)
class Calibration:
    device: str
    seconds: float
    programs: int
    records: int
    earlier_programs: int
    median_error: float | None
    notices: tuple[str, ...]
@dataclass(frozen=True)
class CallError:
    code: int
    message: str
@dataclass(frozen=True)
class CaseResult:
    name: str
    times_us: tuple[float, ...]
    rounds: tuple[int, ...]
    error: str
    aggregated: int
    variation: float
    ops: tuple[OpTimes, ...]
    static_case: StaticCase | None
    arithmetic_gflops: tuple[float, ...]
    exchange_gb_per_s: tuple[float, ...]
@dataclass(frozen=True)
class Change:
    name: str
    ratio: float
    ratio_low: float
    ratio_high: float
    verdict: str
    base_us: Interval | None
    new_us: Interval | None
    q_value: float
    causes: tuple[OpChange, ...]
@dataclass(frozen=True)
class ChangePoint:
    run: int
    label: str
    commit_before: str
    commit: str
    before_us: float
    after_us: float
    ratio: float
    ratio_low: float
    ratio_high: float
@dataclass(frozen=True)
class Check:
    section: str
    name: str
    value: str
    severity: str
    advice: str
@dataclass(frozen=True)
class CheckStoreResponse:
    problems: tuple[str, ...]
    version: int
    bytes: int
    measurement_count: int
    record_count: int
@dataclass(frozen=True)
class CheckWeightsResponse:
    present: bool
@dataclass(frozen=True)
class Cluster:
    device: str
    nodes: int
    devices_per_node: int
    intra_node_gb_per_s: float
    inter_node_gb_per_s: float
    memory_bytes: int
    link_domain: int
    name: str
    devices: int
@dataclass(frozen=True)
class CollectiveCost:
    time_us: Interval
    source: str
    basis: str
    ranks: int
    nodes: int
    bus_gb_per_s: float
    notices: tuple[str, ...]
@dataclass(frozen=True)
class Comparison:
    base: BenchRun | None
    new: BenchRun | None
    changes: tuple[Change, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]
    failures: tuple[FailedCase, ...]
    fixed: tuple[str, ...]
    types: tuple[Change, ...]
    regressed: bool
    threshold: float
    machine_ratio: float
    history_runs: int
    notices: tuple[str, ...]
    missing_fails: bool
@dataclass(frozen=True)
class Conditions:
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
@dataclass(frozen=True)
class Conversion(Report):
    dtype: str
    format: str
    lowered_nodes: int
    kept_nodes: tuple[str, ...]
    casts: int
    weight_bytes_before: int
    weight_bytes_after: int
    errors: tuple[OutputError, ...]
    first_overflow: Overflow | None
    time_before_us: Interval | None
    time_after_us: Interval | None
    speedup: Interval | None
    source: str
    device: str
    notices: tuple[str, ...]
    def to_pandas(self) -> pandas.DataFrame:
        """A row for each output's error."""
@dataclass(frozen=True)
class ConvertResponse:
    progress: Progress | None
    conversion: Conversion | None
@dataclass(frozen=True)
class CostReport(Report):
    device: str
    engine: str
    source: str
    samples: int
    time_us: Interval
    peak_bytes: int
    macs: int
    flops: int
    param_count: int
    ops: tuple[OpCost, ...]
    notices: tuple[str, ...]
    id: int
    name: str
    program_id: str
    create_time: datetime.datetime
    engine_version: str
    threads: int
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    workload: str
    op_sum_ratio: float
    memory: MemoryUse
    runs_per_sample: int
    samples_us: tuple[float, ...]
    training: TrainingCost | None
    roofline: Roofline | None
    conditions: Conditions | None
    gpu: GpuRun | None
    dtype: str
    import_id: int
    observation_count: int
    def to_pandas(self) -> pandas.DataFrame:
        """A row for each kernel, in the order that they run."""
@dataclass(frozen=True)
class CpuFacts:
    device: str
    threads: int
    engine_version: str
    roofline: Roofline | None
    variants: dict[str, str]
@dataclass(frozen=True)
class Device:
    id: str
    model: str
    isa: str
    threads: int
    memory_limit_bytes: int
    fingerprint: str
@dataclass(frozen=True)
class DeviceSheet:
    id: str
    name: str
    tflops: dict[str, float]
    memory_gb_per_s: float
    memory_bytes: int
@dataclass(frozen=True)
class DiagnoseResponse:
    checks: tuple[Check, ...]
@dataclass(frozen=True)
class EstimateBatchResponse:
    results: tuple[EstimateResult, ...]
@dataclass(frozen=True)
class EstimateOpsResponse:
    ops: tuple[OpCost, ...]
    notices: tuple[str, ...]
@dataclass(frozen=True)
class EstimateResult:
    report: CostReport | None
    error: str | None
@dataclass(frozen=True)
class Evidence:
    label: str
    device: str
    engine: str
    engine_version: str
    signature: KernelSignature
    time_us: float
    weight: float
@dataclass(frozen=True)
class ExportRecordsResponse:
    exported: int
@dataclass(frozen=True)
class FailedCase:
    name: str
    error: str
    is_new: bool
@dataclass(frozen=True)
class FileResultsResponse:
    report: CostReport | None
@dataclass(frozen=True)
class GetAccuracyResponse:
    rows: tuple[AccuracyRow, ...]
    notices: tuple[str, ...]
@dataclass(frozen=True)
class GetCpuFactsResponse:
    facts: tuple[CpuFacts, ...]
@dataclass(frozen=True)
class GetRunResponse:
    run: BenchRun | None
    results: tuple[CaseResult, ...]
@dataclass(frozen=True)
class GetStaticRowsResponse:
    rows: tuple[StaticRow, ...]
    notices: tuple[str, ...]
@dataclass(frozen=True)
class GpuOp:
    kernels: tuple[str, ...]
    launch_us: Interval
    idle_us: Interval | None
@dataclass(frozen=True)
class GpuRun:
    model: str
    timer: str
    replayed: bool
    eager_us: Interval
    launch_us: Interval | None
    idle_us: Interval | None
    void_samples: int
    clock_mhz: int | None
    throttled_samples: int
    clock_limits: tuple[str, ...]
@dataclass(frozen=True)
class GroupCount:
    name: str
    op_count: int
    unpriced_count: int
    macs: int | None
    flops: int | None
    bytes: int | None
    arithmetic_intensity: float | None
    param_count: int
@dataclass(frozen=True)
class History:
    runs: tuple[BenchRun, ...]
    trends: tuple[Trend, ...]
    cases: int
    notices: tuple[str, ...]
@dataclass(frozen=True)
class Import:
    id: int
    create_time: datetime.datetime | None
    label: str
    files: tuple[str, ...]
    record_count: int
    sheets: tuple[str, ...]
    runs: tuple[str, ...]
    observation_count: int
@dataclass(frozen=True)
class ImportRecordsResponse:
    imported: int
    skipped: int
    sheets: tuple[str, ...]
    notices: tuple[str, ...]
    runs: tuple[str, ...]
    import_id: int
    observation_count: int
@dataclass(frozen=True)
class ImportStaticTableResponse:
    table: StaticTable | None
    imported: int
    notices: tuple[str, ...]
@dataclass(frozen=True)
class InferTypesResponse:
    outputs: tuple[TensorInfo, ...]
@dataclass(frozen=True)
class Inspection(Report):
    macs: int
    flops: int
    bytes: int
    arithmetic_intensity: float | None
    param_count: int
    weight_bytes: int
    peak_activation_bytes: int
    bound: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    op_count: int
    ops: tuple[OpCount, ...]
    by_type: tuple[GroupCount, ...]
    by_scope: tuple[GroupCount, ...]
    unpriced: tuple[str, ...]
    notices: tuple[str, ...]
    training: TrainingCount | None
    active_param_count: int
    kv_bytes: int
    def to_pandas(self) -> pandas.DataFrame:
        """A row for each node, in the order written."""
@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float
@dataclass(frozen=True)
class KernelSignature:
    op: str
    dtype: str
    inputs: str
    outputs: str
    attrs: str
    fused: str
    layout: str
@dataclass(frozen=True)
class ListDevicesResponse:
    devices: tuple[Device, ...]
    stored_devices: tuple[StoredDevice, ...]
    sheets: tuple[DeviceSheet, ...]
@dataclass(frozen=True)
class ListImportsResponse:
    imports: tuple[Import, ...]
    next_page_token: str
@dataclass(frozen=True)
class ListMeasurementsResponse:
    measurements: tuple[CostReport, ...]
    next_page_token: str
@dataclass(frozen=True)
class ListOperationsResponse:
    operations: tuple[Operation, ...]
    next_page_token: str
@dataclass(frozen=True)
class ListOpsResponse:
    ops: tuple[OpDefinition, ...]
@dataclass(frozen=True)
class ListProgramsResponse:
    programs: tuple[RegisteredProgram, ...]
@dataclass(frozen=True)
class ListRunsResponse:
    runs: tuple[BenchRun, ...]
@dataclass(frozen=True)
class ListStaticTablesResponse:
    tables: tuple[StaticTable, ...]
    ops: tuple[StaticOp, ...]
@dataclass(frozen=True)
class LookupOpResponse:
    records: tuple[OpRecord, ...]
    next_page_token: str
@dataclass(frozen=True)
class MeasureResponse:
    progress: Progress | None
    report: CostReport | None
@dataclass(frozen=True)
class MemoryParts:
    weight_bytes: int
    kv_cache_bytes: int
    gradient_bytes: int
    optimizer_bytes: int
    activation_bytes: int
    reserve_bytes: int
@dataclass(frozen=True)
class MemoryUse:
    weight_bytes: int
    arena_bytes: int
    process_bytes: int
    process_growth_bytes: int
    process_peak_bytes: int
    device_peak_bytes: int
    parts: MemoryParts | None
@dataclass(frozen=True)
class OpChange:
    name: str
    type: str
    base_us: float | None
    new_us: float
    share: float
@dataclass(frozen=True)
class OpCost:
    name: str
    type: str
    nodes: tuple[str, ...]
    impl: str
    source: str
    time_us: Interval
    macs: int
    flops: int
    bytes: int
    signature: KernelSignature
    samples_us: tuple[float, ...]
    phase: str
    forward_op: str
    node_shares: tuple[float, ...]
    roofline_share: float
    bottleneck: str
    basis: str
    evidence: tuple[Evidence, ...]
    gpu: GpuOp | None
    live_bytes: int
    module: str
@dataclass(frozen=True)
class OpCount:
    name: str
    type: str
    scope: str
    macs: int | None
    flops: int | None
    bytes: int | None
    arithmetic_intensity: float | None
    param_count: int
    executions: int
    output: str
    unpriced: str | None
    phase: str
    forward_op: str
@dataclass(frozen=True)
class OpDefinition:
    name: str
    min_inputs: int
    max_inputs: int | None
    max_outputs: int | None
    attributes: tuple[AttributeDefinition, ...]
@dataclass(frozen=True)
class OpRecord:
    measurement_id: int
    device: str
    engine: str
    engine_version: str
    op: OpCost
    threads: int
    disturbed: bool
@dataclass(frozen=True)
class OpTimes:
    name: str
    type: str
    times_us: tuple[float, ...]
@dataclass(frozen=True)
class Operation:
    id: int
    state: str
    name: str
    priority: int
    create_time: datetime.datetime
    end_time: datetime.datetime | None
    deadline: datetime.datetime | None
    submissions: int
    ahead: int
    progress: Progress | None
    measurement_id: int
    report: CostReport | None
    error_code: int
    error: str
    notices: tuple[str, ...]
@dataclass(frozen=True)
class OutputChunk:
    index: int
@dataclass(frozen=True)
class OutputError:
    name: str
    max_absolute: float
    relative: float
@dataclass(frozen=True)
class Overflow:
    node: str
    type: str
    magnitude: float
@dataclass(frozen=True)
class ParallelPlan:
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
    layers: tuple[int, ...]
    time_us: Interval
    source: str
    compute_us: float
    communication_us: float
    bubble_us: float
    samples_per_second: Interval
    tokens_per_second: Interval | None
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
    hours: Interval | None
    cost: Interval | None
@dataclass(frozen=True)
class ParetoPoint:
    device: str
    weights: str
    kv: str
    settings: ServingSettings
    tpot_us: float
    ttft_us: float
    output_tokens_per_gpu_s: float
@dataclass(frozen=True)
class Percentiles:
    p50: Interval
    p90: Interval
    p95: Interval
    p99: Interval
@dataclass(frozen=True)
class PingResponse:
    ...
@dataclass(frozen=True)
class PlanFix:
    flags: tuple[str, ...]
    time_us: Interval
    peak_bytes: int
    device_us_per_sample: float
    changes_the_result: bool
@dataclass(frozen=True)
class PlanMemory:
    weight_bytes: int
    gradient_bytes: int
    optimizer_bytes: int
    activation_bytes: int
    reserve_bytes: int
@dataclass(frozen=True)
class PlanRanking(Report):
    plans: tuple[ParallelPlan, ...]
    cluster: Cluster
    engine: str
    dtype: str
    searched: int
    fitting: int
    settings: tuple[PlanSettings, ...]
    notices: tuple[str, ...]
    fixes: tuple[PlanFix, ...]
    import_id: int
    def settings_for(self, framework: str) -> PlanSettings:
        """The first plan as "megatron", "deepspeed", "torchtitan" or "paddle" takes it."""
@dataclass(frozen=True)
class PlanSettings:
    format: str
    text: str
    notices: tuple[str, ...]
    refusal: str
@dataclass(frozen=True)
class PrefillPool:
    settings: ServingSettings
    replicas: int
    command: str
@dataclass(frozen=True)
class ProgramInput:
    name: str
    dtype: str
    shape: tuple[str, ...]
@dataclass(frozen=True)
class Progress:
    stage: str
    samples: int
    time_us: Interval | None
@dataclass(frozen=True)
class PruneStoreResponse:
    measurement_count: int
    record_count: int
    operation_count: int
    program_count: int
    run_count: int
@dataclass(frozen=True)
class Quote:
    job: int
    device: str
    error: str
    engine: str
    source: str
    step_us: Interval | None
    startup_us: Interval | None
    total_us: Interval | None
    time_limit_seconds: float | None
    peak_bytes: int | None
    host_memory_bytes: int | None
    device_memory_bytes: int | None
    fits: bool
    cpus: int
    gpus: int
    gpu_vendor: str
    gpu_type: str
    node_selector: dict[str, str]
@dataclass(frozen=True)
class QuoteJobsResponse:
    quotes: tuple[Quote, ...]
    quantile: float
    notices: tuple[str, ...]
@dataclass(frozen=True)
class RankChoice:
    device: str
    engine: str
    batch_size: int
    source: str
    time_us: Interval | None
    samples_per_second: Interval | None
    cost_per_million: Interval | None
    peak_bytes: int
    excluded: str
@dataclass(frozen=True)
class RankResponse:
    choices: tuple[RankChoice, ...]
    excluded: tuple[RankChoice, ...]
    order: str
    notices: tuple[str, ...]
@dataclass(frozen=True)
class RecordRunResponse:
    ...
@dataclass(frozen=True)
class RegisteredProgram:
    name: str
    workload: Workload | None
    create_time: datetime.datetime | None
@dataclass(frozen=True)
class RemoveImportResponse:
    removed: Import | None
    kept_record_count: int
@dataclass(frozen=True)
class RestoreStoreResponse:
    store: CheckStoreResponse | None
    replaced_path: str
@dataclass(frozen=True)
class Roofline:
    f32_gflops: float
    i8_gflops: float
    bf16_gflops: float | None
    f16_gflops: float | None
    tf32_gflops: float | None
    bandwidths: tuple[Bandwidth, ...]
@dataclass(frozen=True)
class RunResponse:
    progress: Progress | None
    summary: RunSummary | None
    output: OutputChunk | None
@dataclass(frozen=True)
class RunSummary:
    outputs: tuple[TensorInfo, ...]
    notices: tuple[str, ...]
@dataclass(frozen=True)
class ServingDeployment:
    device: str
    weights: str
    kv: str
    settings: ServingSettings
    replicas: int
    prefill: PrefillPool | None
    gpus: int
    rate: float
    ttft_us: Interval
    tpot_us: Interval | None
    output_tokens_per_s: float
    cost_per_million: float | None
    meets_targets: bool
    chance: float
    source: str
    command: str
@dataclass(frozen=True)
class ServingEstimate:
    ttft_us: Interval
    tpot_us: Interval | None
    latency_us: Interval
    ttft_percentiles_us: Percentiles
    tpot_percentiles_us: Percentiles | None
    latency_percentiles_us: Percentiles
    duration_us: Interval
    output_tokens_per_s: Interval
    source: str
    parts: tuple[ServingPart, ...]
    weight_bytes: int
    kv_capacity_tokens: int
    fits: bool
    sustainable: bool
    max_rate: Interval | None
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
    notices: tuple[str, ...]
@dataclass(frozen=True)
class ServingPart:
    name: str
    ttft_us: float
    tpot_us: float
    duration_us: float
@dataclass(frozen=True)
class ServingRanking:
    deployments: tuple[ServingDeployment, ...]
    pareto_front: tuple[ParetoPoint, ...]
    name: str
    engine: str
    ttft_us: float
    tpot_us: float
    percentile: float | None
    searched: int
    notices: tuple[str, ...]
@dataclass(frozen=True)
class ServingSettings:
    tp: int
    pp: int
    ep: int
    attention_dp: int
    max_batch: int
    max_batched_tokens: int
    kv_fraction: float
@dataclass(frozen=True)
class SessionResponse:
    error: CallError | None
    tensors: tuple[Tensor, ...]
    buffer: SharedBuffer | None
    compiled: bool
    notices: tuple[str, ...]
@dataclass(frozen=True)
class Shape:
    dims: tuple[int, ...]
@dataclass(frozen=True)
class SharedBuffer:
    id: int
    path: str
    token: str
@dataclass(frozen=True)
class StaticAttribute:
    name: str
    type: str
    value: str
@dataclass(frozen=True)
class StaticCase:
    op: str
    config: str
    backward: bool
@dataclass(frozen=True)
class StaticOp:
    op: str
    row_count: int
    dtypes: tuple[str, ...]
@dataclass(frozen=True)
class StaticRow:
    table: str
    device: str
    op: str
    config: str
    time_us: float | None
    name: str
    inputs: tuple[TensorInfo, ...]
    attributes: tuple[StaticAttribute, ...]
    forward_us: float | None
    forward_and_backward_us: float | None
    source: str
    forward_text: str
    forward_and_backward_text: str
@dataclass(frozen=True)
class StaticTable:
    name: str
    device: str
    row_count: int
    op_count: int
    import_time: datetime.datetime
@dataclass(frozen=True)
class StoredDevice:
    fingerprint: str
    measurement_count: int
    record_count: int
@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]
    shared: BufferSlice | None
@dataclass(frozen=True)
class TensorInfo:
    name: str
    dtype: str
    shape: tuple[int, ...]
@dataclass(frozen=True)
class Training:
    optimizer: str
    learning_rate: float | None
    lora_rank: int
    lora_targets: tuple[str, ...]
    frozen_layers: int
@dataclass(frozen=True)
class TrainingCost:
    forward_us: Interval | None
    backward_us: Interval | None
    update_us: Interval | None
    memory: TrainingMemory
@dataclass(frozen=True)
class TrainingCount:
    forward: GroupCount | None
    backward: GroupCount | None
    update: GroupCount | None
    memory: TrainingMemory
@dataclass(frozen=True)
class TrainingMemory:
    parameter_bytes: int
    gradient_bytes: int
    optimizer_state_bytes: int
    saved_activation_bytes: int
@dataclass(frozen=True)
class Trend:
    name: str
    change_points: tuple[ChangePoint, ...]
    times_us: tuple[float, ...]
    missing_runs: tuple[int, ...]
@dataclass(frozen=True)
class UnregisterProgramResponse:
    ...
@dataclass(frozen=True)
class UploadProgramResponse:
    program_id: str
    weight_files: tuple[str, ...]
    shape_constants: tuple[WeightPiece, ...]
    inputs: tuple[ProgramInput, ...]
    outputs: tuple[str, ...]
@dataclass(frozen=True)
class UploadWeightsResponse:
    weights_id: str
@dataclass(frozen=True)
class Weight:
    name: str
    dtype: str
    shape: tuple[int, ...]
    values: tuple[float, ...]
@dataclass(frozen=True)
class WeightPiece:
    file: str
    offset: int
    length: int
@dataclass(frozen=True)
class Workload:
    program_id: str
    weights: dict[str, str]
    dims: dict[str, int]
    shapes: dict[str, Shape]
    inputs: tuple[Tensor, ...]
    device: str
    threads: int
    engine: str
    dtype: str
    weight_pieces: tuple[WeightPiece, ...]
    training: Training | None
    cold: bool
    program_name: str
    engine_version: str
    layout: str
    weight_format: str
    kv_format: str
