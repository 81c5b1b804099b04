"""Predictions beside the truth, and the table row that sums them up."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capped import COSTCTL, run_capped

TITLES = [
    *("test", "cases", "median error", "mean", "90th percentile", "within 10%"),
    *("interval held", "median half-width", "FLOPs over peak", "roofline"),
]


def costctl(store: Path, *args: object) -> Any:
    return run_capped([COSTCTL, "--db", store, "--json", *args])


@dataclass(frozen=True)
class Score:
    name: str
    measured: float
    predicted: float
    low: float
    high: float
    # The two baselines.
    over_peak: float
    roofline: float
    # Where `measured` is a median. The interval is for each of them.
    repeats: tuple[float, ...] = ()

    @property
    def half_width(self) -> float:
        return (self.high - self.low) / 2 / self.predicted

    def error_of(self, prediction: float) -> float:
        return abs(prediction / self.measured - 1)


def score(
    name: str, measured: float, reply: Any, flops_per_us: float, bytes_per_us: float
) -> Score:
    """`reply` is a report, or one op. The rates are the device's peaks."""
    ops, time = reply.get("ops", [reply]), reply["time_us"]
    roofline = sum(
        max(int(op["flops"]) / flops_per_us, int(op["bytes"]) / bytes_per_us) for op in ops
    )
    over_peak = int(reply["flops"]) / flops_per_us
    return Score(name, measured, time["value"], time["low"], time["high"], over_peak, roofline)


def figures(scores: list[Score]) -> list[float]:
    errors = sorted(each.error_of(each.predicted) for each in scores)
    return [
        statistics.median(errors),
        statistics.fmean(errors),
        errors[len(errors) * 9 // 10],
        statistics.fmean(error <= 0.1 for error in errors),
        statistics.fmean(
            e.low <= time <= e.high for e in scores for time in e.repeats or [e.measured]
        ),
        statistics.median(each.half_width for each in scores),
        statistics.median(each.error_of(each.over_peak) for each in scores),
        statistics.median(each.error_of(each.roofline) for each in scores),
    ]


def percent(share: float) -> str:
    return f"{share:.1%}" if share < 0.1995 else f"{share:.0%}"


def row(title: str, scores: list[Score]) -> list[str]:
    return [title, f"{len(scores):,}", *map(percent, figures(scores))]


def mean_row(title: str, parts: list[list[Score]]) -> list[str]:
    """Each figure is the mean of the parts' own."""
    means = map(statistics.fmean, zip(*map(figures, parts), strict=True))
    return [title, f"{sum(map(len, parts)):,}", *map(percent, means)]


def grouped(scores: Iterable[Score], key: Callable[[Score], str]) -> dict[str, list[Score]]:
    groups: dict[str, list[Score]] = {}
    for each in scores:
        groups.setdefault(key(each), []).append(each)
    return dict(sorted(groups.items()))
