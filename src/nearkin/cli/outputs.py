"""Checks on paths, made before any long work or slow import, and output to them."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nearkin.atomic import checked_target, write_text
from nearkin.errors import InputError, missing_file

if TYPE_CHECKING:
    from nearkin.render.spreadsheet import Frames


def unless_dash(output: Path | None) -> Path | None:
    """A table's output is standard output if it is None, or was given as `-`."""
    return None if output == Path("-") else output


def check_inputs(*inputs: Path | None) -> None:
    for path in filter(None, inputs):
        if not (path.exists() or path.expanduser().exists()):
            raise missing_file(path)


def check_outputs(outputs: Iterable[Path | None], inputs: Sequence[Path]) -> None:
    """Refuse an absent input, and an output that cannot be written or that would replace an input
    or another output."""
    taken = {name: "an input" for path in inputs for name in (path, path.expanduser())}
    taken |= {part: "an input" for path in taken for part in path.rglob("*.parquet")}
    for output in filter(None, outputs):
        for other, role in taken.items():
            if _same_file(output, other):
                raise InputError(
                    f"Writing {output} would overwrite {other}, which is {role} of this command. "
                    "Choose another name for the output."
                )
        _check_writable(output)
        taken[output] = "another output"
    check_inputs(*inputs)


def write_json(path: Path, content: dict[str, Any]) -> None:
    """JSON has no NaN or infinity, so they become null."""
    plain = json.loads(json.dumps(content), parse_constant=lambda _: None)
    write_text(path, f"{json.dumps(plain, indent=2)}\n")


def write_output(frames: "Frames", output: Path | None) -> None:
    """Standard output is held in a temporary file until the last row has proved good."""
    from nearkin.render.spreadsheet import write_csv, write_table

    if output is not None:
        write_table(frames, output)
        return
    with tempfile.TemporaryFile() as spool:
        write_csv(frames, spool)
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer)
        sys.stdout.flush()


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def _check_writable(output: Path) -> None:
    folder = checked_target(output).parent
    if not os.access(folder, os.W_OK) or (output.exists() and not os.access(output, os.W_OK)):
        raise InputError(f"Cannot write {output}: permission denied. Choose another place.")
