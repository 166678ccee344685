"""Compiled for a narrower processor, the search gives the same bits.

Each target takes some ten seconds to compile, so only AVX2 runs unless NEARKIN_ALL_TARGETS is set.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core.codegen import get_host_cpu_features

from nearkin import NeighborIndex

_AVX2 = "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt"
_AVX512 = _AVX2 + ",+avx512f,+avx512bw,+avx512dq,+avx512vl"
TARGETS = {
    "haswell": _AVX2,
    "alderlake": _AVX2 + ",+avxvnni",
    "skylake-avx512": _AVX512,
    "cascadelake": _AVX512 + ",+avx512vnni",
    "x86-64": "+sse2",
}


def digest():
    rng, digest = np.random.default_rng(0), hashlib.sha256()
    gaussian = rng.normal(size=(7100, 37))
    # Cells of one size fill the 16-bit sums of processors without VNNI to the brim.
    signs = np.sign(gaussian) + 0.01 * rng.normal(size=gaussian.shape)
    for rows in (gaussian, signs):
        for metric in ({"p": 2}, {"metric": "cosine"}, {"p": 1.5}, {"p": 4}):
            for found in NeighborIndex(rows[:7000], **metric).query(rows[7000:], 20):
                digest.update(found.tobytes())
    clusters = 9 * rng.normal(size=(20, 130)).repeat(500, axis=0)
    wide = (clusters + rng.normal(size=clusters.shape)) / np.arange(1, 131) ** 0.7
    for found in NeighborIndex(wide).query(None, 5):
        digest.update(found.tobytes())
    return digest.hexdigest()


@pytest.mark.parametrize("name", TARGETS)
def test_a_narrower_target_gives_the_same_bits(name):
    if name != "haswell" and not os.environ.get("NEARKIN_ALL_TARGETS"):
        pytest.skip("NEARKIN_ALL_TARGETS is not set.")
    if not set(TARGETS[name].split(",")) <= set(get_host_cpu_features().split(",")):
        pytest.skip("This processor cannot run it.")
    target = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": TARGETS[name]}
    script = "from tests.search.test_targets import digest; print(digest())"
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | target, cwd=Path(__file__).parents[2]
    )
    assert printed.decode().strip() == digest()
