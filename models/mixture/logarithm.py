"""The logarithm of float32 `Lanes`, which a Student-t density needs."""

import math
from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from franchise.models.lanes import WIDTH

_FLOATS, _INTEGERS = (ir.VectorType(kind, WIDTH) for kind in (ir.FloatType(), ir.IntType(32)))
_ROOT_HALF = 0x3F3504F3  # the bits of √½
_SERIES = [2 / math.log(2) / power for power in (9, 7, 5, 3, 1)]  # of 2 · artanh, in bits


@intrinsic
def log2(_: Any, lanes: Any) -> Any:
    """Of positive numbers: the exponent, and a series for the rest, which is from √½ to √2."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits, one = builder.bitcast(values[0], _INTEGERS), _FLOATS(1.0)
        exponent = builder.ashr(builder.sub(bits, _INTEGERS(_ROOT_HALF)), _INTEGERS(23))
        rest = builder.bitcast(builder.sub(bits, builder.shl(exponent, _INTEGERS(23))), _FLOATS)
        ratio = builder.fdiv(builder.fsub(rest, one), builder.fadd(rest, one))
        square, series = builder.fmul(ratio, ratio), _FLOATS(_SERIES[0])
        for coefficient in _SERIES[1:]:
            series = builder.fadd(builder.fmul(series, square), _FLOATS(coefficient))
        return builder.fadd(builder.sitofp(exponent, _FLOATS), builder.fmul(series, ratio))

    return lanes(lanes), generate
