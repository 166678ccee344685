"""A small notation for vector code.

Numba vectorises plain loops, but will not hold a block of sums in registers or use paired 16-bit
products. A function marked `@vectorised` runs once, at compile time, and its arithmetic on
`Lanes` writes LLVM's generic vector instructions. LLVM maps those onto the processor at hand.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Builder: TypeAlias = ir.IRBuilder
Operand: TypeAlias = "Lanes | float"

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()
COLUMN_LANES = 4


class Lanes:
    """A vector, or a single number, which is repeated when it meets a vector."""

    def __init__(self, builder: Builder, value: ir.Value) -> None:
        self.builder, self.value = builder, value
        self.count: int | None = getattr(value.type, "count", None)
        self.kind = value.type.element if self.count else value.type
        self.is_whole = isinstance(self.kind, ir.IntType)

    def __add__(self, other: Operand) -> Lanes:
        return self._apply("add" if self.is_whole else "fadd", other)

    def __sub__(self, other: Operand) -> Lanes:
        return self._apply("sub" if self.is_whole else "fsub", other)

    def __mul__(self, other: Operand) -> Lanes:
        return self._apply("mul" if self.is_whole else "fmul", other)

    def __and__(self, other: Operand) -> Lanes:
        return self._apply("and_", other)

    def __or__(self, other: Operand) -> Lanes:
        return self._apply("or_", other)

    def __truediv__(self, other: Operand) -> Lanes:
        return self._apply("fdiv", other)

    def __lshift__(self, other: Operand) -> Lanes:
        return self._apply("shl", other)

    def __rshift__(self, other: Operand) -> Lanes:
        return self._apply("lshr", other)

    def __lt__(self, other: Operand) -> Lanes:
        return self._apply("icmp_signed" if self.is_whole else "fcmp_ordered", other, "<")

    def __le__(self, other: Operand) -> Lanes:
        return self._apply("icmp_signed" if self.is_whole else "fcmp_ordered", other, "<=")

    def __gt__(self, other: Operand) -> Lanes:
        return self._apply("icmp_signed" if self.is_whole else "fcmp_ordered", other, ">")

    def __abs__(self) -> Lanes:
        return self.maximum(self * -1) if self.is_whole else self.call("fabs")

    def is_not(self, other: Operand) -> Lanes:
        return self._apply("icmp_signed", other, "!=")

    def where(self, condition: Lanes, other: Operand) -> Lanes:
        return self._apply("select", other, condition.value)

    def times_plus(self, factor: Operand, term: Operand) -> Lanes:
        """Rounded once or twice, as the processor likes. So it is for bounds, not for results."""
        return self.call("fmuladd", factor, term)

    def squared_plus(self, term: Operand) -> Lanes:
        return self.times_plus(self, term)

    def bits(self) -> Lanes:
        """The lanes of a comparison, as the low bits of a word."""
        packed = self.view(ir.IntType(self.count or 1)).value
        return Lanes(self.builder, self.builder.zext(packed, I64))

    def minimum(self, other: Operand) -> Lanes:
        """The lesser value, or `other` where either is NaN."""
        return self.where(self < other, other)

    def maximum(self, other: Operand) -> Lanes:
        """The greater value, or `other` where either is NaN."""
        return self.where(self > other, other)

    def call(self, name: str, *others: Operand) -> Lanes:
        """One of LLVM's own functions, such as floor, ctpop or fmuladd."""
        values = [self.value, *map(self._matched, others)]
        prefix = f"v{self.count}" if self.count else ""
        name = f"{name}.{prefix}{self.kind.intrinsic_name}"
        return _call(self.builder, name, self.value.type, values)

    def native(self, name: str, kind: ir.IntType, *others: Lanes) -> Lanes:
        """One processor's own instruction, whose result is as long as this, in lanes of `kind`."""
        result = ir.VectorType(kind, (self.count or 1) * self.kind.width // kind.width)
        return _call(self.builder, name, result, [self.value, *(each.value for each in others)])

    def to(self, kind: ir.Type) -> Lanes:
        """Convert each lane. Whole numbers are signed, and fractions are cut off."""
        if kind == self.kind:
            return self
        if not self.is_whole:
            how = "fpext" if kind == F64 else "fptrunc" if kind == F32 else "fptosi"
        elif not isinstance(kind, ir.IntType):
            how = "sitofp"
        else:
            how = "sext" if kind.width > self.kind.width else "trunc"
        target = ir.VectorType(kind, self.count) if self.count else kind
        return Lanes(self.builder, getattr(self.builder, how)(self.value, target))

    def view(self, kind: ir.Type, count: int | None = None) -> Lanes:
        """The same bits as `count` lanes of another kind, or as a single number."""
        target = ir.VectorType(kind, count) if count else kind
        return Lanes(self.builder, self.builder.bitcast(self.value, target))

    def pick(self, lanes: Sequence[int]) -> Lanes:
        chosen = ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes))
        return Lanes(self.builder, self.builder.shuffle_vector(self.value, self.value, chosen))

    def repeat(self, count: int) -> Lanes:
        return self.view(self.kind, 1).pick([0] * count)

    def reduce(self, combine: Callable[[Lanes, Lanes], Lanes] = __add__) -> Lanes:
        """Combine the lanes into one number, in the same order on every processor."""
        lanes, count = self, self.count or 1
        while count > 1:
            half = count // 2
            lanes = combine(lanes.pick(range(half)), lanes.pick(range(half, count)))
            count = half
        return lanes.view(self.kind)

    def _apply(self, instruction: str, other: Operand, *first: object) -> Lanes:
        emit = getattr(self.builder, instruction)
        return Lanes(self.builder, emit(*first, self.value, self._matched(other)))

    def _matched(self, other: Operand) -> ir.Value:
        if not isinstance(other, Lanes):
            return constant(self.builder, self.kind, other, self.count).value
        return other.repeat(self.count).value if self.count and not other.count else other.value


