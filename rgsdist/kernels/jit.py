"""How loops are compiled and cached.

numba's disk cache numbers its entries without a lock, so two first-time compilers on a shared
disk can swap their machine code. Here a cache folder only ever holds one entry: there is one for
each CPU model, source text, function and signature.
"""

import contextlib
import functools
import hashlib
import inspect
import logging
import math
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast-math: NaN must fail cuts, and sums must have the same bits on every CPU.
_njit: Any = functools.partial(numba.njit, nogil=True, error_model="numpy")
_lock = threading.Lock()
_LAYOUT_FLAGS = 0x503  # contiguous (either way), aligned and writeable


def helper(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    jit = _njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, _nrt=False)
    return cast(Function, jit(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep the code on disk."""
    compiled: dict[tuple[Any, ...], Callable[..., Any]] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        kinds = _kind(arguments)
        if kinds not in compiled:
            with _lock:
                compiled[kinds] = _load(function, tuple(map(numba.typeof, arguments)))
        return compiled[kinds](*arguments)

    return cast(Function, call)


def plain(values: np.ndarray, dtype: Any = None) -> np.ndarray:
    """The array as numba types the usual one. Any other layout would be compiled for anew."""
    return np.require(values, dtype, ["C", "A", "W"])


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line. A vector that straddles two is loaded twice."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def _kind(argument: Any) -> Any:
    """Tells apart what numba would, many times faster."""
    if isinstance(argument, np.ndarray):
        return argument.dtype, argument.ndim, argument.flags.num & _LAYOUT_FLAGS
    return tuple(map(_kind, argument)) if isinstance(argument, tuple) else type(argument)


@functools.cache
def _load(function: Callable[..., Any], signature: tuple[Any, ...]) -> Callable[..., Any]:
    identity = repr((_machine(), _source(function.__module__), signature))
    digest = hashlib.sha256(identity.encode()).hexdigest()[:20]
    folder = _cache_home() / f"{function.__name__}-{digest}"
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.glob("*/*.nbi")):
        _announce()
    config: Any = numba.config
    previous, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        cache = os.access(folder, os.W_OK)
        dispatcher = _njit(cache=cache, no_cfunc_wrapper=True)(function)
    finally:
        config.CACHE_DIR = previous
    dispatcher.compile(signature)
    return dispatcher


@functools.cache
def _announce() -> None:
    logging.getLogger("rgsdist").info(
        "Compiling loops for this CPU. That takes some seconds, once: later runs reuse them."
    )


def _cache_home() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(chosen or os.path.expanduser("~/.cache")) / "rgsdist"  # noqa: PTH111 (never raises)


@functools.cache
def _machine() -> tuple[str, ...]:
    config: Any = numba.config
    return (
        config.CPU_NAME or llvmlite.binding.get_host_cpu_name(),
        config.CPU_FEATURES or llvmlite.binding.get_host_cpu_features().flatten(),
        numba.__version__,
        sys.version,
    )


@functools.cache
def _source(module_name: str) -> str:
    """The text of a module and of the rgsdist modules that it uses, which numba inlines."""
    module = sys.modules[module_name]
    homes = {
        value.__name__ if inspect.ismodule(value) else str(getattr(value, "__module__", ""))
        for value in vars(module).values()
    }
    used = sorted(home for home in homes - {module_name} if home.startswith("rgsdist."))
    return Path(inspect.getfile(module)).read_text("utf-8") + "".join(map(_source, used))
