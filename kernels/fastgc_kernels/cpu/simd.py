"""A vector type for Numba, which LLVM holds in registers.

A `Vector` may be wider than one register: LLVM splits it to suit the processor. Arithmetic works
between vectors and with scalars, and `a * b + c` becomes one fused instruction. Loads and stores
run along a row of a matrix, whose columns must be adjacent in memory. The number of lanes must be
a power of two, or LLVM carries the vector round a loop as scalars.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model
from torch import Tensor

from fastgc_kernels.cpu.jit import Constant

_FEATURES = numba.config.CPU_FEATURES
_FEATURES = (codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES).split(",")
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
INSTRUCTIONS = {64: "AVX-512", 32: "AVX", 16: "128-bit vectors"}[REGISTER_BYTES]

I32, I64 = ir.IntType(32), ir.IntType(64)

Lanes = Any
"""A `Vector` value inside a kernel."""


def register_lanes(like: Tensor, registers: int = 1) -> Constant:
    """How many of a tensor's values fill this many registers."""
    return Constant(registers * REGISTER_BYTES // like.dtype.itemsize)


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector_{dtype}_{count}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


class Emitter:
    """The context of one call of a primitive: its IR builder and the types of its arguments."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.values, self.result = signature.args, values, signature.return_type

    def integer(self, position: int) -> Any:
        return self.scalar(position, types.int64)

    def scalar(self, position: int, dtype: Any) -> Any:
        return self.context.cast(self.builder, self.values[position], self.types[position], dtype)

    def vector(self, position: int) -> Any:
        """An argument as a vector like the result, repeating it if it is a scalar."""
        if isinstance(self.types[position], Vector):
            return self.values[position]
        return self.repeat(self.scalar(position, self.result.dtype), self.result.count)

    def repeat(self, scalar: Any, count: int) -> Any:
        empty = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
        first = self.builder.insert_element(empty, scalar, I32(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(I32, count)(None))

    def call(self, name: str, returns: Any, *arguments: Any, **options: Any) -> Any:
        kind = ir.FunctionType(returns, [each.type for each in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, arguments, **options)

    def address(self, position: int, count: Any = None) -> Any:
        """The address of an array's element, whose indices are the arguments that follow it.

        Given the `count` of elements to be touched, this obeys Numba's bounds-check setting.
        """
        kind, builder = self.types[position], self.builder
        array = self.context.make_array(kind)(self.context, builder, self.values[position])
        indices = [self.integer(position + 1 + axis) for axis in range(kind.ndim)]
        shape = cgutils.unpack_tuple(builder, array.shape)
        if count is not None and self.context.enable_boundscheck:
            with builder.if_then(builder.icmp_signed(">", count, I64(0))):
                last = builder.add(indices[-1], builder.sub(count, I64(1)))
                for index, size in zip([*indices, last], [*shape, shape[-1]], strict=True):
                    cgutils.do_boundscheck(self.context, builder, index, size)
        strides = cgutils.unpack_tuple(builder, array.strides)
        return cgutils.get_item_pointer2(
            self.context, builder, array.data, shape, strides, kind.layout, indices
        )

    def lanes_at(self, position: int, width: int, count: Any) -> tuple[Any, Any]:
        """A pointer to `width` adjacent elements, and the number of them that are in use."""
        used = self.builder.select(
            self.builder.icmp_signed("<", count, I64(width)), count, I64(width)
        )
        element = self.context.get_value_type(self.types[position].dtype)
        pointer = ir.VectorType(element, width).as_pointer()
        return self.builder.bitcast(self.address(position, used), pointer), used

    def first_lanes(self, count: Any, width: int) -> Any:
        numbers = ir.VectorType(I32, width)(list(range(width)))
        limit = self.repeat(self.builder.trunc(count, I32), width)
        return self.builder.icmp_signed("<", numbers, limit)

    def convert(self, value: Any, source: Any, target: Any) -> Any:
        if source == target:
            return value
        kind = ir.VectorType(self.context.get_value_type(target), value.type.count)
        widening = target.bitwidth > source.bitwidth
        return (self.builder.fpext if widening else self.builder.fptrunc)(value, kind)


def suffix(kind: Any) -> str:
    """How LLVM's intrinsics name a vector type."""
    return f"v{kind.count}{kind.element.intrinsic_name}"


def emits(result: Any, *arguments: Any) -> Callable[[Callable[[Emitter], Any]], tuple[Any, Any]]:
    """Pair the signature of a primitive with the function that writes its IR."""

    def pair(write: Callable[[Emitter], Any]) -> tuple[Any, Any]:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = write(Emitter(context, builder, signature, values))
            return context.get_dummy_value() if result is types.void else value

        return result(*arguments), lower

    return pair


def primitive(function: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(function)


@primitive
def zeros(_: Any, like: Any, count: Any) -> Any:
    """`count` zeros, a compile-time number, of the type of the array `like`."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    vector = Vector(like.dtype, count.literal_value)
    return emits(vector, like, count)(lambda e: e.context.get_value_type(vector)(None))


@primitive
def halve(_: Any, vector: Any) -> Any:
    """Half as many zeros."""
    half = Vector(vector.dtype, vector.count // 2)
    return emits(half, vector)(lambda e: e.context.get_value_type(half)(None))


@primitive
def width(_: Any, vector: Any) -> Any:
    return emits(types.int64, vector)(lambda e: I64(vector.count))


@primitive
def vector_bytes(_: Any, vector: Any) -> Any:
    return emits(types.int64, vector)(lambda e: I64(vector.count * vector.dtype.bitwidth // 8))


@primitive
def item(_: Any, vector: Any, index: Any) -> Any:
    """`vector[index]` for an array of one dimension, without the test for a negative index."""
    return emits(vector.dtype, vector, index)(lambda e: e.builder.load(e.address(0, I64(1))))


@primitive
def entry(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column]`, without the tests for negative indices."""
    return emits(matrix.dtype, matrix, row, column)(lambda e: e.builder.load(e.address(0, I64(1))))


@primitive
def load(_: Any, like: Any, matrix: Any, row: Any, column: Any, count: Any) -> Any:
    """A vector of the type of `like`: up to `count` values from `matrix[row, column:]`, then 0."""

    @emits(like, like, matrix, row, column, count)
    def write(e: Emitter) -> Any:
        pointer, used = e.lanes_at(1, like.count, e.integer(4))
        kind = ir.VectorType(e.context.get_value_type(matrix.dtype), like.count)
        size = matrix.dtype.bitwidth // 8
        with e.builder.if_else(e.builder.icmp_signed("==", used, I64(like.count))) as (full, part):
            with full:
                whole, whole_block = e.builder.load(pointer, align=size), e.builder.block
            with part:
                name, mask = f"llvm.masked.load.{suffix(kind)}.p0", e.first_lanes(used, like.count)
                some = e.call(name, kind, pointer, I32(size), mask, kind(None))
                some_block = e.builder.block
        value = e.builder.phi(kind)
        value.add_incoming(whole, whole_block)
        value.add_incoming(some, some_block)
        return e.convert(value, matrix.dtype, like.dtype)

    return write


@primitive
def store(_: Any, vector: Any, matrix: Any, row: Any, column: Any, count: Any) -> Any:
    """Write up to `count` of the lanes to `matrix[row, column:]`."""

    @emits(types.void, vector, matrix, row, column, count)
    def write(e: Emitter) -> None:
        pointer, used = e.lanes_at(1, vector.count, e.integer(4))
        value = e.convert(e.values[0], vector.dtype, matrix.dtype)
        size, lanes = matrix.dtype.bitwidth // 8, vector.count
        with e.builder.if_else(e.builder.icmp_signed("==", used, I64(lanes))) as (full, part):
            with full:
                e.builder.store(value, pointer, align=size)
            with part:
                name = f"llvm.masked.store.{suffix(value.type)}.p0"
                e.call(name, ir.VoidType(), value, pointer, I32(size), e.first_lanes(used, lanes))

    return write


@primitive
def prefetch(_: Any, like: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Ask for the cache lines that a `load` would read. Any address is allowed."""

    @emits(types.void, like, matrix, row, column)
    def write(e: Emitter) -> None:
        start = e.builder.bitcast(e.address(1), ir.IntType(8).as_pointer())
        for offset in range(0, like.count * matrix.dtype.bitwidth // 8, 64):
            line = e.builder.gep(start, [I64(offset)])
            e.call("llvm.prefetch.p0", ir.VoidType(), line, I32(0), I32(3), I32(1))

    return write


@primitive
def widen(_: Any, vector: Any) -> Any:
    """The same lanes in float64."""
    wide = Vector(types.float64, vector.count)
    return emits(wide, vector)(lambda e: e.convert(e.values[0], vector.dtype, types.float64))


@primitive
def keep(_: Any, vector: Any, count: Any) -> Any:
    """The first `count` lanes, then zeros."""

    @emits(vector, vector, count)
    def write(e: Emitter) -> Any:
        few = e.builder.icmp_signed("<", e.integer(1), I64(vector.count))
        mask = e.first_lanes(e.builder.select(few, e.integer(1), I64(vector.count)), vector.count)
        return e.builder.select(mask, e.values[0], e.values[0].type(None))

    return write


@primitive
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    @emits(vector.dtype, vector)
    def write(e: Emitter) -> Any:
        kind = e.values[0].type
        name = f"llvm.vector.reduce.fadd.{suffix(kind)}"
        return e.call(name, kind.element, kind.element(-0.0), e.values[0], fastmath=("reassoc",))

    return write


@primitive
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where the vector `a` is less than `b`, and `otherwise` in the rest."""

    @emits(a, a, b, then, otherwise)
    def write(e: Emitter) -> Any:
        less = e.builder.fcmp_ordered("<", e.vector(0), e.vector(1))
        return e.builder.select(less, e.vector(2), e.vector(3))

    return write


def _define_arithmetic(function: Any, instruction: str) -> None:
    @infer_global(function)
    class _Typing(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, _: Any) -> Any:
            vectors = {each for each in arguments if isinstance(each, Vector)}
            return vectors.pop()(*arguments) if len(vectors) == 1 else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        e = Emitter(context, builder, signature, values)
        return getattr(builder, instruction)(e.vector(0), e.vector(1), flags=("contract",))

    for pair in [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]:
        lower_builtin(function, *pair)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _instruction)
    _define_arithmetic(getattr(operator, f"i{_name}"), _instruction)
