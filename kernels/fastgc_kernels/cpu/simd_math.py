"""Functions of vectors that no instruction provides: Taylor series and random numbers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from fastgc_kernels.cpu.jit import inline
from fastgc_kernels.cpu.simd import I32, Emitter, emits, primitive, suffix


class _Floats:
    """Writes IR for float vectors of one type."""

    def __init__(self, emitter: Emitter) -> None:
        self.emitter, self.builder = emitter, emitter.builder
        self.kind = emitter.context.get_value_type(emitter.result)
        self.single = emitter.result.dtype.bitwidth == 32
        self.bits = ir.VectorType(ir.IntType(32 if self.single else 64), self.kind.count)
        self.mantissa_bits, self.exponent_bias = (23, 127) if self.single else (52, 1023)

    def constant(self, value: float, kind: Any = None) -> Any:
        kind = kind or self.kind
        return self.emitter.repeat(kind.element(value), kind.count)

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self.emitter.call(f"llvm.fmuladd.{suffix(self.kind)}", self.kind, a, b, c)

    def sqrt(self, x: Any) -> Any:
        return self.emitter.call(f"llvm.sqrt.{suffix(self.kind)}", self.kind, x)

    def polynomial(self, x: Any, coefficients: Sequence[float]) -> Any:
        value = self.constant(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            value = self.multiply_add(value, x, self.constant(coefficient))
        return value

    def exp(self, x: Any) -> Any:
        b = self.builder
        # Adding this rounds x / ln 2 to an integer, and leaves it, biased, in the low bits.
        shifter = self.constant(1.5 * 2**self.mantissa_bits + self.exponent_bias)
        shifted = self.multiply_add(x, self.constant(1 / math.log(2)), shifter)
        twos = b.fsub(shifted, shifter)
        head = round(math.log(2) * 2**12) / 2**12  # Short, so that twos × head is exact.
        rest = self.multiply_add(twos, self.constant(-head), x)
        rest = self.multiply_add(twos, self.constant(head - math.log(2)), rest)
        terms = [1 / math.factorial(power) for power in range(7 if self.single else 13)]
        exponent = b.shl(
            b.bitcast(shifted, self.bits), self.constant(self.mantissa_bits, self.bits)
        )
        value = b.fmul(self.polynomial(rest, terms), b.bitcast(exponent, self.kind))
        # Cutting off well above the subnormal range keeps later products at full speed.
        tiny = b.fcmp_ordered("<", x, self.constant(-70.0 if self.single else -650.0))
        return b.select(tiny, self.kind(None), value)

    def log(self, x: Any) -> Any:
        b, shift = self.builder, self.constant(self.mantissa_bits, self.bits)
        # x = m × 2^twos with m between √½ and √2, and log m = 2 atanh((m − 1) / (m + 1)).
        bits = b.bitcast(x, self.bits)
        twos = b.ashr(b.sub(bits, b.bitcast(self.constant(math.sqrt(0.5)), self.bits)), shift)
        m = b.bitcast(b.sub(bits, b.shl(twos, shift)), self.kind)
        ratio = b.fdiv(b.fsub(m, self.constant(1.0)), b.fadd(m, self.constant(1.0)))
        terms = [2 / (2 * power + 1) for power in range(5 if self.single else 10)]
        log_m = b.fmul(ratio, self.polynomial(b.fmul(ratio, ratio), terms))
        return self.multiply_add(b.sitofp(twos, self.kind), self.constant(math.log(2)), log_m)

    def sin(self, x: Any) -> Any:
        """For x between −π/2 and π/2."""
        count = 6 if self.single else 10
        terms = [(-1) ** power / math.factorial(2 * power + 1) for power in range(count)]
        return self.builder.fmul(x, self.polynomial(self.builder.fmul(x, x), terms))

    def scramble(self, words: Any) -> Any:
        """MurmurHash3's finaliser: a bijection of 32-bit words that mixes every bit."""
        b = self.builder
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
            words = b.xor(words, b.lshr(words, self.constant(shift, words.type)))
            words = b.mul(words, self.constant(factor, words.type))
        return words

    def uniform(self, words: Any) -> Any:
        """The top 23 bits as a number strictly between 0 and 1, exact in both precisions."""
        top = self.builder.sitofp(self.builder.lshr(words, self.constant(9, words.type)), self.kind)
        return self.multiply_add(top, self.constant(2.0**-23), self.constant(2.0**-24))


@primitive
def sqrt(_: Any, x: Any) -> Any:
    return emits(x, x)(lambda e: _Floats(e).sqrt(e.values[0]))


@primitive
def exp(_: Any, x: Any) -> Any:
    """For x up to about 80, and −∞."""
    return emits(x, x)(lambda e: _Floats(e).exp(e.values[0]))


@primitive
def log(_: Any, x: Any) -> Any:
    """For positive, normal x."""
    return emits(x, x)(lambda e: _Floats(e).log(e.values[0]))


@inline
def absorb(state: np.uint64, value: int) -> np.uint64:
    """One step of SplitMix64, from the state plus `value`."""
    state = state + np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@primitive
def gaussian(_: Any, like: Any, key: Any, column: Any) -> Any:
    """Standard normal values for the columns from `column` on, of the row with this 64-bit key."""

    @emits(like, like, key, column)
    def write(e: Emitter) -> Any:
        f, b = _Floats(e), e.builder
        low = e.repeat(b.trunc(e.values[1], I32), like.count)
        high = e.repeat(b.trunc(b.lshr(e.values[1], e.values[1].type(32)), I32), like.count)
        first = e.repeat(b.trunc(e.integer(2), I32), like.count)
        columns = b.add(first, first.type(list(range(like.count))))
        for_radius = f.scramble(b.xor(f.scramble(b.add(columns, low)), high))
        for_angle = f.scramble(b.add(for_radius, low))
        # Box and Muller's transform. The sine of half a turn has the law of a whole turn's.
        radius = f.sqrt(b.fmul(f.log(f.uniform(for_radius)), f.constant(-2.0)))
        angle = b.fmul(b.fsub(f.uniform(for_angle), f.constant(0.5)), f.constant(math.pi))
        return b.fmul(radius, f.sin(angle))

    return write
