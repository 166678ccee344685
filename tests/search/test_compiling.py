"""These start new processes, and use `project`, the kernel that is quickest to compile."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import nearkin
from nearkin.jit.compiling import CHECKED

SCRIPT = """
from nearkin.progress import on_compile
from nearkin.numerics.projection import project
with on_compile(lambda: print("compiling")):
    print(project([[2.0]], [[3.0]]).item())
"""


COMPILER_LOADED = "import sys; print('numba.np.arraymath' in sys.modules)"


def installed(folder):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(nearkin.__file__).parent, folder / "nearkin", ignore=ignored)


@pytest.fixture
def install(tmp_path):
    return installed(tmp_path)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    install = installed(tmp_path_factory.mktemp("first"))
    assert run(install, SCRIPT + COMPILER_LOADED) == ["compiling", "6.0", "True"]
    return install


@pytest.fixture
def compiled(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "nearkin")


def run(install, script=SCRIPT, **variables):
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    environment |= {"PYTHONPATH": str(install.parent), "HOME": str(install.parent / "home")}
    environment |= {"XDG_CACHE_HOME": str(install.parent / "home"), **variables}
    return subprocess.check_output(
        [sys.executable, "-c", script], env=environment, text=True
    ).split()


def test_later_processes_reuse_the_cache_until_a_callee_changes(compiled):
    assert run(compiled) == ["6.0"]
    with (compiled / "jit/lanes.py").open("a") as callee:
        callee.write("\n")
    assert run(compiled) == ["compiling", "6.0"]


@pytest.mark.skipif(not CHECKED, reason="This release of Numba takes the ordinary way.")
def test_a_cached_kernel_loads_without_the_compiler(compiled):
    assert run(compiled, SCRIPT + COMPILER_LOADED) == ["6.0", "False"]


USERS_OWN = """
import numba
@numba.njit
def halves(n):
    return [min(n, 9) // 2, max(n, 0) // n]
print(*halves(7))
try:
    halves(0)
except ZeroDivisionError:
    print("raised")
"""


def test_a_users_own_numba_code_keeps_its_lists_and_errors(install):
    # Kernels go without both. The first run compiles one beforehand, and the second loads it.
    assert run(install, SCRIPT + USERS_OWN) == ["compiling", "6.0", "3", "1", "raised"]
    assert run(install, SCRIPT + USERS_OWN) == ["6.0", "3", "1", "raised"]


def test_it_runs_where_no_cache_can_be_written(install):
    # A file in a folder's place stops even the superuser, whom permissions do not.
    blocked = install / "jit/__pycache__"
    blocked.touch()
    assert run(install, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ["compiling", "6.0"]


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_file_is_compiled_again_and_mended(compiled, kept):
    (path,) = compiled.rglob("*.kernel")
    whole = path.read_bytes()
    path.write_bytes(whole[: int(kept * len(whole))].ljust(len(whole) if kept else 0, b"\0"))
    assert run(compiled) == ["compiling", "6.0"]
    assert run(compiled) == ["6.0"]


FULL_DISK = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="It has no limit on the size of files.")
def test_a_full_disk_costs_only_the_cache(install):
    assert run(install, FULL_DISK + SCRIPT, PYTHONDONTWRITEBYTECODE="1") == ["compiling", "6.0"]
    assert not list(install.parent.rglob("*.kernel*"))


def test_a_warmed_cache_serves_another_install_without_being_written(install, tmp_path):
    warmed = tmp_path / "warmed"
    run(install, "import os; os.umask(0o022)" + SCRIPT, NUMBA_CACHE_DIR=str(warmed))
    (path,) = warmed.iterdir()
    assert path.stat().st_mode & 0o004
    written = warmed.stat().st_mtime_ns
    # An image's layers keep neither the place nor the exact times of files.
    moved = shutil.copytree(install, tmp_path / "image" / "nearkin", copy_function=shutil.copy)
    assert run(moved, NUMBA_CACHE_DIR=str(warmed)) == ["6.0"]
    assert warmed.stat().st_mtime_ns == written
