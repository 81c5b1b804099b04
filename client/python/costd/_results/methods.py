"""The methods that some results have beside their fields."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from costd._reports import layouts
from costd._reports.frames import to_frame
from costd._rpc.status import in_python_terms
from costd.errors import InvalidArgumentError

if TYPE_CHECKING:
    import pandas

    from costd import results


def _kernels_frame(self: results.CostReport) -> pandas.DataFrame:
    """A row for each kernel, in the order that they run."""
    return to_frame(self.ops)


def _nodes_frame(self: results.Inspection) -> pandas.DataFrame:
    """A row for each node, in the order written."""
    return to_frame(self.ops)


def _errors_frame(self: results.Conversion) -> pandas.DataFrame:
    """A row for each output's error."""
    return to_frame(self.errors)


def _settings_for(self: results.PlanRanking, framework: str) -> results.PlanSettings:
    """The first plan as "megatron", "deepspeed", "torchtitan" or "paddle" takes it."""
    settings = {each.format: each for each in self.settings}[framework]
    if settings.refusal:
        raise InvalidArgumentError(in_python_terms(settings.refusal))
    return settings


# By result and method name. A result that has a `_page` is a Report.
METHODS: dict[str, dict[str, Callable[..., object]]] = {
    "Conversion": {"_page": layouts.conversion_page, "to_pandas": _errors_frame},
    "CostReport": {"_page": layouts.report_page, "to_pandas": _kernels_frame},
    "Inspection": {"_page": layouts.inspection_page, "to_pandas": _nodes_frame},
    "PlanRanking": {"_page": layouts.plans_page, "settings_for": _settings_for},
}
