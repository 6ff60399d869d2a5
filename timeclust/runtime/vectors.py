"""Vectors of unsigned words, which a kernel can keep in registers and combine with `&`, `|`, `^`, `~` and `+`.

Each word is a lane, and sums wrap within it. tests/uncompiled.py has a plain twin of each function, on NumPy's arrays.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

from timeclust.runtime.simd import VECTOR, check_bounds

# A vector fills four of the widest registers, so that the processor has other work while it waits for a result.
BYTES = 4 * VECTOR


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start at a cache line, so that no read of a register's width straddles two."""
    size = int(np.prod(shape))
    padded = np.zeros(size + VECTOR, dtype)
    start = -padded.ctypes.data % VECTOR // padded.itemsize
    return padded[start : start + size].reshape(shape)


class _Vector(types.Type):
    def __init__(self, word: Any) -> None:
        super().__init__(f"vector({word})")
        self.word = word
        self.in_llvm = ir.VectorType(ir.IntType(word.bitwidth), 8 * BYTES // word.bitwidth)


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.in_llvm)


def _define(operation: Any, instruction: str, n_operands: int = 2) -> None:
    """Let one of Python's operators take vectors of one type."""

    def result(one: Any, other: Any = None) -> Any:
        return one if isinstance(one, _Vector) and other in (one, None) else None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)

    type_callable(operation)(lambda context: result)
    lower_builtin(operation, *[_Vector] * n_operands)(emit)


_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.add, "add")
_define(operator.invert, "not_", n_operands=1)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """A pointer to the vector that is row `args[1]` of the array `args[0]`."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    kind = _Vector(signature.args[0].dtype).in_llvm
    position = builder.mul(args[1], args[1].type(kind.count))
    check_bounds(context, builder, array, position, kind.count)
    return builder.bitcast(builder.gep(array.data, [position]), kind.as_pointer())


def _call(builder: Any, name: str, *args: Any) -> Any:
    """Call one of LLVM's own functions, which takes and gives vectors of one type."""
    kind = args[0].type
    declared = ir.FunctionType(kind, [kind] * len(args))
    function = cgutils.get_or_insert_function(builder.module, declared, f"llvm.{name}.v{kind.count}{kind.element}")
    return builder.call(function, args)


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """A row of a contiguous array whose rows are BYTES long."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=1)

    return _Vector(array.dtype)(array, types.int64), emit


@intrinsic
def store(typing: Any, array: Any, row: Any, vector: Any) -> Any:
    """Write a row of such an array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=1)
        return context.get_dummy_value()

    return types.none(array, types.int64, _Vector(array.dtype)), emit


@intrinsic
def zeros_like(typing: Any, vector: Any) -> Any:
    """A vector of the same type, with no bit set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return vector.in_llvm(None)

    return vector(vector), emit


@intrinsic
def shifted(typing: Any, vector: Any, lower: Any) -> Any:
    """Each word shifted up by one bit, with the top bit of the word in `lower` shifted in."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "fshl", *args, vector.in_llvm([1] * vector.in_llvm.count))

    return vector(vector, vector), emit


@intrinsic
def count_bits(typing: Any, vector: Any) -> Any:
    """The number of set bits in each word."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "ctpop", *args)

    return vector(vector), emit
