"""A text file, plain or packed: its size, its encoding and its lines."""

import codecs
import io
import locale
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import chardet
import numpy as np

from nearkin.errors import InputError, notify
from nearkin.io.formats.packing import TableFile
from nearkin.io.formats.source import check_unpacked, too_many_cells, unknown_format
from nearkin.limits import (
    MAX_CELL_CHARACTERS,
    MAX_TABLE_CELLS,
    MAX_UNPACKED_TABLE_BYTES,
)
from nearkin.render.text import quoted_list

_CHUNK = 2**16
# Enough of a file to judge how large the whole is.
_TELLING_BYTES = 2**26
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
_WORD = re.compile(rb'[^\0- \d.,;"]+')
CODE_PAGES = [
    *(f"cp{number}" for number in (*range(1250, 1258), 866, 874, 932, 949)),
    *("iso8859-2", "iso8859-5", "mac-roman", "koi8-r", "gb18030", "big5hkscs", "euc_jis_2004"),
]


@dataclass(frozen=True)
class TextFile:
    packed: TableFile
    encoding: str
    line_count: int
    size: int  # in bytes, unpacked
    ends_its_line: bool

    @property
    def path(self) -> Path:
        return self.packed.path

    @contextmanager
    def opened(self, skip: int = 0) -> Iterator[IO[str]]:
        """The text below the first `skip` lines."""
        with self.packed.opened() as (_, data):
            try:
                stream = io.TextIOWrapper(data, self.encoding)
                deque(islice(stream, skip), maxlen=0)
                yield stream
            except UnicodeError:
                raise InputError(
                    f"{self.path} is not all {self.encoding} text. Give its --encoding, or save "
                    "it again as UTF-8."
                ) from None

    def lines(self) -> Iterator[str]:
        with self.opened() as stream:
            yield from whole_lines(stream)


def whole_lines(stream: IO[str], characters: int = 0) -> Iterator[str]:
    """A line at a time, or that many characters and the rest of their line; no marks or NULs."""
    while text := stream.read(characters) + stream.readline():
        if "\0" in text or "\ufeff" in text:
            text = text.replace("\0", "").replace("\ufeff", "")
        yield text if text.endswith("\n") else text + "\n"


def open_text(
    file: TableFile, encoding: str | None, whole: bool, code_page: str | None, longest_line: int
) -> TextFile:
    """Pass once over the bytes, so that a file past a limit is refused before it is parsed.

    `whole` says that the table is to be held in memory. `code_page` is the encoding to
    expect unless the file is in Unicode.
    """
    sample, ending, line_count, unbroken, cells = b"", b"", 1, 0, 0
    path = file.path
    with file.opened() as (packed, data):
        packed_size = path.stat().st_size
        whole &= bool(file.packing) or packed_size > MAX_TABLE_CELLS  # A cell takes a byte.
        while chunk := data.read(_CHUNK):
            # Only bytes beyond ASCII tell encodings apart, and the first may come late.
            if sample.isascii():
                sample = chunk
            elif len(sample) <= _CHUNK:
                sample += chunk
            breaks = count_byte(chunk, "\n") or count_byte(chunk, "\r")
            line_count, ending = line_count + breaks, chunk[-4:]
            unbroken = 0 if breaks else unbroken + len(chunk)
            if unbroken > longest_line:
                raise InputError(
                    f"{path}, line {line_count} is longer than the limit of {longest_line:,} "
                    f"bytes (a cell may have {MAX_CELL_CHARACTERS:,} characters). Is it a table?"
                )
            if data.tell() <= _TELLING_BYTES:
                # Roughly, before the separator is known.
                cells += breaks + max(count_byte(chunk, sign) for sign in ",;\t|") if whole else 0
                continue
            # gzip reads ahead, so this errs on the low side.
            projected = data.tell() / packed.tell() * packed_size
            projected = file.member.file_size if file.member else projected
            if file.packing:
                check_unpacked(path, projected, MAX_UNPACKED_TABLE_BYTES)
            # With room for error, as an exact count of rows and columns follows.
            if cells * projected / _TELLING_BYTES > 1.5 * MAX_TABLE_CELLS:
                raise too_many_cells(str(path), cells * projected / _TELLING_BYTES)
        size = data.tell()
    encoding = encoding or _encoding(sample, path, code_page)
    ended = ending.rstrip(b"\0\x1a").endswith((b"\n", b"\r"))
    return TextFile(file, encoding, line_count, size, ended)


def _encoding(sample: bytes, path: Path, code_page: str | None) -> str:
    # chardet reads many short lists of Spanish names as these, so only their users try them.
    unlikely = {"cp1250", "iso8859-2"} - {codecs.lookup(locale.getencoding()).name}
    likely = [page for page in CODE_PAGES if page not in unlikely]
    # It scores prose, which figures and repeats would drown. Between spaces, `£` or `m³` would pass
    # for a word of another script. The last word stays open, as the sample may end in mid-letter.
    words = dict.fromkeys(_WORD.findall(sample))
    prose = (word if word.isascii() or len(word) > 3 else b"0%b0" % word for word in words)
    marked = b"\0" in sample or sample.startswith(codecs.BOM_UTF8)
    encoding = chardet.detect(
        sample if marked else b" ".join(prose).removesuffix(b"0"),
        include_encodings=_UNICODE + ["ascii"] + ([code_page] if code_page else likely),
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise unknown_format(path)
    if encoding not in (*_UNICODE, "ascii", code_page):
        foreign = (word.decode(encoding, "replace") for word in words if not word.isascii())
        shown = quoted_list(islice(foreign, 3))
        notify(f"{path} is read as {encoding}, with {shown}. If that is wrong, give --encoding.")
    return "utf-8" if encoding == "ascii" else encoding


def count_byte(data: bytes, character: str) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))
