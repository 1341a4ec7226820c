"""Operators and functions on columns, with ROOT's meaning: arithmetic is in double precision."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

Operation = Callable[..., np.ndarray]


def truth(values: np.ndarray) -> np.ndarray:
    """True where a value is neither zero nor NaN."""
    return values if values.dtype == bool else (values > 0) | (values < 0)


def _double(function: Callable[..., np.ndarray]) -> Operation:
    return lambda *operands: function(*(np.asarray(x, np.float64) for x in operands))


def _integral(*operands: np.ndarray) -> bool:
    return all(operand.dtype.kind != "f" for operand in operands)


def _arithmetic(function: np.ufunc) -> Operation:
    """Integers stay exact in 64 bits, so that small ones never wrap."""
    return lambda *x: function(*x, dtype=np.int64 if _integral(*x) else float, casting="unsafe")


def _comparison(function: np.ufunc) -> Operation:
    return lambda a, b: function(a, b) if _integral(a, b) else _double(function)(a, b)


def _magnitude(values: np.ndarray) -> np.ndarray:
    return np.abs(values.astype(np.int64) if values.dtype.kind == "i" else values)


def _remainder(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _arithmetic(np.fmod)(a, b) if _integral(a, b) else np.fmod(np.trunc(a), np.trunc(b))


OPERATORS: dict[str, Operation] = {
    "+": _arithmetic(np.add),
    "-": _arithmetic(np.subtract),
    "*": _arithmetic(np.multiply),
    "/": _double(np.divide),
    "%": _remainder,
    "^": _double(np.power),
    "neg": _arithmetic(np.negative),
    "!": lambda values: values == 0,
    "&&": lambda *operands: reduce(np.logical_and, map(truth, operands)),
    "||": lambda *operands: reduce(np.logical_or, map(truth, operands)),
    "?:": lambda *operands: np.where(truth(operands[0]), operands[1], operands[2]),
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    ">": _comparison(np.greater),
    ">=": _comparison(np.greater_equal),
    "==": _comparison(np.equal),
    "!=": _comparison(np.not_equal),
}

# name: (number of arguments, operation)
FUNCTIONS: dict[str, tuple[int, Operation]] = {
    "abs": (1, _magnitude),
    "fabs": (1, _magnitude),
    "min": (2, _arithmetic(np.minimum)),
    "max": (2, _arithmetic(np.maximum)),
    "pow": (2, _double(np.power)),
    "atan2": (2, _double(np.arctan2)),
    "hypot": (2, _double(np.hypot)),
    "pi": (0, lambda: np.asarray(math.pi)),
    **{
        name: (1, _double(getattr(np, name)))
        for name in ("sqrt", "exp", "log", "log10", "sin", "cos", "tan", "tanh", "floor", "ceil")
    },
}
