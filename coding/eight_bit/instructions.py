"""The processor's integer instructions, as numba intrinsics on raw addresses."""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from coding import vectors
from coding.vectors import BYTE, SHORT, WORD, Vectors, intrinsic

# Runs of rows are padded to a multiple of this, which every kernel's `rows` divides.
ROWS = 4


class Kernel(NamedTuple):
    needs: tuple[str, ...]
    lanes: int
    """Atoms in a register."""
    registers: int
    rows: int
    """So many registers of atoms meet so many rows at once. Spreading a row's values takes a vector unit's turn."""
    fused: bool
    """Whether one instruction multiplies bytes and adds to 32 bits. Otherwise sums are kept in 16."""

    @property
    def width(self) -> int:
        return self.lanes * self.registers


# The quickest first.
KERNELS = {
    "avx512vnni": Kernel(("avx512vnni", "avx512bw"), 16, 4, 4, True),
    "avxvnni": Kernel(("avxvnni", "avx2"), 8, 2, 4, True),
    "avx512bw": Kernel(("avx512bw",), 16, 4, 4, False),
    "avx2": Kernel(("avx2",), 8, 4, 2, False),
}


def available() -> list[str]:
    """The kernels that numba may compile for this processor."""
    return [name for name, kernel in KERNELS.items() if vectors.features().issuperset(kernel.needs)]


def _responses(code: Vectors, kernel: Kernel, rows: Any, atoms: Any, offsets: Any, n_chunks: Any, n_steps: Any) -> list:
    """For each register of atoms, the responses of each of its rows."""
    builder = code.builder
    size = 4 * kernel.lanes
    whole = rows.type
    shorts = ir.VectorType(SHORT, 2 * kernel.lanes)
    octets = ir.VectorType(BYTE, size)
    names = ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512") if size == 64 else ("avx2.pmadd.ub.sw", "avx2.pmadd.wd")
    places = [(register, row) for register in range(kernel.registers) for row in range(kernel.rows)]
    totals = {place: cgutils.alloca_once_value(builder, code.load(offsets, size * place[0])) for place in places}
    stride = builder.mul(builder.mul(n_chunks, n_steps), whole(4))
    with cgutils.for_range(builder, n_chunks) as chunk:
        first = builder.add(
            atoms, builder.mul(builder.mul(chunk.index, builder.add(n_steps, whole(1))), whole(4 * kernel.width))
        )
        column = builder.add(rows, builder.mul(builder.mul(chunk.index, n_steps), whole(4)))
        parts = (
            totals
            if kernel.fused
            else {p: cgutils.alloca_once_value(builder, code.load(first, size * p[0], shorts)) for p in places}
        )
        with cgutils.for_range(builder, n_steps) as step:
            line = builder.add(first, builder.mul(builder.add(step.index, whole(1)), whole(4 * kernel.width)))
            weights = [code.load(line, size * register) for register in range(kernel.registers)]
            for row in range(kernel.rows):
                offset = builder.add(builder.mul(stride, whole(row)), builder.mul(step.index, whole(4)))
                values = code.spread(code.load(column, offset, WORD))
                for register, register_weights in enumerate(weights):
                    so_far = builder.load(parts[register, row])
                    if kernel.fused:
                        total = code.call(
                            f"llvm.x86.avx512.vpdpbusd.{8 * size}", code.words, so_far, values, register_weights
                        )
                    else:
                        pair = builder.bitcast(values, octets), builder.bitcast(register_weights, octets)
                        total = builder.add(so_far, code.call(f"llvm.x86.{names[0]}", shorts, *pair))
                    builder.store(total, parts[register, row])
        for place in () if kernel.fused else places:
            widened = code.call(f"llvm.x86.{names[1]}", code.words, builder.load(parts[place]), shorts(1))
            builder.store(builder.add(builder.load(totals[place]), widened), totals[place])
    return [[builder.load(totals[register, row]) for row in range(kernel.rows)] for register in range(kernel.registers)]


@intrinsic(prefer_literal=True)
def multiply(typing: Any, which: Any, rows: Any, tile: Any, out: Any, stride: Any) -> Any:
    """A kernel's rows of unsigned bytes times a tile of atoms, by kernel number `which`.

    `tile` is the addresses of its atoms and limits, its chunks, and the steps in each. The responses go to lines of
    words that are `stride` bytes apart.
    """
    if not isinstance(which, types.IntegerLiteral):
        return None
    kernel = list(KERNELS.values())[which.literal_value]

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list) -> None:
        _, rows, tile, out, stride = arguments
        code = Vectors(builder, kernel.lanes)
        for register, responses in enumerate(_responses(code, kernel, rows, *cgutils.unpack_tuple(builder, tile))):
            for row, response in enumerate(responses):
                row_start = builder.add(out, builder.mul(stride, stride.type(row)))
                code.store(response, row_start, 4 * kernel.lanes * register)

    return types.void(which, types.intp, tile, types.intp, types.intp), generate


