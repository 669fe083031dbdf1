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
_FLOATS, _INDEX = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)


class Vector(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


def intrinsic(function: Callable) -> Callable[..., Any]:
    """Callers leave out the first argument, which numba's own types do not tell."""
    return extending.intrinsic(function)


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, _FLOATS)


def _shuffled(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, LANES), lanes))


def _widened(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, Vector):
        return value
    first = builder.insert_element(_FLOATS(None), context.cast(builder, value, kind, types.float32), _INDEX(0))
    return _shuffled(builder, first, [0] * LANES)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _FLOATS.as_pointer())


def _is_plain(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_FLOATS)

    return (Vector()(array, types.intp), emit) if _is_plain(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, types.intp, vector), emit) if _is_plain(array) else None


@intrinsic
def zeros(_: Any) -> Any:
    return Vector()(), lambda *_: _FLOATS(None)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [sums] = arguments
        for step in (4, 2, 1):
            sums = builder.fadd(sums, _shuffled(builder, sums, [lane ^ step for lane in range(LANES)]))
        return builder.extract_element(sums, _INDEX(0))

    return types.float32(vector), emit


@intrinsic
def magnitude(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.fabs.v{LANES}f32"), arguments)

    return vector(vector), emit


def _define(instruction: str, *operators: Callable) -> None:
    """Make operators work between vectors, and between a vector and a number."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operands = (_widened(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True))
            return getattr(builder, instruction)(*operands, flags=FLAGS)

        return Vector()(left, right), emit

    def choose(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202  (Numba compares the signatures.)
        return (lambda left, right: apply(left, right)) if Vector() in (left, right) else None

    for each in operators:
        overload(each)(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv, operator.itruediv)
