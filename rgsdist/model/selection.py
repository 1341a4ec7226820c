"""A region as text that passes exactly the events that were counted."""

import decimal
from collections.abc import Mapping

import numpy as np

from rgsdist.model.region import Bound, Region
from rgsdist.model.scan import Scan
from rgsdist.model.syntax import unparse


def selection_text(region: Region, scan: Scan, types: Mapping[str, str]) -> str:
    """ROOT syntax, without the preselection. `types` has the NumPy type of each variable."""

    def condition(bound: Bound) -> str:
        variable = unparse(scan.expand(bound.variable), inside=bound.comparison)
        return f"{variable} {bound.comparison} {threshold_text(bound, types[bound.variable])}"

    terms = []
    for clause in region.clauses:
        steps = list(dict.fromkeys(" && ".join(map(condition, step)) for step in sorted(clause)))
        if "" in steps:
            continue
        union = " || ".join(f"({step})" if "&&" in step else step for step in steps)
        terms.append(steps[0] if len(steps) == 1 else f"({union})")
    return " && ".join(terms) or "1"


def threshold_text(bound: Bound, dtype: str) -> str:
    """The shortest number that, as a double, splits values of `dtype` as the bound does."""
    value = bound.value
    if dtype == "float32" and bound.comparison != "==" and abs(value) < 1e38:
        value = _shortest_for_single(value, tie_is_below=bound.comparison in (">", "<="))
    whole = isinstance(value, int) or (value.is_integer() and abs(value) < 1e16)
    return (
        str(int(value)) if whole or (dtype.endswith("int64") and abs(value) > 1e15) else repr(value)
    )


def _shortest_for_single(value: float, *, tie_is_below: bool) -> float:
    def first_above(threshold: float) -> float:
        near = np.float32(threshold)
        below = float(near) <= threshold if tie_is_below else float(near) < threshold
        return float(np.nextafter(near, np.float32(np.inf)) if below else near)

    for digits in range(1, 18):
        for rounding in decimal.ROUND_HALF_EVEN, decimal.ROUND_CEILING, decimal.ROUND_FLOOR:
            short = float(decimal.Context(digits, rounding).create_decimal_from_float(value))
            if first_above(short) == first_above(value):
                return short
    return value
