"""What the processor that Numba compiles for can do, and the byte instructions that depend on it.

LLVM does not find these in generic vector code, so they are named. Numba keys its cache on the
same features, and `NUMBA_CPU_FEATURES` narrows them.
"""

from numba import config
from numba.core.codegen import get_host_cpu_features

from nearkin.jit.lanes import I8, I16, I32, Lanes, Memory, constant

_given = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = (get_host_cpu_features() if _given is None else _given).split(",")
_WIDE = "+avx512bw" in _FEATURES

HAS_BYTES = "+avx2" in _FEATURES
"""Whether the functions below can be used at all."""
HAS_VNNI = ("+avx512vnni" if _WIDE else "+avxvnni") in _FEATURES
# A block of sums, GROUP queries by BLOCK_VECTORS vectors of rows, takes most of the registers.
VECTOR_WORDS, GROUP, BLOCK_VECTORS = (16, 6, 4) if _WIDE else (8, 4, 2)
TABLE_SIZE = 128 if _WIDE and "+avx512vbmi" in _FEATURES else 16
# Without VNNI, `add_byte_products` adds those of two words in fours, which must fit 16 bits.
WORDS_A_STEP = 1 if HAS_VNNI else 2
_BYTES = 4 * VECTOR_WORDS


def as_bytes(words: Lanes) -> Lanes:
    return words.view(I8, _BYTES)


def add_byte_products(totals: Lanes, factors: list[tuple[Lanes, Lanes]]) -> Lanes:
    """Add to each total the products of its bytes, for WORDS_A_STEP pairs of (unsigned, signed)."""
    if HAS_VNNI:
        words = (each.view(I32, VECTOR_WORDS) for each in factors[0])
        return totals.native(f"x86.avx512.vpdpbusd.{8 * _BYTES}", I32, *words)
    first, second = (paired_products(*pair) for pair in factors)
    return totals + widened(first + second)


def paired_products(unsigned: Lanes, signed: Lanes) -> Lanes:
    """The products of bytes, added in twos. Each sum must fit 16 bits."""
    name = "x86.avx512.pmaddubs.w.512" if _WIDE else "x86.avx2.pmadd.ub.sw"
    return unsigned.native(name, I16, signed)


def widened(halves: Lanes) -> Lanes:
    """The sum of each word's two halves."""
    name = "x86.avx512.pmaddw.d.512" if _WIDE else "x86.avx2.pmadd.wd"
    return halves.native(name, I32, constant(halves.builder, I16, 1, halves.count))


def look_up(table: Memory, start: Lanes, keys: Lanes) -> Lanes:
    """The entry for each key from 1 to 128. TABLE_SIZE entries from `start` on share them evenly.

    The key 128 wraps round to the first entry in a full table, and so is listed first.
    """
    if TABLE_SIZE == 128:
        first, second = table.load(start, 64), table.load(start + 64, 64)
        return first.native("x86.avx512.vpermi2var.qi.512", I8, keys, second)
    places = as_bytes((keys - 1).view(I16, _BYTES // 2) >> 3) & 15
    entries = table.load(start, 16).pick([lane % 16 for lane in range(_BYTES)])
    return entries.native("x86.avx512.pshuf.b.512" if _WIDE else "x86.avx2.pshuf.b", I8, places)


def least_keys() -> list[int]:
    """The least key that `look_up` sends to each entry."""
    return [128, *range(1, 128)] if TABLE_SIZE == 128 else list(range(1, 128, 8))
