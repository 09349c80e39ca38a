"""The functions on lanes. Only kernels can call them: each body writes the code of a call.

A position is never negative. A row is a contiguous array of float32 or int32. Where it is only
loaded, it may also be of uint16.
"""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from geolect.runtime.simd.codegen import BOOLS, FLOATS, INT32, INTS, Call, common, typed
from geolect.runtime.simd.codegen import LANES as LANES

Lanes = Any

_MASK = ir.IntType(LANES)
_OF_32_BITS, _INTEGERS = (types.float32, types.int32), (types.int32, types.uint16)


def _is_row(array: Any, dtypes: tuple[Any, ...] = _OF_32_BITS) -> bool:
    return bool(array.ndim == 1 and array.layout == "C" and array.dtype in dtypes)


@typed(lambda number: common(number))
def lanes(call: Call) -> Any:
    """`lanes(number)`: the number in every lane."""
    return call.lanes(0, call.result)


@typed(lambda row, at: common(row) if _is_row(row, _OF_32_BITS + _INTEGERS) else None)
def load(call: Call) -> Any:
    """`load(row, at)`: `row[at : at + LANES]`, with zeros beyond its end."""
    loaded = call.access(0, partial(call.builder.load, align=1), partial(call.load_part, 0))
    return loaded if call.result == FLOATS else call.builder.zext(loaded, INTS.vector)


@typed(lambda row, at: BOOLS)
def within(call: Call) -> Any:
    """`within(row, at)`: which lanes of `load(row, at)` lie within the row."""
    return call.within(0)


@typed(lambda row, at, values: types.none if _is_row(row) else None)
def store(call: Call) -> None:
    """`store(row, at, values)`: set as much of `row[at : at + LANES]` as there is."""
    values = call.lanes(2, common(call.kinds[0]))

    def store_part(address: Any) -> None:
        call.llvm("masked.store", ir.VoidType(), values, address, INT32(1), call.within(0))

    call.access(0, partial(call.builder.store, values, align=1), store_part)


@typed(
    lambda row, positions, at: (
        common(row) if _is_row(row) and _is_row(positions, _INTEGERS) else None
    )
)
def look_up(call: Call) -> Any:
    """`look_up(row, positions, at)`: `row[load(positions, at)]`. It takes one element at a time,
    which is quicker than the processors' own instruction for it."""
    builder, row, pointer = call.builder, call.array(0).data, call.array(1).data.type
    spare = cgutils.alloca_once(builder, ir.VectorType(pointer.pointee, LANES))

    def with_zeros(address: Any) -> Any:
        builder.store(call.load_part(1, address), spare)
        return spare

    positions = builder.bitcast(call.access(1, lambda address: address, with_zeros), pointer)
    found = call.result.vector(None)
    for lane in map(INT32, range(LANES)):
        position = builder.zext(builder.load(builder.gep(positions, [lane])), cgutils.intp_t)
        found = builder.insert_element(found, builder.load(builder.gep(row, [position])), lane)
    return found


@typed(lambda conditions, yes, no: common(yes, no))
def where(call: Call) -> Any:
    """`where(conditions, yes, no)`, as in NumPy."""
    return call.builder.select(call.values[0], *(call.lanes(side, call.result) for side in (1, 2)))


@typed(lambda values: FLOATS)
def sqrt(call: Call) -> Any:
    return call.llvm("sqrt", FLOATS.vector, *call.values)


@typed(lambda values: INTS)
def bits_of(call: Call) -> Any:
    """The bits of floats, as integers."""
    return call.builder.bitcast(call.values[0], INTS.vector)


@typed(lambda values: types.float32)
def total(call: Call) -> Any:
    return call.llvm("vector.reduce.fadd", ir.FloatType(), ir.FloatType()(0), *call.values)


@typed(lambda values: types.float32)
def largest(call: Call) -> Any:
    """Of floats that are not NaN."""
    found = call.llvm("vector.reduce.fmax", ir.FloatType(), *call.values)
    found.fastmath.add("nnan")
    return found


@typed(lambda conditions: types.intp)
def count_true(call: Call) -> Any:
    mask = call.builder.bitcast(call.values[0], _MASK)
    return call.builder.zext(call.builder.ctpop(mask), cgutils.intp_t)


class _TrueLanes(types.SimpleIteratorType):  # type: ignore[misc]
    """Points at an integer with a bit for each lane still to come."""


register_model(_TrueLanes)(partial(models.PrimitiveModel, be_type=_MASK.as_pointer()))


@typed(lambda conditions: _TrueLanes("TrueLanes", types.intp))
def true_lanes(call: Call) -> Any:
    """The numbers of the lanes that are true, for a `for` loop."""
    return cgutils.alloca_once_value(call.builder, call.builder.bitcast(call.values[0], _MASK))


@lower_builtin("iternext", _TrueLanes)  # type: ignore[untyped-decorator]
@iternext_impl(RefType.UNTRACKED)  # type: ignore[untyped-decorator]
def _next_lane(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    mask = builder.load(values[0])
    result.set_valid(builder.icmp_unsigned("!=", mask, _MASK(0)))
    result.yield_(builder.zext(builder.cttz(mask, cgutils.false_bit), cgutils.intp_t))
    builder.store(builder.and_(mask, builder.sub(mask, _MASK(1))), values[0])
