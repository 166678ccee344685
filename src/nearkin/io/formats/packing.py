"""A table's bytes, whether they lie bare in their file, are gzipped, or are in a zip archive."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from nearkin.errors import InputError
from nearkin.io.formats.source import check_unpacked, chosen_name, refusing_damage, unknown_format
from nearkin.limits import MAX_UNPACKED_TABLE_BYTES, MAX_UNPACKED_WHOLE_BYTES

ZIP_FAULTS = (BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError, OSError)


@dataclass(frozen=True)
class TableFile:
    path: Path
    packing: str = ""  # "gzip" or "zip"
    member: ZipInfo | None = None

    @contextmanager
    def opened(self) -> Iterator[tuple[IO[bytes], Any]]:
        """The file as it is on the disk, and the table's bytes."""
        faults = ZIP_FAULTS if self.packing else ()
        with (
            self.path.open("rb") as file,
            refusing_damage(self.path, f"{self.packing} file", *faults),
        ):
            if self.member:
                with ZipFile(file) as archive, archive.open(self.member) as data:
                    yield file, data
            else:
                yield file, gzip.GzipFile(fileobj=file) if self.packing else file

    def head(self) -> bytes:
        with self.opened() as (_, data):
            return data.read(1_000)

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """For a library that jumps about in a file. A packed one is measured, and then unpacked."""
        with self.opened() as (_, data):
            while self.packing and data.read(2**20):
                size = self.member.file_size if self.member else data.tell()
                check_unpacked(self.path, size, MAX_UNPACKED_WHOLE_BYTES)
            data.seek(0)
            yield io.BytesIO(data.read()) if self.packing else data


def zipped_files(path: Path) -> dict[str, ZipInfo]:
    """By name, without the folders and the hidden files that archivers add."""
    with refusing_damage(path, "zip file or workbook", *ZIP_FAULTS), ZipFile(path) as archive:
        files = (one for one in archive.infolist() if not one.is_dir())
        return {one.filename: one for one in files if Path(one.filename).name[:1] != "."}


def zipped_table(path: Path, files: dict[str, ZipInfo], wanted: str | int | None) -> TableFile:
    if "[Content_Types].xml" in files:  # Another office document.
        raise unknown_format(path)
    member = files[chosen_name(list(files), wanted, path, "file")]
    check_unpacked(path, member.file_size, MAX_UNPACKED_TABLE_BYTES)
    # zipfile unpacks by the other methods with no bound on memory.
    if member.flag_bits & 1 or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise InputError(f"{path} has a password, or is packed in a rare way. Unpack it first.")
    return TableFile(path, "zip", member)