class Memory:
    """A C-ordered array, addressed by flat position. Records are read as 64-bit words."""

    def __init__(self, builder: Builder, array: Any, records: bool) -> None:
        self.builder = builder
        self.shape = [Lanes(builder, size) for size in cgutils.unpack_tuple(builder, array.shape)]
        self._data = builder.bitcast(array.data, I64.as_pointer()) if records else array.data
        self._kind = self._data.type.pointee
        self.item_size = 4 if self._kind in (F32, I32) else 8

    def load(self, position: Operand, count: int | None = None) -> Lanes:
        kind = ir.VectorType(self._kind, count) if count else self._kind
        return Lanes(self.builder, self.builder.load(self._address(position, kind), align=1))

    def load_before(self, stop: Lanes, position: Lanes, count: int) -> Lanes:
        """Like `load`, but lanes from `stop` on are zero, and their memory is not touched."""
        steps = multiples(self.builder, 1, count).to(I32)
        zeros = constant(self.builder, self._kind, 0, count).value
        wanted = steps < (stop - position).to(I32)
        values = [self._address(position, zeros.type), I32(1), wanted.value]
        name = f"masked.load.v{count}{self._kind.intrinsic_name}.p0"
        return _call(self.builder, name, zeros.type, [*values, zeros])

    def store(self, position: Operand, lanes: Lanes) -> None:
        self.builder.store(lanes.value, self._address(position, lanes.value.type), align=1)

    def prefetch(self, position: Operand) -> None:
        """Start to bring a cache line in, without waiting for it."""
        values = [self._address(position, I8), I32(0), I32(3), I32(1)]
        _call(self.builder, "prefetch.p0", ir.VoidType(), values)

    def _address(self, position: Operand, kind: ir.Type) -> ir.Value:
        offset = position.value if isinstance(position, Lanes) else I64(position)
        return self.builder.bitcast(self.builder.gep(self._data, [offset]), kind.as_pointer())


def constant(builder: Builder, kind: ir.Type, number: float, count: int | None = None) -> Lanes:
    single = kind(int(number) if isinstance(kind, ir.IntType) else float(number))
    return Lanes(builder, ir.VectorType(kind, count)([single] * count) if count else single)


