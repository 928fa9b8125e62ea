"""Shorthand for writing numba intrinsics that work on whole registers, at raw addresses."""

from functools import cache
from typing import Any

from llvmlite import binding, ir
from numba import config, extending
from numba.core import cgutils

BYTE = ir.IntType(8)
SHORT = ir.IntType(16)
WORD = ir.IntType(32)
FLOAT = ir.FloatType()
# An intrinsic is called without its first argument, which numba's annotations do not say.
intrinsic: Any = extending.intrinsic


@cache
def features() -> set[str]:
    """What numba compiles for. It keeps a cached kernel under these, so another machine compiles its own."""
    settings: Any = config
    names = binding.get_host_cpu_features().flatten() if settings.CPU_FEATURES is None else settings.CPU_FEATURES
    return {name[1:] for name in names.split(",") if name.startswith("+")} if settings.ENABLE_AVX else set()


class Vectors:
    """Writes the code for vectors of `lanes` words or floats."""

    def __init__(self, builder: ir.IRBuilder, lanes: int) -> None:
        self.builder = builder
        self.lanes = lanes
        self.words = ir.VectorType(WORD, lanes)
        self.floats = ir.VectorType(FLOAT, lanes)

    def at(self, address: ir.Value, offset: Any, kind: ir.Type) -> ir.Value:
        offset = address.type(offset) if isinstance(offset, int) else offset
        return self.builder.inttoptr(self.builder.add(address, offset), kind.as_pointer())

    def load(self, address: ir.Value, offset: Any = 0, kind: ir.Type | None = None) -> ir.Value:
        kind = kind or self.words
        return self.builder.load(self.at(address, offset, kind), align=1, typ=kind)

    def store(self, value: ir.Value, address: ir.Value, offset: Any = 0) -> None:
        self.builder.store(value, self.at(address, offset, value.type), align=1)

    def spread(self, value: ir.Value) -> ir.Value:
        blank = ir.VectorType(value.type, self.lanes)(ir.Undefined)
        return self.builder.shuffle_vector(self.builder.insert_element(blank, value, WORD(0)), blank, self.words(None))

    def call(self, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), arguments)

    def extreme(self, sign: str, first: ir.Value, second: ir.Value) -> ir.Value:
        return self.builder.select(self.builder.icmp_signed(sign, first, second), first, second)
