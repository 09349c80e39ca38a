"""The types and operators of lanes, and the means of writing LLVM code for their functions."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
INT32 = ir.IntType(32)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, element: Any) -> None:
        self.dtype, self.vector = dtype, ir.VectorType(element, LANES)
        super().__init__(f"Lanes({dtype})")


register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))
FLOATS = LanesType(types.float32, ir.FloatType())
INTS = LanesType(types.int32, INT32)
BOOLS = LanesType(types.boolean, ir.IntType(1))


def common(*kinds: Any) -> LanesType:
    """The lanes that hold any of these lanes, numbers or arrays' elements."""
    dtypes = {getattr(kind, "dtype", kind) for kind in kinds}
    if any(isinstance(dtype, types.Float) for dtype in dtypes):
        return FLOATS
    return BOOLS if dtypes == {types.boolean} else INTS


class Call:
    """A call that is being compiled. Its methods take arguments by their number."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder = context, builder
        self.kinds, self.values, self.result = signature.args, values, signature.return_type

    def cast(self, argument: int, kind: Any) -> Any:
        return self.context.cast(self.builder, self.values[argument], self.kinds[argument], kind)

    def lanes(self, argument: int, kind: LanesType) -> Any:
        if not isinstance(self.kinds[argument], LanesType):
            return self._repeated(self.cast(argument, kind.dtype))
        value = self.values[argument]
        return value if self.kinds[argument] == kind else self.builder.sitofp(value, kind.vector)

    def array(self, argument: int) -> Any:
        make = self.context.make_array(self.kinds[argument])
        return make(self.context, self.builder, self.values[argument])

    def llvm(self, name: str, result: Any, *values: Any) -> Any:
        """Call one of LLVM's intrinsics."""
        kind = ir.FunctionType(result, [value.type for value in values])
        suffix = "".join(filter(str.isalnum, str(kind)))  # which LLVM replaces with its own
        declared = cgutils.get_or_insert_function(
            self.builder.module, kind, f"llvm.{name}.{suffix}"
        )
        return self.builder.call(declared, values)

    def within(self, array: int) -> Any:
        """Which lanes lie within an array, from the position in the next argument on."""
        left = self._repeated(self.builder.trunc(self._left(array), INT32))
        return self.builder.icmp_signed("<", INTS.vector([*range(LANES)]), left)

    def access(self, array: int, whole: Callable[[Any], Any], part: Callable[[Any], Any]) -> Any:
        """`whole(address)` if all the lanes lie `within`, and else `part(address)`. Masks could
        serve for both, but many processors are slow with them."""
        builder, data = self.builder, self.array(array).data
        address = builder.gep(data, [self.cast(array + 1, types.intp)])
        address = builder.bitcast(address, ir.VectorType(data.type.pointee, LANES).as_pointer())
        is_whole = builder.icmp_signed(">=", self._left(array), cgutils.intp_t(LANES))
        ends = []
        with builder.if_else(is_whole, likely=True) as branches:
            for branch, emit in zip(branches, (whole, part), strict=True):
                with branch:
                    ends.append((emit(address), builder.block))
        if self.result == types.none:
            return None
        merged = builder.phi(ends[0][0].type)
        for end in ends:
            merged.add_incoming(*end)
        return merged

    def load_part(self, array: int, address: Any) -> Any:
        vector = address.type.pointee
        return self.llvm("masked.load", vector, address, INT32(1), self.within(array), vector(None))

    def _left(self, array: int) -> Any:
        length = self.builder.extract_value(self.array(array).shape, 0)
        return self.builder.sub(length, self.cast(array + 1, types.intp))

    def _repeated(self, value: Any) -> Any:
        zeros = ir.VectorType(value.type, LANES)(None)
        first = self.builder.insert_element(zeros, value, INT32(0))
        return self.builder.shuffle_vector(first, zeros, INTS.vector(None))


def typed(result: Callable[..., Any]) -> Callable[[Callable[[Call], Any]], Callable[..., Any]]:
    """Make a function for kernels out of one that writes its code. `result` gives its type from
    those of its arguments, or None if they do not suit it."""

    def define(emit: Callable[[Call], Any]) -> Callable[..., Any]:
        type_callable(emit)(lambda _: result)
        lower_builtin(emit, types.VarArg(types.Any))(lambda *call: emit(Call(*call)))
        return emit

    return define


def _define_operator(function: Any, emit: Callable[..., Any], is_test: bool = False) -> None:
    def result(left: Any, right: Any) -> LanesType | None:
        if LanesType not in (type(left), type(right)):
            return None
        return BOOLS if is_test else common(left, right)

    def lower(*arguments: Any) -> Any:
        call = Call(*arguments)
        return emit(call.builder, *(call.lanes(side, common(*call.kinds)) for side in (0, 1)))

    type_callable(function)(lambda _: result)
    for operands in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(function, *operands)(lower)


def _instruction(name: str, builder: Any, left: Any, right: Any) -> Any:
    return getattr(builder, f"f{name}" if left.type == FLOATS.vector else name)(left, right)


def _comparison(sign: str, builder: Any, left: Any, right: Any) -> Any:
    compare = builder.fcmp_ordered if left.type == FLOATS.vector else builder.icmp_signed
    return compare(sign, left, right)


def _choice(sign: str, builder: Any, left: Any, right: Any) -> Any:
    """As in Python, a NaN on the right is never chosen."""
    return builder.select(_comparison(sign, builder, right, left), right, left)


_INSTRUCTIONS = {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div", "and": "and_"}
for _name, _llvm in (_INSTRUCTIONS | {"rshift": "ashr"}).items():
    for _form in f"__{_name}__", f"__i{_name}__":
        _define_operator(getattr(operator, _form), partial(_instruction, _llvm))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define_operator(getattr(operator, _name), partial(_comparison, _sign), is_test=True)
_define_operator(min, partial(_choice, "<"))
_define_operator(max, partial(_choice, ">"))
