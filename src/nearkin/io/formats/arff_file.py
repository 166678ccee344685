"""Weka's ARFF, dense or sparse. Its header declares the names and the categories."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import arff

from nearkin.errors import InputError
from nearkin.io.formats.source import (
    Block,
    Request,
    Source,
    batches,
    block_of_rows,
    block_rows,
    long_cell,
)
from nearkin.io.formats.text_file import TextFile
from nearkin.io.layout import Layout, check_width, column_names
from nearkin.limits import MAX_CELL_CHARACTERS

_ATTRIBUTE = re.compile(r"""\s*@attribute\s+("[^"]*"|'[^']*'|[^\s{]+)\s*(.*?)\s*""", re.I | re.S)


def is_arff(file: TextFile) -> bool:
    filled = (line.strip() for line in islice(file.lines(), 100_000) if not line.isspace())
    first = next((line for line in filled if not line.startswith("%")), "")
    return first.lower().startswith("@relation")


def open_arff(file: TextFile) -> Source:
    layout = Layout(str(file.path), "ARFF", encoding=file.encoding, decimal=".")
    attributes = _Decoder(file, layout).attributes
    layout = replace(layout, names=column_names([name for name, _ in attributes], layout.file))

    def blocks(request: Request) -> Iterator[Block]:
        count = block_rows(request, len(attributes))
        for batch in batches(_Decoder(file, layout).rows(), count, lambda row: row[2], 2**23):
            yield block_of_rows([row[0] for row in batch], [row[1] for row in batch], request)

    nominal = frozenset(at for at, (_, kind) in enumerate(attributes) if isinstance(kind, list))
    return Source(layout, blocks, file.line_count, nominal)


class _Decoder:
    """liac-arff's decoder, fed line by line so that the line of each row and fault is known."""

    def __init__(self, file: TextFile, layout: Layout) -> None:
        self.layout, self.line, self.length = layout, 0, 0
        with self._valid():
            content = arff.load(self._feed(file), return_type=arff.DENSE_GEN)
        self.attributes, self.data = content["attributes"], content["data"]

    def rows(self) -> Iterator[tuple[list[Any], int, int]]:
        """Each row's values, line and length in characters."""
        with self._valid():
            for values in self.data:
                long = self.length > MAX_CELL_CHARACTERS
                if long and max(len(str(value)) for value in values) > MAX_CELL_CHARACTERS:
                    raise long_cell(self.layout.where(self.line))
                yield values, self.line, self.length

    def _feed(self, file: TextFile) -> Iterator[str]:
        width = 0
        for line in file.lines():
            self.line, self.length = self.line + 1, len(line)
            if declared := _ATTRIBUTE.fullmatch(line.rstrip()):
                width += 1
                check_width(width, self.layout.file)
                yield f"@attribute {declared[1]} {_plain_type(declared[2])}"
            else:
                yield line.strip().replace("\t", " ", line.lstrip().startswith("@"))

    @contextmanager
    def _valid(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (arff.ArffException, ValueError, IndexError) as error:
            # liac-arff's own message uses the faulty text as a format string.
            place, cause = self.layout.where(self.line), type(error).__name__
            raise InputError(f"{place} is not valid ARFF ({cause}). Correct that line.") from None


def _plain_type(declared: str) -> str:
    """liac-arff rejects dates, and cuts the fraction off an "integer" that has one."""
    lowered = declared.lower()
    if lowered.startswith("date"):
        return "string"
    return "numeric" if lowered.startswith(("integer", "real", "numeric")) else declared
