"""The few machine operations that Numba has no spelling for, as LLVM intrinsics.

Those that read bytes read a whole word or vector, so a buffer needs PADDING spare bytes after its text.
Under NUMBA_BOUNDSCHECK they check the whole of what they touch.
tests/uncompiled.py has a plain twin of each.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

VECTOR = 64  # The bytes that are read at once.
PADDING = 2 * VECTOR
LANES = 8  # The doubles that are read at once.
DEPTH = 4  # The lines of an alignment table that `align` fills at once.
_BYTES = ir.VectorType(ir.IntType(8), VECTOR)
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
HASH_KEYS = np.array([pow(0x9E3779B1, power, 1 << 32) for power in range(1, VECTOR // 4 + 1)], np.uint32)


def check_bounds(context: Any, builder: Any, array: Any, position: Any, size: int) -> None:
    if config.BOUNDSCHECK:
        for index in (position, builder.add(position, position.type(size - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)


def _repeated(builder: Any, value: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.count)(None))


def _address(context: Any, builder: Any, signature: Any, args: Any, at: int, kind: Any, size: int) -> Any:
    """A pointer to `size` bytes of the array `args[at]`, from the position `args[at + 1]`."""
    array = context.make_array(signature.args[at])(context, builder, args[at])
    position = context.cast(builder, args[at + 1], signature.args[at + 1], types.int64)
    check_bounds(context, builder, array, position, size)
    return builder.bitcast(builder.gep(array.data, [position]), kind.as_pointer())


def _bit_mask(builder: Any, left: Any, right: Any) -> Any:
    return builder.bitcast(builder.icmp_unsigned("==", left, right), ir.IntType(VECTOR))


@intrinsic
def word_at(typing: Any, text: Any, position: Any) -> Any:
    """Eight bytes as one little-endian number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, 0, ir.IntType(64), 8), align=1)

    return types.uint64(text, position), emit


@intrinsic
def bytes_equal_to(typing: Any, text: Any, position: Any, byte: Any) -> Any:
    """One bit for each of the next VECTOR bytes, set where it equals `byte`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_address(context, builder, signature, args, 0, _BYTES, VECTOR), align=1)
        needle = context.cast(builder, args[2], signature.args[2], types.uint8)
        return _bit_mask(builder, vector, _repeated(builder, needle, _BYTES))

    return types.int64(text, position, byte), emit


@intrinsic
def bytes_alike(typing: Any, left: Any, left_at: Any, right: Any, right_at: Any) -> Any:
    """One bit for each of the next VECTOR bytes, set where the two texts agree."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = [_address(context, builder, signature, args, at, _BYTES, VECTOR) for at in (0, 2)]
        return _bit_mask(builder, *(builder.load(pointer, align=1) for pointer in pointers))

    return types.int64(left, left_at, right, right_at), emit


