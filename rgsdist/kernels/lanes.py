"""Short vectors for compiled loops.

These are LLVM's portable vectors: the length is logical, and the compiler maps it on to whatever
registers the CPU has. They give what auto-vectorising cannot: comparisons packed into bits, and
floating-point sums whose order, and so whose bits, are the same on every machine.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_WORD = ir.IntType(64)


class Lanes(types.Type):
    """The numba type of `count` values of `dtype`."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _operation(define: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(define)


def _call(builder: Any, name: str, *values: Any) -> Any:
    """Call an LLVM integer intrinsic that returns the type of its first argument."""
    kind = values[0].type
    suffix = f"v{kind.count}{kind.element}" if isinstance(kind, ir.VectorType) else str(kind)
    signature = ir.FunctionType(kind, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _address(context: Any, builder: Any, array: Any, values: Any, lanes: Lanes) -> Any:
    data = context.make_array(array)(context, builder, values[0]).data
    pointer = context.get_value_type(lanes).as_pointer()
    return builder.bitcast(builder.gep(data, [values[1]]), pointer)


@_operation
def load(_: Any, array: Any, start: Any, count: Any) -> Any:
    """`array.flat[start : start + count]` of a contiguous array, with no bounds check."""
    lanes = Lanes(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, lanes), align=1)

    return lanes(array, types.intp, count), generate


@_operation
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values, lanes), align=1)

    return types.void(array, types.intp, lanes), generate


@_operation
def repeat(_: Any, value: Any, count: Any) -> Any:
    """`count` copies of `value`."""
    lanes = Lanes(value, count.literal_value)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        empty = ir.Constant(context.get_value_type(lanes), None)
        first = builder.insert_element(empty, values[0], _WORD(0))
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), lanes.count), None)
        return builder.shuffle_vector(first, empty, zeros)

    return lanes(value, count), generate


@_operation
def pick(_: Any, lanes: Any, index: Any) -> Any:
    """`lanes[index]`."""
    return lanes.dtype(lanes, types.intp), lambda _, builder, __, v: builder.extract_element(*v)


def _elementwise(build: Callable[[Any, Any, Any], Any]) -> Any:
    def define(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda _, builder, __, values: build(builder, *values)

    return _operation(define)


add = _elementwise(ir.IRBuilder.fadd)
subtract = _elementwise(ir.IRBuilder.fsub)
multiply = _elementwise(ir.IRBuilder.fmul)
either = _elementwise(ir.IRBuilder.or_)
both = _elementwise(ir.IRBuilder.and_)
# max(left - right, 0) for unsigned integers
excess = _elementwise(lambda builder, left, right: _call(builder, "usub.sat", left, right))


@_operation
def at_least(_: Any, left: Any, right: Any) -> Any:
    """An integer whose bit i says `left[i] >= right[i]`, for floats or unsigned integers."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        floats = isinstance(left.dtype, types.Float)
        flags = (builder.fcmp_ordered if floats else builder.icmp_unsigned)(">=", *values)
        return builder.zext(builder.bitcast(flags, ir.IntType(left.count)), _WORD)

    return types.int64(left, left), generate


@_operation
def zero_bits(_: Any, lanes: Any) -> Any:
    """64-bit words whose bit i says `lanes[i] == 0`."""
    words = Lanes(types.int64, lanes.count // 64)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        flags = builder.icmp_unsigned("==", values[0], ir.Constant(values[0].type, None))
        return builder.bitcast(flags, context.get_value_type(words))

    return words(lanes), generate


@_operation
def count_bits(_: Any, word: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.int64), lambda _, builder, __, v: _call(builder, "ctpop", *v)


@_operation
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word that is not zero."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return _call(builder, "cttz", values[0], cgutils.true_bit)

    return types.int64(types.int64), generate


@_operation
def choose(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A conditional integer that the compiler must not turn into a branch."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        chosen = builder.select(*values)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), generate


@_operation
def prefetch(_: Any, array: Any, start: Any) -> Any:
    """Ask for `array.flat[start]` to be brought into the cache. Any index is harmless."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, array, values, Lanes(array.dtype, 1))
        # For reading, to be kept close, of data.
        arguments = [builder.bitcast(address, cgutils.voidptr_t), *map(ir.IntType(32), (0, 3, 1))]
        signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        name = "llvm.prefetch.p0"
        builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)

    return types.void(array, types.intp), generate


@_operation
def tile(_: Any, lanes: Any, times: Any) -> Any:
    """`lanes` several times in a row."""
    tiled = Lanes(lanes.dtype, lanes.count * times.literal_value)

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        picks = [*range(lanes.count)] * times.literal_value
        order = ir.Constant(ir.VectorType(ir.IntType(32), tiled.count), picks)
        return builder.shuffle_vector(values[0], values[0], order)

    return tiled(lanes, times), generate
