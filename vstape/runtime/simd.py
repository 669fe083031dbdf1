"""A vector of eight floats for kernels. Numba vectorises only long loops, and a block's rows are short.

Indexes count from the start of a contiguous float32 array of any shape, and nothing checks them.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 8
FLAGS = ("contract", "arcp", "nsz")
_INDEX = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, lanes: int = LANES) -> None:
        super().__init__(f"Vector({lanes})")
        self.lanes = lanes

    @property
    def floats(self) -> ir.VectorType:
        return ir.VectorType(ir.FloatType(), self.lanes)


def intrinsic(function: Callable) -> Callable[..., Any]:
    """Callers leave out the first argument, which numba's own types do not tell."""
    return extending.intrinsic(function)


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.floats)


def _shuffled(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes))


def _widened(context: Any, builder: Any, value: Any, kind: Any, wanted: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    first = builder.insert_element(wanted.floats(None), context.cast(builder, value, kind, types.float32), _INDEX(0))
    return _shuffled(builder, first, [0] * wanted.lanes)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, held: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), held.as_pointer())


def _is_plain(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


def _emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    held = context.get_value_type(signature.return_type)
    return builder.load(_address(context, builder, signature, arguments, held), align=4, typ=held)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    return (Vector()(array, types.intp), _emit_load) if _is_plain(array) else None


@intrinsic
def load_like(_: Any, array: Any, index: Any, like: Any) -> Any:
    """As many floats as `like` has: a vector of either size, or one float32."""
    return (like(array, types.intp, like), _emit_load) if _is_plain(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, vector.floats), align=4)

    return (types.void(array, types.intp, vector), emit) if _is_plain(array) else None


def _zeros_of(lanes: int) -> Callable[..., Any]:
    return intrinsic(lambda _: (Vector(lanes)(), lambda *_: Vector(lanes).floats(None)))


zeros, double_zeros = _zeros_of(LANES), _zeros_of(2 * LANES)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [sums] = arguments
        for step in (4, 2, 1):
            sums = builder.fadd(sums, _shuffled(builder, sums, [lane ^ step for lane in range(LANES)]))
        return builder.extract_element(sums, _INDEX(0))

    return types.float32(Vector()), emit


@intrinsic
def magnitude(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, name = ir.FunctionType(vector.floats, [vector.floats]), f"llvm.fabs.v{vector.lanes}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return vector(vector), emit


@intrinsic
def at_least(_: Any, vector: Any, least: Any) -> Any:
    """NaNs stay, so that an overflow is noticed."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floor = _widened(context, builder, arguments[1], least, vector)
        return builder.select(builder.fcmp_ordered("<", arguments[0], floor), floor, arguments[0])

    return vector(vector, least), emit


def _define(instruction: str, *operators: Callable) -> None:
    """Make operators work between vectors, and between a vector and a number."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        kind = left if isinstance(left, Vector) else right

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operands = (_widened(context, builder, *pair, kind) for pair in zip(arguments, (left, right), strict=True))
            return getattr(builder, instruction)(*operands, flags=FLAGS)

        return kind(left, right), emit

    def choose(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202  (Numba compares the signatures.)
        return (lambda left, right: apply(left, right)) if Vector in (type(left), type(right)) else None

    for each in operators:
        overload(each)(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv, operator.itruediv)
