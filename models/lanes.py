"""Eight floats as one value, for use inside kernels. They are float32, or as the array loaded.

LLVM vectorizes neither `exp` nor a loop of a few dozen steps well, and seating is made of both.
`Lanes` take `+`, `-`, `*` and `/`, with each other or with a number. They lower to portable LLVM
vectors, so each CPU gets its own instructions. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8

Lanes = Any  # the annotation for a value that exists only in compiled code

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_FUSE = ("contract",)  # without flags of its own, numba would let a step be reordered

# 2**x on [-1/2, 1/2], highest power first, with a relative error below 3e-6.
_EXP2 = (0.009570102, 0.055917859, 0.240247448, 0.693121815, 0.999999261)
_LOWEST_POWER = -100.0  # keeps products clear of subnormal numbers, which are slow
_ROUNDER = 1.5 * 2**23  # adding this leaves the nearest integer in a float's low bits


class _LanesType(types.Type):
    def __init__(self, number: Any) -> None:
        super().__init__(f"Lanes({number})")
        self.number = number


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(manager[kind.number].be_type, WIDTH))


_LANES = _LanesType(types.float32)


def _filled(value: float, kind: ir.VectorType = _FLOATS) -> ir.Constant:
    return ir.Constant(kind, [value] * WIDTH)


def _shuffled(builder: Any, lanes: Any, order: list[int]) -> Any:
    """Lanes in the given order, where position `WIDTH` stands for zero."""
    return builder.shuffle_vector(lanes, _filled(0.0, lanes.type), ir.Constant(_INTEGERS, order))


def _as_lanes(context: Any, builder: Any, kind: Any, value: Any, like: Any) -> Any:
    if kind == like:
        return value
    number, zeros = context.cast(builder, value, kind, like.number), context.get_constant_null(like)
    return _shuffled(builder, builder.insert_element(zeros, number, ir.IntType(32)(0)), [0] * WIDTH)


def _lanes_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _LanesType)), None)


def _elementwise(build: Callable[..., Any], result: Any = None) -> Any:
    """Make a compiled function of two values, either of which may be a plain number."""

    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        like = _lanes_among(a, b)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(signature.args, values, strict=True)
            return build(builder, *(_as_lanes(context, builder, *pair, like) for pair in pairs))

        return (result or like)(a, b), generate

    return apply


def _define_operator(symbol: Any, instruction: str) -> None:
    apply = _elementwise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSE))

    def choose(a, b):  # type: ignore[no-untyped-def]  # numba compares it with the lambda
        return (lambda a, b: apply(a, b)) if _lanes_among(a, b) else None

    overload(symbol, jit_options={"forceinline": True})(choose)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _at_most(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<=", a, b), _filled(1.0), _filled(0.0))


def _mask_at_most(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(WIDTH))
    return builder.zext(bits, ir.IntType(64))


greater = _elementwise(_greater)
lesser = _elementwise(_lesser)
at_most = _elementwise(_at_most)  # 1 where it holds, and 0 elsewhere
count_at_most = _elementwise(lambda b, *pair: b.ctpop(_mask_at_most(b, *pair)), types.int64)


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """The same number in every lane, as float32."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_lanes(context, builder, number, values[0], _LANES)

    return _LANES(number), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    (kind, index_kind), (array, index) = signature.args[:2], values[:2]
    if kind.dtype not in types.real_domain or kind.layout != "C":
        raise TypeError("lanes live in C-contiguous arrays of floats")
    parts = zip(cgutils.unpack_tuple(builder, index), index_kind, strict=True)
    indices = [context.cast(builder, *part, types.intp) for part in parts]
    view = context.make_array(kind)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, kind, view, indices)
    return builder.bitcast(pointer, context.get_value_type(_LanesType(kind.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes that start at `array[index]`, where `index` is a tuple."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, values), align=4, typ=kind)

    return _LanesType(array.dtype)(array, index), generate


@intrinsic
def gather(_: Any, values: Any, indices: Any, first: Any) -> Any:
    """`values[indices[first : first + WIDTH]]`, for flat arrays and unsigned indices."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, places = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip((values, indices), arguments, strict=False)
        )
        places, lanes = builder.gep(places, [arguments[2]]), _filled(0.0)
        for lane in map(ir.IntType(32), range(WIDTH)):
            place = builder.zext(builder.load(builder.gep(places, [lane])), ir.IntType(64))
            lanes = builder.insert_element(lanes, builder.load(builder.gep(source, [place])), lane)
        return lanes

    return _LANES(values, indices, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write lanes from `array[index]` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    return types.void(array, index, _LanesType(array.dtype)), generate


@intrinsic
def pick(_: Any, lanes: Any, lane: Any) -> Any:
    """The number in one lane."""
    return types.float32(lanes, lane), lambda c, builder, s, values: builder.extract_element(
        *values
    )


@intrinsic
def running_sum(_: Any, lanes: Any) -> Any:
    """Each lane plus those before it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        for step in (1, 2, 4):
            order = [lane - step if lane >= step else WIDTH for lane in range(WIDTH)]
            sums = builder.fadd(sums, _shuffled(builder, sums, order), flags=_FUSE)
        return sums

    return _LANES(lanes), generate


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        for step in (4, 2, 1):
            order = [lane ^ step for lane in range(WIDTH)]
            sums = builder.fadd(sums, _shuffled(builder, sums, order), flags=_FUSE)
        return builder.extract_element(sums, ir.IntType(32)(0))

    return lanes.number(lanes), generate


@intrinsic
def exp2(_: Any, lanes: Any) -> Any:
    """2**x for x up to 127. Powers below -100 count as -100."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        power = _greater(builder, values[0], _filled(_LOWEST_POWER))
        rounded = builder.fadd(power, _filled(_ROUNDER), flags=_FUSE)
        whole = builder.fsub(rounded, _filled(_ROUNDER), flags=_FUSE)
        rest = builder.fsub(power, whole, flags=_FUSE)
        value = _filled(_EXP2[0])
        for coefficient in _EXP2[1:]:
            product = builder.fmul(value, rest, flags=_FUSE)
            value = builder.fadd(product, _filled(coefficient), flags=_FUSE)
        exponent = builder.shl(builder.bitcast(rounded, _INTEGERS), _filled(23, _INTEGERS))
        return builder.bitcast(builder.add(builder.bitcast(value, _INTEGERS), exponent), _FLOATS)

    return _LANES(lanes), generate
