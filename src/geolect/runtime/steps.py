"""Kernels that take turns on batches of rows, with no return to Python between the turns.

Each is compiled apart, so any list of them can run together. Threads would otherwise wait for the
GIL after every turn, or need batches too large for the processor's cache.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from geolect.runtime.arrays import Ints
from geolect.runtime.kernels import cached, lean_kernel, subkernel

# From the address of a step's arguments, a first row and a last, to whether the step raised.
_ENTRY = ir.FunctionType(cgutils.bool_t, [cgutils.intp_t] * 3)
_ROOM = 1024  # words for a step's arguments


class Step(NamedTuple):
    """A kernel's address, its arguments as it reads them, and the objects that those point into."""

    address: int
    packed: Ints
    arguments: tuple[Any, ...]


def step_kernel(function: Callable[..., None]) -> Callable[..., Step]:
    """Compile a lean kernel whose last two arguments are a batch's first row and the one after its
    last. Calling it with the other arguments gives a `Step`."""
    turn = subkernel(function)

    def pack(arguments: tuple[Any, ...], packed: Ints) -> Any:
        return _pack(turn, arguments, packed)

    compiled = cached(pack, function, _nrt=False)

    def bind(*arguments: Any) -> Step:
        packed = np.empty(_ROOM, np.intp)
        return Step(compiled(arguments, packed), packed, arguments)

    return bind


def run(steps: Sequence[Step], rows: int, batch_size: int) -> None:
    """Each of the steps on the first batch of rows, then each on the next, and so on."""
    addresses = np.array([(step.address, step.packed.ctypes.data) for step in steps])
    if (failed := _run(addresses, rows, batch_size)) >= 0:
        raise RuntimeError(f"step {failed + 1} of {len(steps)} raised an exception")


@lean_kernel
def _run(steps: Ints, rows: int, batch_size: int) -> int:
    for first in range(0, rows, batch_size):
        for number in range(len(steps)):
            if _call(steps[number, 0], steps[number, 1], first, min(first + batch_size, rows)):
                return number
    return -1


@intrinsic  # type: ignore[untyped-decorator]
def _pack(typing: Any, turn: Any, arguments: Any, packed: Any) -> Any:
    """Copy the arguments, and return the address of an `_ENTRY` that calls `turn` with them."""
    called = turn.get_call_type(typing, (*arguments, types.intp, types.intp), {})

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        layout, data = values[1].type, context.make_array(packed)(context, builder, values[2]).data
        assert context.get_abi_sizeof(layout) <= _ROOM * np.dtype(np.intp).itemsize
        builder.store(values[1], builder.bitcast(data, layout.as_pointer()))

        entry = ir.Function(builder.module, _ENTRY, "entry")
        entry.linkage, inner = "internal", ir.IRBuilder(entry.append_basic_block())
        address, first, last = entry.args
        given = cgutils.unpack_tuple(
            inner, inner.load(inner.inttoptr(address, layout.as_pointer()))
        )
        compiled = turn.dispatcher.overloads[called.args]
        context.add_linking_libs([compiled.library])
        given += [first, last]
        status, _ = context.call_internal_no_propagate(inner, compiled.fndesc, called, given)
        inner.ret(status.is_error)
        return builder.ptrtoint(entry, cgutils.intp_t)

    return types.intp(turn, arguments, packed), emit


@intrinsic  # type: ignore[untyped-decorator]
def _call(typing: Any, address: Any, packed: Any, first: Any, last: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], _ENTRY.as_pointer()), values[1:])

    return types.boolean(*[types.intp] * 4), emit