def multiples(builder: Builder, step: int, count: int) -> Lanes:
    return Lanes(builder, ir.VectorType(I64, count)(list(range(0, step * count, step))))


def fold(
    stop: Lanes, step: int, start: list[Lanes], body: Callable[..., list[Lanes]]
) -> list[Lanes]:
    """`for i in range(0, stop, step): state = body(i, *state)`, with the state in registers."""
    builder = stop.builder
    cells = [cgutils.alloca_once_value(builder, lanes.value) for lanes in start]

    def state() -> list[Lanes]:
        return [Lanes(builder, builder.load(cell)) for cell in cells]

    with cgutils.for_range_slice(builder, I64(0), stop.value, I64(step)) as (position, _):
        for cell, lanes in zip(cells, body(Lanes(builder, position), *state()), strict=True):
            builder.store(lanes.value, cell)
    return state()


def fold_while(start: list[Lanes], body: Callable[..., tuple[Lanes, list[Lanes]]]) -> list[Lanes]:
    """`again, state = body(*state)`, until `again` is false."""
    builder = start[0].builder
    cells = [cgutils.alloca_once_value(builder, lanes.value) for lanes in start]
    loop, after = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    again, state = body(*(Lanes(builder, builder.load(cell)) for cell in cells))
    for cell, lanes in zip(cells, state, strict=True):
        builder.store(lanes.value, cell)
    builder.cbranch(again.value, loop, after)
    builder.position_at_end(after)
    return state


def assume(condition: Lanes) -> None:
    _call(condition.builder, "assume", ir.VoidType(), [condition.value])


def fold_rows(
    rows: list[Memory],
    n_lanes: int,
    n_totals: int,
    body: Callable[..., list[Lanes]],
    kind: ir.Type = F64,
) -> list[Lanes]:
    """`totals = body(column, *totals, *cells)` along the first row, as if padded with zeros.

    Cells arrive as float64, and the totals start at zero.
    """
    width = rows[0].shape[0]
    last = (width - 1) & -n_lanes

    def step(column: Lanes, *totals: Lanes) -> list[Lanes]:
        return body(column, *totals, *(row.load(column, n_lanes).to(F64) for row in rows))

    totals = fold(last, n_lanes, [constant(width.builder, kind, 0, n_lanes)] * n_totals, step)
    return body(last, *totals, *(row.load_before(width, last, n_lanes).to(F64) for row in rows))


def fold_columns(rows: list[Memory], body: Callable[..., Lanes]) -> Lanes:
    """`fold_rows` with one total, in the same lanes on every processor."""
    return fold_rows(rows, COLUMN_LANES, 1, lambda *arguments: [body(*arguments)])[0]


def vectorised(result: types.Type) -> Callable[[Callable[..., Any]], Any]:
    """Make `function(builder, *arguments)` callable from kernels as `function(*arguments)`.

    Arrays arrive as `Memory`, numbers as `Lanes`, and None as itself. A list returns a tuple.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Builder, signature: Any, values: Any) -> ir.Value:
            def wrap(kind: Any, value: ir.Value) -> Lanes | Memory | None:
                if kind == types.none:
                    return None
                if not isinstance(kind, types.Array):
                    return Lanes(builder, value)
                array = context.make_array(kind)(context, builder, value)
                return Memory(builder, array, isinstance(kind.dtype, types.Record))

            returned = function(builder, *map(wrap, signature.args, values))
            if isinstance(returned, list):
                return context.make_tuple(builder, result, [each.value for each in returned])
            return context.get_dummy_value() if returned is None else returned.value

        @wraps(function)
        def declare(_: Any, *kinds: Any) -> Any:
            return result(*map(types.unliteral, kinds)), generate

        return intrinsic(declare)

    return decorate


def _call(builder: Builder, name: str, result: ir.Type, values: list[ir.Value]) -> Lanes:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return Lanes(builder, builder.call(function, values))
