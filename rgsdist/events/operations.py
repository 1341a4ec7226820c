"""Operators and functions on columns, with ROOT's meaning: arithmetic is in double precision.

Constants are arrays of no dimension. Integers are exact: a result that may not fit 64 bits is
held in extended precision, which is used for nothing else.
"""

import math
import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from rgsdist.kernels import elementary, objects
from rgsdist.kernels.jit import plain
from rgsdist.kernels.ranks import widen

Operation = Callable[..., np.ndarray]


def truth(values: np.ndarray) -> np.ndarray:
    """True where a value is neither zero nor NaN."""
    if values.dtype.kind == "f":
        return np.abs(values) > 0
    return values if values.dtype == bool else values != 0


def _integral(*operands: np.ndarray) -> bool:
    return all(operand.dtype.kind != "f" or operand.itemsize > 8 for operand in operands)


def _reach(values: np.ndarray) -> float:
    """A bound on the magnitude of integers."""
    if values.itemsize < 8:
        return 256**values.itemsize
    low, high = np.fmin.reduce(values, None, initial=0), np.fmax.reduce(values, None, initial=0)
    return max(-float(low), float(high))


def _double(function: np.ufunc) -> Operation:
    return partial(function, dtype=np.float64, casting="unsafe")


def _arithmetic(function: np.ufunc, reach: Callable[..., float]) -> Operation:
    def operation(*operands: np.ndarray) -> np.ndarray:
        if not _integral(*operands):
            return _double(function)(*operands)
        fits = all(x.dtype.kind != "f" for x in operands) and reach(*map(_reach, operands)) < 2**62
        return function(*operands, dtype=np.int64 if fits else np.longdouble, casting="unsafe")

    return operation


