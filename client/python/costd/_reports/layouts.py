"""What each kind of result shows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, TypeVar

from costd._reports import units
from costd._reports.page import Page, Table
from costd._reports.repeats import gather

if TYPE_CHECKING:
    from costd import results

_Counted = TypeVar("_Counted", "results.OpCount", "results.GroupCount")

_PHASES = ("forward", "backward", "update")
_BOUNDS = {"lower": "at least ", "upper": "at most ", "neither": "roughly "}


def _tensors(tensors: Sequence[results.TensorInfo]) -> str:
    parts = [
        f"{each.name} {'x'.join(map(str, each.shape)) or ('scalar' if each.dtype else '?')}"
        for each in tensors
    ]
    if len(parts) > 4:
        return f"{', '.join(parts[:2])} and {len(parts) - 2} more"
    return ", ".join(parts) or "none"


def interval_text(time_us: results.Interval) -> str:
    low, high = units.time(time_us.low), units.time(time_us.high)
    return f"{units.time(time_us.value)} (90% interval {low} to {high})"


def _training_memory(memory: results.TrainingMemory) -> tuple[str, str]:
    return "training", (
        f"{units.size(memory.parameter_bytes)} of parameters, "
        f"{units.size(memory.gradient_bytes)} of gradients, "
        f"{units.size(memory.optimizer_state_bytes)} of optimizer state, "
        f"{units.size(memory.saved_activation_bytes)} of saved activations"
    )


def _times(ops: Sequence[results.OpCost], all_us: float) -> list[str]:
    # Ops' errors move together, so their bounds add too.
    value = _total_us(ops)
    spread = sum(op.time_us.high - op.time_us.low for op in ops) / 2
    relative = spread / (value or 1)
    half_width = ">999%" if relative > 9.99 else f"{relative:.0%}"
    return [units.time(value), half_width, units.share(value, all_us)]


def _type_of(op: results.OpCost) -> str:
    # A norm that was spelt out has the type of its slowest node, such as Pow.
    return op.signature.op if op.macs == 0 and len(op.nodes) > 1 else op.type


def _total_us(ops: Sequence[results.OpCost]) -> float:
    return sum(op.time_us.value for op in ops)


def _kernel_row(name: str, ops: Sequence[results.OpCost], all_us: float) -> list[str]:
    op = max(ops, key=lambda each: each.time_us.value)
    # An op's own name tells its phase, and its module's does not.
    if op.module and op.phase in ("backward", "update"):
        name += f" ({op.phase})"
    fused = [part.partition("(")[0] for part in op.signature.fused.split(";") if part]
    kind = "+".join([_type_of(op), *fused])
    share = sum(each.roofline_share * each.time_us.value for each in ops) / (_total_us(ops) or 1)
    roofline = f"{share:.0%} ({op.bottleneck})" if share else "-"
    return [name, kind, op.signature.outputs, str(len(ops)), *_times(ops, all_us), roofline]


def _cost_tables(ops: Sequence[results.OpCost], top: int) -> list[Table]:
    all_us = _total_us(ops)
    repeats = gather(ops, lambda op: op.module or op.name, lambda op: (op.phase, op.signature))
    slowest = sorted(repeats, key=lambda each: -_total_us(each[1]))[: top or None]
    rows = [_kernel_row(name, group, all_us) for name, group in slowest]
    shown = sum(len(group) for _, group in slowest)
    groups = defaultdict(list)
    for op in ops:
        groups[_type_of(op)].append(op)
    ranked = sorted(groups, key=lambda kind: -_total_us(groups[kind]))
    by_type = [[kind, str(len(groups[kind])), *_times(groups[kind], all_us)] for kind in ranked]
    columns = ["time", "+/-", "share"]
    return [
        Table(
            f"Slowest ops ({shown} of {len(ops)})",
            ["op", "type", "output", "count", *columns, "roofline"],
            rows,
            3,
        ),
        Table("By op type", ["type", "ops", *columns], by_type, 1),
    ]


def _memory_facts(report: results.CostReport) -> list[tuple[str, str]]:
    memory, details = report.memory, []
    if (parts := memory.parts) is not None:
        sizes = {
            "weights": parts.weight_bytes,
            "KV cache": parts.kv_cache_bytes,
            "gradients": parts.gradient_bytes,
            "optimizer state": parts.optimizer_bytes,
            "activations": parts.activation_bytes,
            "engine reserve": parts.reserve_bytes,
        }
    else:
        sizes = {"weights": memory.weight_bytes, "activations": memory.arena_bytes}
        details = [_training_memory(report.training.memory)] if report.training else []
    split = ", ".join(f"{name} {units.size(size)}" for name, size in sizes.items() if size)
    return [("memory", units.size(report.peak_bytes) + (f" ({split})" if split else "")), *details]


def report_page(report: results.CostReport, top: int) -> Page:
    samples = f", {report.samples} samples" if report.samples else ""
    facts = [("time", f"{interval_text(report.time_us)}; {report.source}{samples}")]
    facts += _memory_facts(report)
    if report.training is not None:
        times = {phase: getattr(report.training, f"{phase}_us") for phase in _PHASES}
        facts += [(phase, interval_text(time)) for phase, time in times.items() if time]
    work = f"{units.count(report.flops)} FLOPs"
    if report.flops and report.time_us.value:
        work += f" at {units.flop_rate(report.flops, report.time_us.value)}"
    work += f", {units.count(report.macs)} MACs, {units.parameters(report.param_count)} parameters"
    engine = f"{report.engine} {report.engine_version}".strip()
    stack = [report.device, f"engine {engine}", report.dtype]
    facts += [("work", work), ("device", "; ".join(filter(None, stack)))]
    if report.observation_count:
        facts.append(("observations", f"learned from {report.observation_count}"))
    if report.id:
        facts.append(("stored", f"as measurement {report.id}"))
    if report.import_id:
        facts.append(
            ("stored", f"the observed time; remove_import({report.import_id}) undoes that")
        )
    tables = _cost_tables(report.ops, top) if report.ops else []
    return Page(f"{report.name}: {_tensors(report.inputs)}", facts, tables, report.notices)


def _counts(equal: Sequence[results.OpCount | results.GroupCount], all_flops: int) -> list[str]:
    """The sums over ops or modules whose counts are equal."""
    first = equal[0]
    macs, flops, moved = (
        None if count is None else count * len(equal)
        for count in (first.macs, first.flops, first.bytes)
    )
    return [
        "unpriced" if macs is None else units.count(macs),
        units.count(flops),
        units.share(flops, all_flops),
        units.size(moved),
        units.parameters(sum(each.param_count for each in equal)),
    ]


def _largest(
    items: Sequence[_Counted], top: int, kind_of: Callable[[_Counted], Hashable]
) -> list[tuple[str, list[_Counted]]]:
    repeats = gather(
        items,
        lambda each: each.name,
        lambda each: (kind_of(each), each.macs, each.flops, each.bytes),
    )
    repeats.sort(key=lambda repeat: -sum(each.flops or 0 for each in repeat[1]))
    return repeats[: top or None]


def _count_tables(counts: results.Inspection, top: int) -> list[Table]:
    columns = ["MACs", "FLOPs", "share", "moved", "params"]
    ops = _largest(counts.ops, top, lambda op: (op.type, op.phase, op.output))
    rows = [
        [
            name,
            equal[0].type,
            equal[0].output or "?",
            str(len(equal)),
            *_counts(equal, counts.flops),
        ]
        for name, equal in ops
    ]
    title = f"Top ops by FLOPs ({sum(len(equal) for _, equal in ops)} of {counts.op_count})"
    tables = [Table(title, ["op", "type", "output", "count", *columns], rows, 3)]
    rows = [
        [each.name, str(each.op_count), *_counts([each], counts.flops)] for each in counts.by_type
    ]
    if rows:
        tables.append(Table("By op type", ["type", "ops", *columns], rows, 1))
    modules = _largest(counts.by_scope, top, lambda module: module.op_count)
    rows = [
        [name or "(top level)", str(len(equal)), *_counts(equal, counts.flops)]
        for name, equal in modules
    ]
    if any(name for name, _ in modules):
        shown = sum(len(equal) for _, equal in modules)
        title = f"Top modules by FLOPs ({shown} of {len(counts.by_scope)})"
        tables.append(Table(title, ["module", "count", *columns], rows, 1))
    return tables


def inspection_page(counts: results.Inspection, top: int) -> Page:
    about = _BOUNDS.get(counts.bound, "")
    work = f"{about}{units.count(counts.flops)} FLOPs, {units.count(counts.macs)} MACs"
    unpriced = f", of which {len(counts.unpriced)} are unpriced" if counts.unpriced else ""
    facts = [("work", f"{work}, in {counts.op_count} ops{unpriced}")]
    if counts.training is not None:
        phases = {phase: getattr(counts.training, phase) for phase in _PHASES}
        facts += [
            (name, f"{units.count(each.flops)} FLOPs") for name, each in phases.items() if each
        ]
        facts.append(_training_memory(counts.training.memory))
    weights = units.size(counts.weight_bytes)
    facts += [
        ("moved", about + units.size(counts.bytes)),
        ("parameters", f"{units.parameters(counts.param_count)}, and {weights} of weights"),
        ("activations", f"{about}{units.size(counts.peak_activation_bytes)} at their peak"),
    ]
    title = f"{_tensors(counts.inputs)} -> {_tensors(counts.outputs)}"
    return Page(title, facts, _count_tables(counts, top), counts.notices)


def conversion_page(result: results.Conversion, _top: int) -> Page:
    before, after = units.size(result.weight_bytes_before), units.size(result.weight_bytes_after)
    kept = f"{len(result.kept_nodes)} kept in f32"
    facts = [
        ("nodes", f"{result.lowered_nodes} lowered, {kept}, {result.casts} casts"),
        ("weights", f"{before} before, {after} after"),
    ]
    if (overflow := result.first_overflow) is not None:
        facts.append(
            ("overflow", f"{overflow.node} ({overflow.type}) reaches {overflow.magnitude:.3g}")
        )
    if result.time_before_us and result.time_after_us and (gain := result.speedup):
        spread = f"90% interval {gain.low:.2f} to {gain.high:.2f}"
        facts += [
            ("before", interval_text(result.time_before_us)),
            ("after", interval_text(result.time_after_us)),
            ("speed-up", f"{gain.value:.2f} ({spread}); {result.source} on {result.device}"),
        ]
    rows = [
        [each.name, f"{each.max_absolute:.2g}", f"{each.relative:.2g}"] for each in result.errors
    ]
    errors = Table("Error against f32", ["output", "largest", "relative"], rows, 1)
    return Page(f"Converted to {result.dtype}", facts, [errors] if rows else [], result.notices)


def plans_page(ranking: results.PlanRanking, top: int) -> Page:
    rows = []
    shown = ranking.plans[: top or None]
    degrees = ["dp", "tp", "pp"]
    degrees += [key for key in ("cp", "ep", "expert_tp") if any(getattr(p, key) > 1 for p in shown)]
    for number, plan in enumerate(shown, 1):
        sizes = (
            *(getattr(plan, key) for key in degrees),
            plan.micro_batch,
            plan.interleave,
            plan.zero,
        )
        parts = (plan.compute_us, plan.communication_us, plan.bubble_us)
        mark = "!" if not plan.fits else "~" if plan.too_close_to_call else ""
        rows.append(
            [
                *(f"{number}{mark}", plan.recompute, *map(str, sizes)),
                *(str(int(plan.sequence_parallel)), units.time(plan.time_us.value)),
                *(f"{plan.mfu:.0%}", units.size(plan.peak_bytes)),
                *(units.share(part, plan.time_us.value) for part in parts),
            ]
        )
    columns = ["#", "recompute", *degrees, "micro", "interleave", "zero", "sp", "step"]
    columns += ["MFU", "memory", "compute", "comm", "bubble"]
    first, cluster = ranking.plans[0], ranking.cluster
    facts = [
        ("first plan", f"{interval_text(first.time_us)}; {first.source}"),
        ("plans", f"{ranking.fitting} of {ranking.searched} fit"),
    ]
    if not first.fits:
        facts.append(("too large", first.why_not))
    title = f"{cluster.nodes} x {cluster.devices_per_node} {cluster.device}"
    table = Table("Plans (~ is too close to call, ! does not fit)", columns, rows, 2)
    return Page(f"{title}, {ranking.engine}, {ranking.dtype}", facts, [table], ranking.notices)