@intrinsic
def copy_vector(typing: Any, source: Any, source_at: Any, target: Any, target_at: Any) -> Any:
    """Copy VECTOR bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        read, write = (_address(context, builder, signature, args, at, _BYTES, VECTOR) for at in (0, 2))
        builder.store(builder.load(read, align=1), write, align=1)
        return context.get_dummy_value()

    return types.none(source, source_at, target, target_at), emit


@intrinsic
def hash_vector(typing: Any, text: Any, position: Any, length: Any) -> Any:
    """A hash of the next `length` bytes, VECTOR at most, with no branch on the length. This is UMAC's NH."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        vector = _address(context, builder, signature, args, 0, _BYTES, VECTOR)
        words = ir.VectorType(word, VECTOR // 8)
        halves = ir.VectorType(ir.IntType(32), VECTOR // 4)
        length = builder.select(builder.icmp_signed("<", args[2], word(VECTOR)), args[2], word(VECTOR))
        lengths = _repeated(builder, builder.trunc(length, _BYTES.element), _BYTES)
        within = builder.icmp_signed("<", _BYTES(list(range(VECTOR))), lengths)
        data = builder.bitcast(builder.select(within, builder.load(vector, align=1), _BYTES(None)), halves)
        keyed = builder.bitcast(builder.add(data, halves(HASH_KEYS.tolist())), words)
        low = builder.and_(keyed, words([0xFFFFFFFF] * words.count))
        high = builder.lshr(keyed, words([32] * words.count))
        kind = ir.FunctionType(word, [words])
        total = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.add.v{words.count}i64")
        return builder.call(total, [builder.mul(low, high)])

    return types.uint64(text, position, types.int64), emit


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Start bringing an element into the cache. The position may be out of range."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        number = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, number(0), number(3), number(1)])
        return context.get_dummy_value()

    return types.none(array, position), emit


def _lanes(context: Any, builder: Any, signature: Any, args: Any, at: int, position: Any, kind: Any = _DOUBLES) -> Any:
    """A pointer to a vector in the array `args[at]`."""
    array = context.make_array(signature.args[at])(context, builder, args[at])
    check_bounds(context, builder, array, position, kind.count)
    return builder.bitcast(builder.gep(array.data, [position]), kind.as_pointer())


@intrinsic
def align(typing: Any, above: Any, below: Any, gains: Any, rows: Any) -> Any:
    """From a line of alignment tables to the one DEPTH below it, with the lines between kept in registers.

    A cell is the greatest of the one above, the one to its left, and the one between those plus `gains[row]`, for the
    first DEPTH of `rows` in turn. Lines are place by lane, with VECTOR bytes of floats or unsigned integers to a place,
    and have zeros to their left.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def greater(one: Any, other: Any) -> Any:
            return builder.select(compare(">", one, other), one, other)

        def at_place(at: int, place: Any) -> Any:
            return _lanes(context, builder, signature, args, at, place, kind)

        kind = ir.VectorType(context.get_value_type(above.dtype), 8 * VECTOR // above.dtype.bitwidth)
        is_float = isinstance(above.dtype, types.Float)
        add = builder.fadd if is_float else builder.add
        compare = builder.fcmp_ordered if is_float else builder.icmp_unsigned
        line, chosen = (context.make_array(signature.args[at])(context, builder, args[at]) for at in (0, 3))
        number = line.nitems.type
        check_bounds(context, builder, chosen, number(0), DEPTH)
        cells = (builder.load(builder.gep(chosen.data, [number(depth)])) for depth in range(DEPTH))
        starts = [builder.mul(builder.sext(row, number), line.nitems) for row in cells]
        lefts = [cgutils.alloca_once_value(builder, kind(None)) for _ in range(DEPTH + 1)]
        with cgutils.for_range_slice(builder, number(0), line.nitems, number(kind.count)) as (place, _):
            before = [builder.load(left) for left in lefts]
            column = [builder.load(at_place(0, place), align=1)]
            for depth, start in enumerate(starts):
                gain = builder.load(at_place(2, builder.add(start, place)), align=1)
                column.append(greater(greater(add(before[depth], gain), column[depth]), before[depth + 1]))
            for cell, left in zip(column, lefts, strict=True):
                builder.store(cell, left)
            builder.store(column[-1], at_place(1, place), align=1)
        return context.get_dummy_value()

    return types.none(above, below, gains, rows), emit


@intrinsic
def lowest_bit(typing: Any, number: Any) -> Any:
    """The position of the lowest set bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return number(number), emit


@intrinsic
def bit_length(typing: Any, number: Any) -> Any:
    """The position after the highest set bit, or 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0].type(64), builder.ctlz(args[0], ir.IntType(1)(0)))

    return types.int64(types.int64), emit


@intrinsic
def add_scaled(typing: Any, target: Any, source: Any, column: Any, factor: Any) -> Any:
    """Add `factor` times `source` to `target`, in LANES places from `column`. Both are contiguous doubles."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        write, read = (_lanes(context, builder, signature, args, at, args[2]) for at in (0, 1))
        scaled = builder.fmul(_repeated(builder, args[3], _DOUBLES), builder.load(read, align=8))
        builder.store(builder.fadd(builder.load(write, align=8), scaled), write, align=8)
        return context.get_dummy_value()

    return types.none(target, source, types.int64, types.float64), emit


def _sparse_dot(width: int) -> Any:
    """An intrinsic that sets `width` places of `out`, from `column`, to those of `values @ table[features]`.

    The sums stay in registers, which Numba cannot arrange for an array. All the arrays are contiguous.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.VectorType(ir.DoubleType(), width)
        features, values, table = (
            context.make_array(signature.args[at])(context, builder, args[at]) for at in range(3)
        )
        n_columns = builder.extract_value(table.shape, 1)
        sums = cgutils.alloca_once_value(builder, kind([0.0] * width))
        with cgutils.for_range(builder, features.nitems) as loop:
            feature = builder.sext(builder.load(builder.gep(features.data, [loop.index])), n_columns.type)
            value = builder.fpext(builder.load(builder.gep(values.data, [loop.index])), kind.element)
            cell = builder.add(builder.mul(feature, n_columns), args[3])
            line = builder.load(_lanes(context, builder, signature, args, 2, cell, kind), align=8)
            builder.store(builder.fadd(builder.load(sums), builder.fmul(_repeated(builder, value, kind), line)), sums)
        builder.store(builder.load(sums), _lanes(context, builder, signature, args, 4, args[3], kind), align=8)
        return context.get_dummy_value()

    @intrinsic
    def sparse_dot(typing: Any, features: Any, values: Any, table: Any, column: Any, out: Any) -> Any:
        doubles = types.float64
        return types.none(types.int32[::1], types.float32[::1], doubles[:, ::1], types.int64, doubles[::1]), emit

    return sparse_dot


sparse_dot_8 = _sparse_dot(LANES)
sparse_dot_16 = _sparse_dot(2 * LANES)
sparse_dot_24 = _sparse_dot(3 * LANES)
