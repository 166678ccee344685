"""Input past a limit is refused by a process whose memory and time are capped."""

import gzip
import json
import os
import subprocess
import sys
import zipfile

import pytest

from nearkin import limits

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from tests.cli.running import refusal
print(json.dumps([refusal(*command) for command in json.load(sys.stdin)]))
"""


def bomb(head, repeated, gigabytes):
    """Gzip members follow one another, so a small one repeated unpacks to any size."""
    member = gzip.compress(repeated * (2**24 // len(repeated)))
    return gzip.compress(head) + member * (64 * gigabytes)


def tables():
    """Each table's name, its content, and the limit that its refusal must name."""
    width = limits.MAX_COLUMNS + 1
    yield "wide.csv", (b",".join([b"1"] * width) + b"\n") * 3, f"{limits.MAX_COLUMNS:,}"
    rows = "".join(f"{row % 7},c{row // 3}\n" for row in range(3 * limits.MAX_CLASSES + 3))
    yield "classes.csv", f"x,y\n{rows}".encode(), f"{limits.MAX_CLASSES:,}"
    cell = b"a" * (limits.MAX_CELL_CHARACTERS + 1)
    yield "cell.csv", b"x,y\n1,a\n2," + cell + b"\n", f"{limits.MAX_CELL_CHARACTERS:,}"
    yield "line.csv.gz", bomb(b"x,y\n1,a\n", b"a", 4), f"{limits.MAX_LINE_BYTES:,}"
    most = limits.MAX_UNPACKED_TABLE_BYTES // 2**30
    yield "rows.csv.gz", bomb(b"x,y\n", b"1,a\n", 4), f"{limits.MAX_TABLE_CELLS:,}"
    yield "bytes.csv.gz", bomb(b"x,y\n", b"1," + b"a" * 1000 + b"\n", most + 1), f"{most} GiB"


def write_model_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", b" " * 2**20)
        archive.filelist[0].file_size = limits.MAX_UNPACKED_MODEL_BYTES + 1
    return path


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on a process's data")
def test_each_refusal_names_its_limit(tmp_path, pytestconfig):
    commands, expected = [], []
    for name, content, limit in tables():
        (tmp_path / name).write_bytes(content)
        commands.append(["fit", str(tmp_path / name), "--target", "last", "--model", "iknn"])
        expected.append(limit)
    commands.append(["predict", str(write_model_bomb(tmp_path / "model")), commands[0][1]])
    expected.append(f"{limits.MAX_UNPACKED_MODEL_BYTES // 2**30} GiB")
    result = subprocess.run(
        [sys.executable, "-c", CAPPED],
        input=json.dumps(commands),
        capture_output=True,
        text=True,
        cwd=pytestconfig.rootpath,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )
    assert result.returncode == 0, result.stderr
    for message, limit in zip(json.loads(result.stdout), expected, strict=True):
        assert limit in message
