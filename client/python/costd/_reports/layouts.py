"""What each kind of result shows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from costd._reports import units
from costd._reports.page import Page, Table

if TYPE_CHECKING:
    from costd import results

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
    value = sum(op.time_us.value for op in ops)
    spread = sum(op.time_us.high - op.time_us.low for op in ops) / 2
    relative = spread / (value or 1)
    half_width = ">999%" if relative > 9.99 else f"{relative:.0%}"
    return [units.time(value), half_width, units.share(value, all_us)]


def _type_of(op: results.OpCost) -> str:
    # A norm that was spelt out has the type of its dearest node, such as Pow.
    return op.signature.op if op.macs == 0 and len(op.nodes) > 1 else op.type


def _cost_tables(ops: Sequence[results.OpCost], top: int) -> list[Table]:
    all_us = sum(op.time_us.value for op in ops)
    dearest = sorted(ops, key=lambda op: -op.time_us.value)[: top or None]
    rows = []
    for op in dearest:
        fused = [name.partition("(")[0] for name in op.signature.fused.split(";") if name]
        kind = "+".join([_type_of(op), *fused])
        roofline = f"{op.roofline_share:.0%} ({op.bottleneck})" if op.roofline_share else "-"
        rows.append([op.name, kind, op.signature.outputs, *_times([op], all_us), roofline])
    groups = defaultdict(list)
    for op in ops:
        groups[_type_of(op)].append(op)
    ranked = sorted(groups, key=lambda kind: -sum(op.time_us.value for op in groups[kind]))
    by_type = [[kind, str(len(groups[kind])), *_times(groups[kind], all_us)] for kind in ranked]
    columns = ["time", "+/-", "share"]
    return [
        Table(
            f"Dearest ops ({len(rows)} of {len(ops)})",
            ["op", "type", "output", *columns, "roofline"],
            rows,
            3,
        ),
        Table("By op type", ["type", "ops", *columns], by_type, 1),
    ]


def report_page(report: results.CostReport, top: int) -> Page:
    samples = f", {report.samples} samples" if report.samples else ""
    facts = [("time", f"{interval_text(report.time_us)}; {report.source}{samples}")]
    if report.training is not None:
        times = {phase: getattr(report.training, f"{phase}_us") for phase in _PHASES}
        facts += [(phase, interval_text(time)) for phase, time in times.items() if time]
    weights, arena = units.size(report.memory.weight_bytes), units.size(report.memory.arena_bytes)
    facts.append(
        ("memory", f"{units.size(report.peak_bytes)}: {weights} of weights, {arena} of activations")
    )
    if report.training is not None:
        facts.append(_training_memory(report.training.memory))
    work = f"{units.count(report.flops)} FLOPs, {units.count(report.macs)} MACs"
    facts += [
        ("work", f"{work}, {units.count(report.param_count)} parameters"),
        ("device", f"{report.device}; engine {report.engine} {report.engine_version}"),
    ]
    if report.id:
        facts.append(("stored", f"as measurement {report.id}"))
    tables = _cost_tables(report.ops, top) if report.ops else []
    return Page(f"{report.name}: {_tensors(report.inputs)}", facts, tables, report.notices)


def _counts(each: results.OpCount | results.GroupCount, all_flops: int) -> list[str]:
    return [
        "unpriced" if each.macs is None else units.count(each.macs),
        units.count(each.flops),
        units.share(each.flops, all_flops),
        units.size(each.bytes),
        units.count(each.param_count),
    ]


def _count_tables(counts: results.Inspection, top: int) -> list[Table]:
    columns = ["MACs", "FLOPs", "share", "moved", "params"]
    dearest = sorted(counts.ops, key=lambda op: -(op.flops or 0))[: top or None]
    rows = [[op.name, op.type, op.output or "?", *_counts(op, counts.flops)] for op in dearest]
    title = f"Dearest ops ({len(rows)} of {counts.op_count})"
    tables = [Table(title, ["op", "type", "output", *columns], rows, 3)]
    modules = sorted(counts.by_scope, key=lambda group: -(group.flops or 0))[: top or None]
    for title, kind, groups in (
        ("By op type", "type", counts.by_type),
        (f"Dearest modules ({len(modules)} of {len(counts.by_scope)})", "module", modules),
    ):
        rows = [
            [group.name or "(top level)", str(group.op_count), *_counts(group, counts.flops)]
            for group in groups
        ]
        if any(group.name for group in groups):
            tables.append(Table(title, [kind, "ops", *columns], rows, 1))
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
        ("parameters", f"{units.count(counts.param_count)}, and {weights} of weights"),
        ("activations", f"{about}{units.size(counts.peak_activation_bytes)} at their peak"),
    ]
    title = f"{_tensors(counts.inputs)} -> {_tensors(counts.outputs)}"
    return Page(title, facts, _count_tables(counts, top), counts.notices)


def conversion_page(result: results.Conversion) -> Page:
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
    for number, plan in enumerate(ranking.plans[: top or None], 1):
        sizes = (plan.dp, plan.tp, plan.pp, plan.micro_batch, plan.interleave, plan.zero)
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
    columns = ["#", "recompute", "dp", "tp", "pp", "micro", "interleave", "zero", "sp", "step"]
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