@intrinsic(prefer_literal=True)
def pool_run(typing: Any, which: Any, maximum: Any, rows: Any, count: Any, tile: Any, out: Any, stride: Any) -> Any:
    """The same for `count` rows, whose codes are pooled into two lines of floats, one for each side.

    The sum of max(r, t), less t for each row, is the sum of the codes. Rows past `count` are blank for a sum.
    """
    if not isinstance(which, types.IntegerLiteral) or not isinstance(maximum, types.BooleanLiteral):
        return None
    kernel = list(KERNELS.values())[which.literal_value]
    keeps_largest = maximum.literal_value

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list) -> None:
        rows, count, tile, out, stride = arguments[2:]
        code = Vectors(builder, kernel.lanes)
        _, limits, n_chunks, n_steps = (parts := cgutils.unpack_tuple(builder, tile))
        whole = count.type
        places = [(4 * kernel.lanes * register, sign) for register in range(kernel.registers) for sign in "><"]
        totals = {place: cgutils.alloca_once_value(builder, code.words(None)) for place in places}

        def limit(start: int, sign: str) -> ir.Value:
            threshold = code.load(limits, 4 * kernel.width + start)
            return threshold if sign == ">" else builder.sub(code.words(None), threshold)

        n_groups = builder.udiv(builder.add(count, whole(kernel.rows - 1)), whole(kernel.rows))
        with cgutils.for_range(builder, n_groups) as group:
            offset = builder.mul(builder.mul(group.index, whole(4 * kernel.rows)), builder.mul(n_chunks, n_steps))
            responses = _responses(code, kernel, builder.add(rows, offset), *parts)
            for start, sign in places:
                total = builder.load(totals[start, sign])
                bound = limit(start, sign)
                for response in responses[start // (4 * kernel.lanes)]:
                    kept = code.extreme(sign, response, total if keeps_largest else bound)
                    total = kept if keeps_largest else builder.add(total, kept)
                builder.store(total, totals[start, sign])
        n_rows = code.spread(builder.trunc(count, WORD))
        n_blank = code.spread(builder.trunc(builder.and_(builder.neg(count), whole(kernel.rows - 1)), WORD))
        for start, sign in places:
            surplus = limit(start, sign)
            line = out if sign == ">" else builder.add(out, stride)
            if not keeps_largest:
                blank = code.extreme(sign, code.load(limits, 8 * kernel.width + start), surplus)
                surplus = builder.add(builder.mul(n_rows, surplus), builder.mul(n_blank, blank))
            pair = builder.load(totals[start, sign]), surplus
            value = builder.sitofp(builder.sub(*pair[:: 1 if sign == ">" else -1]), code.floats)
            old = code.load(line, start, code.floats)
            if keeps_largest:
                new = builder.select(builder.fcmp_ordered(">", value, old), value, old)
            else:
                new = builder.fadd(value, old)
            code.store(new, line, start)

    return types.void(which, maximum, types.intp, types.intp, tile, types.intp, types.intp), generate


@intrinsic(prefer_literal=True)
def share_out(typing: Any, run: Any, shares: Any, count: Any, out: Any, width: Any) -> Any:
    """Add a line of `width` floats, times each of `count` shares, to as many lines of `out`. Then clear it."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = width.literal_value

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list) -> None:
        run, shares, count, out, _ = arguments
        code = Vectors(builder, lanes)
        line = code.load(run, 0, code.floats)
        with cgutils.for_range(builder, count) as window:
            share = code.spread(code.load(shares, builder.mul(window.index, count.type(4)), ir.FloatType()))
            target = builder.add(out, builder.mul(window.index, count.type(4 * lanes)))
            code.store(builder.fadd(code.load(target, 0, code.floats), builder.fmul(line, share)), target)
        code.store(code.floats(None), run)

    return types.void(types.intp, types.intp, types.intp, types.intp, width), generate


@intrinsic
def round_sixteen(typing: Any, source: Any, target: Any, mean: Any, gain: Any) -> Any:
    """Sixteen floats x to the unsigned bytes 128 + (x - mean) * gain, rounded and clipped at 127 either way."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list) -> None:
        source, target, mean, gain = arguments
        code = Vectors(builder, 16)
        scaled = builder.fmul(builder.fsub(code.load(source, 0, code.floats), code.spread(mean)), code.spread(gain))
        whole = builder.fptosi(code.call("llvm.rint.v16f32", code.floats, scaled), code.words)
        clipped = code.extreme("<", code.extreme(">", whole, code.words(-127)), code.words(127))
        code.store(builder.trunc(builder.add(clipped, code.words(128)), ir.VectorType(BYTE, 16)), target)

    return types.void(types.intp, types.intp, types.float32, types.float32), generate