def _multiply(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if a.dtype == bool or b.dtype == bool:  # exact in the other's type
        return a * b
    return _arithmetic(np.multiply, operator.mul)(a, b)


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Division by zero gives zero, as in ROOT."""
    quotient = _double(np.divide)(a, b)
    return np.where(zero, 0.0, quotient) if (zero := b == 0).any() else quotient


def _remainder(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of whole numbers, with the sign of `a`. NaN for `b` = 0, where ROOT crashes."""
    if "f" in (a.dtype.kind, b.dtype.kind) or not b.all():
        dtype = np.result_type(widen(a), widen(b), np.float64)
        return np.fmod(np.trunc(a.astype(dtype)), np.trunc(b.astype(dtype)))
    if a.dtype == np.uint64 and (b > 0).all():
        return a % b.astype(np.uint64)
    return _arithmetic(np.fmod, max)(a, b)


def _bits(function: np.ufunc) -> Operation:
    def operation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if function in (np.bitwise_and, np.bitwise_or):
            a, b = _narrowed(a, b), _narrowed(b, a)
            if a.dtype == b.dtype and a.dtype.kind != "f":
                return function(a, b)
        # 64 bits without a sign, as in ROOT.
        words = [
            np.where(x < 0, x.astype(np.int64).view(np.uint64), x.astype(np.uint64))
            if x.dtype.kind == "f"
            else x.astype(np.uint64)
            for x in (a, b)
        ]
        result = function(*words)
        missing = np.isnan(a) | np.isnan(b)
        return choose(missing, np.asarray(np.nan), result) if missing.any() else result

    return operation


def _narrowed(constant: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A constant in the type of a column, if that holds it exactly. Anything else as it is."""
    if constant.ndim or not other.ndim or other.dtype == bool:
        return constant
    narrow = constant.astype(other.dtype)
    same = narrow.item() == constant.item() or (other.dtype.kind == "f" and np.isnan(constant))
    return narrow if same else constant


def _common(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both in types that NumPy combines without rounding."""
    a, b = _narrowed(a, b), _narrowed(b, a)
    return (widen(a), widen(b)) if np.result_type(a, b).kind == "f" else (a, b)


def _comparison(function: np.ufunc, rounding: float | None) -> Operation:
    def operation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if a.dtype == np.float32 and not b.ndim and rounding:
            # A neighbouring float splits floats alike, and spares widening the column.
            near = b.astype(np.float32)
            beyond = near.item() < b.item() if rounding > 0 else near.item() > b.item()
            return function(a, np.nextafter(near, np.float32(rounding)) if beyond else near)
        return function(*_common(a, b))

    return operation


def choose(condition: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    flags, (a, b) = truth(condition), _common(a, b)
    if b.ndim and not a.ndim:
        flags, a, b = ~flags, b, a
    floats = a.dtype == b.dtype and a.dtype in (np.float32, np.float64)
    if floats and not b.ndim and flags.ndim == a.ndim == 1 and len(a):
        results = np.empty(len(a), a.dtype)
        objects.keep_where(plain(flags), plain(a), a.dtype.type(b), results)
        return results
    return np.where(flags, a, b)


def _magnitude(values: np.ndarray) -> np.ndarray:
    return _arithmetic(np.abs, abs)(values) if values.dtype.kind == "i" else np.abs(values)


def _library(name: str) -> Operation:
    def operation(*operands: np.ndarray) -> np.ndarray:
        columns = np.broadcast_arrays(*operands)
        results = np.empty(columns[0].shape)
        if results.size:
            doubles = [plain(column.view(), np.float64).reshape(-1) for column in columns]
            which = elementary.NAMES.index(name)
            elementary.apply(which, doubles[0], doubles[-1], results.reshape(-1))
        return results

    return operation


def _power(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    square = not exponent.ndim and exponent == 2
    return _double(np.square)(base) if square else _library("^")(base, exponent)


def _wrapped(angles: np.ndarray, low: float) -> np.ndarray:
    results = np.empty(angles.shape)
    if results.size:
        elementary.wrap_angles(plain(angles, np.float64).reshape(-1), low, results.reshape(-1))
    return results


def _whole(function: Callable[[np.ndarray], np.ndarray]) -> Operation:
    return lambda values: values if _integral(values) else function(values)


def _round(values: np.ndarray) -> np.ndarray:
    """Halves go away from zero."""
    whole = np.trunc(values)
    return whole + np.sign(values) * (np.abs(values - whole) >= 0.5)


_less = _comparison(np.less, math.inf)

# By operator, or by the name of the function.
OPERATIONS: dict[str, Operation] = {
    **{name: _library(name) for name in elementary.NAMES},
    "+": _arithmetic(np.add, operator.add),
    "-": _arithmetic(np.subtract, operator.add),
    "*": _multiply,
    "/": _divide,
    "%": _remainder,
    "^": _power,
    "neg": _arithmetic(np.negative, abs),
    "&": _bits(np.bitwise_and),
    "|": _bits(np.bitwise_or),
    "<<": _bits(np.left_shift),
    ">>": _bits(np.right_shift),
    "!": lambda values: ~values if values.dtype == bool else values == 0,
    "&&": lambda a, b: truth(a) & truth(b),
    "||": lambda a, b: truth(a) | truth(b),
    "?:": choose,
    "<": _less,
    "<=": _comparison(np.less_equal, -math.inf),
    ">": _comparison(np.greater, -math.inf),
    ">=": _comparison(np.greater_equal, math.inf),
    "==": _comparison(np.equal, None),
    "!=": _comparison(np.not_equal, None),
    "abs": _magnitude,
    "min": lambda a, b: choose(_less(b, a), b, a),
    "max": lambda a, b: choose(_less(a, b), b, a),
    "sqrt": _double(np.sqrt),
    "fmod": _double(np.fmod),
    "floor": _whole(np.floor),
    "ceil": _whole(np.ceil),
    "int": _whole(np.trunc),
    "round": _whole(_round),
    "sign": lambda values: np.where(values < 0, np.int8(-1), np.int8(1)),
    "TMath::Nint": _whole(np.rint),
    "TMath::Sign": _double(np.copysign),
    "TMath::IsNaN": np.isnan,
    "TMath::Finite": np.isfinite,
    "TMath::QuietNaN": lambda: np.asarray(math.nan),
    "TMath::Infinity": lambda: np.asarray(math.inf),
    "TVector2::Phi_mpi_pi": partial(_wrapped, low=-math.pi),
    "TVector2::Phi_0_2pi": partial(_wrapped, low=0.0),
}
