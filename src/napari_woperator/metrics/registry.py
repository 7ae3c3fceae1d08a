"""The list of metrics from which every table, CSV file and plot takes its columns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["count", "share", "length", "area"]


@dataclass(frozen=True)
class Metric:
    """A read-only attribute of `Scores`, with what a table needs to know about it."""

    formula: Callable[[Any], float]
    title: str
    better: Literal["higher", "lower"]
    kind: Kind

    @property
    def name(self) -> str:
        return self.formula.__name__

    @property
    def meaning(self) -> str:
        return self.formula.__doc__ or ""

    @property
    def sign(self) -> int:
        """The factor after which more is always better."""
        return 1 if self.better == "higher" else -1

    @property
    def arrow(self) -> str:
        """Points the way in which the metric gets better."""
        return "↑" if self.better == "higher" else "↓"

    def heading(self, unit: str) -> str:
        """Return the title, with the unit of length where one applies."""
        return self.title + {"length": f" ({unit})", "area": f" ({unit}²)"}.get(self.kind, "")

    def format(self, value: float) -> str:
        """Return a value as tables show it."""
        if not math.isfinite(value):
            return "∞" if math.isinf(value) else "–"
        return format(
            value, {"count": ",.0f", "share": ".3f"}.get(self.kind, ",.2f" if value >= 1 else ".3g")
        )

    def __get__(self, scores: object, owner: type | None = None) -> float:
        return self if scores is None else self.formula(scores)  # type: ignore[return-value]


METRICS: dict[str, Metric] = {}


def metric(
    title: str, better: Literal["higher", "lower"], kind: Kind = "share"
) -> Callable[[Callable[[Any], float]], Metric]:
    """Make a method of `Scores` an attribute and list it in `METRICS`. Its docstring is its tooltip."""

    def register(formula: Callable[[Any], float]) -> Metric:
        METRICS[formula.__name__] = Metric(formula, title, better, kind)
        return METRICS[formula.__name__]

    return register
