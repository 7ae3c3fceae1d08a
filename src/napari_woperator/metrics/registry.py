"""The list of metrics from which every table, CSV file and plot takes its columns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

Kind = Literal["count", "share", "length", "area"]
Formula = TypeVar("Formula", bound=Callable[[Any], float])


@dataclass(frozen=True)
class Metric:
    """What a table needs to know about an attribute of `Scores`."""

    name: str
    meaning: str
    title: str
    better: Literal["higher", "lower"]
    kind: Kind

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
        if math.isnan(value):
            return "–"
        length = "#.3g" if 0 < value < 1 else ",.2f"
        return format(value, {"count": ",.0f", "share": ".3f"}.get(self.kind, length))


METRICS: dict[str, Metric] = {}


def metric(
    title: str, better: Literal["higher", "lower"], kind: Kind = "share"
) -> Callable[[Formula], Formula]:
    """List a property of `Scores` in `METRICS`. Its docstring says what it means."""

    def register(formula: Formula) -> Formula:
        METRICS[formula.__name__] = Metric(formula.__name__, formula.__doc__ or "", title, better, kind)
        return formula

    return register
