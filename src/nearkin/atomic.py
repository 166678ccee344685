"""Writing a file whole or not at all."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nearkin.errors import InputError

_drafts: set[Path] = set()


def checked_target(path: str | os.PathLike[str]) -> Path:
    """Where `path` leads, if a file can stand there."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        what = "a folder" if target.is_dir() else "a pipe or a device, not an ordinary file"
        raise InputError(f"{path} is {what}. Give the name of a file to write.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    return target


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has ended without an error."""
    target = checked_target(path)
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    _drafts.add(draft)
    try:
        with draft.open("xb") as file:
            if target.exists():
                with suppress(AttributeError, OSError):  # Others of its group may still write it.
                    os.chown(draft, -1, target.stat().st_gid)
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
        _drafts.discard(draft)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def discard_drafts() -> None:
    """Remove every unfinished file, for a process that is about to exit without unwinding."""
    for draft in list(_drafts):
        draft.unlink(missing_ok=True)


def discard_stale_drafts(path: str | os.PathLike[str]) -> None:
    """Remove what killed processes left of their attempts to replace `path`."""
    target = Path(path).resolve()
    for draft in target.parent.glob(f".{glob.escape(target.name[:100])}.{'[0-9a-f]' * 8}.part"):
        draft.unlink(missing_ok=True)
