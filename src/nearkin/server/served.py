"""One warm model and its answers, and the file that may bring another."""

import io
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from nearkin.errors import InputError, kept_notices
from nearkin.estimators.fitted import FittedModel
from nearkin.explain.records import plain
from nearkin.explain.trace import COVERAGE
from nearkin.io.predictions import answer_blocks, predict_here, prediction_columns, usable_top
from nearkin.io.queries import QueryBlock, open_queries
from nearkin.limits import MAX_CLASSES, MAX_EXPLAINED_ROWS, MAX_REQUEST_ANSWERS
from nearkin.persist.model_file import load_predictor
from nearkin.render.spreadsheet import write_csv
from nearkin.render.text import printable
from nearkin.server import page
from nearkin.server.rows import Record, RowReader, Rows

_WATCH_SECONDS = 0.25
_WARMING_ROWS = 1, 8, 256  # Batches of different sizes take different kernels.
_drawing = threading.Lock()  # Matplotlib's settings are the whole process's.


class Options(BaseModel, extra="forbid", frozen=True):
    """Those of `nearkin predict`."""

    coverage: float | None = Field(
        default=None, description="Add an interval or a set, right this often."
    )
    top: int | None = Field(
        default=None, ge=1, description="Give only this many likeliest classes."
    )
    reasons: int | None = Field(default=None, ge=1, description="Add this many main reasons.")
    supporting: bool = Field(default=False, description="Give only reasons for the decision made.")
    voters: bool = Field(default=False, description="Add the comparables, or the heaviest voters.")

    @property
    def explains(self) -> bool:
        return bool(self.reasons or self.voters)


class ExplainOptions(BaseModel, extra="forbid"):
    fixed: list[str] = Field(default=[], description="Suggest no change to these columns.")


class Served:
    def __init__(self, model: FittedModel) -> None:
        self.model, self.reader = model, RowReader(model)
        self.fields = page.fields(model.training_rows())

    def warm(self, explains: bool) -> None:
        """Build the indexes and the calibration, and load or compile the kernels."""
        training = self.model.training_rows()
        cells = training.profile.sample(max(_WARMING_ROWS)).cells
        records = [page.as_record(training, row) for row in cells]
        # The table may be too small for intervals, or hold a cell that no request could.
        for count in _WARMING_ROWS:
            with suppress(InputError):
                rows = self.reader.read(records[:count])
                self.predict(rows, Options())
                if training.examples.n_classes <= MAX_CLASSES:
                    self.predict(rows, Options(coverage=COVERAGE))
        if explains:
            with suppress(InputError):
                self.try_out([{field["name"]: field["value"] for field in self.fields}])

    def check_size(self, n_rows: int, options: Options) -> None:
        width, top = len(getattr(self.model, "classes_", ())), self._settled(options)["top"]
        width = width if options.coverage else min(width, 2 * (top or width))
        most = MAX_EXPLAINED_ROWS if options.explains else MAX_REQUEST_ANSWERS // (width + 2)
        if n_rows > most:
            raise InputError(f"Such a request may have {most:,} rows. Send fewer at a time.")

    def predict(self, rows: Rows, options: Options) -> list[Record]:
        table = prediction_columns(self.model, self.reader.frame(rows), **self._settled(options))
        columns = (plain(list(column)) for column in table.values())
        return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]

    def predict_file(self, content: bytes | bytearray, options: Options) -> bytes:
        """The table as `nearkin predict` would write it, with every column carried."""
        model, output = self.model, io.BytesIO()

        def blocks(path: Path) -> Iterator[QueryBlock]:
            file = open_queries(path, model)
            for block in file.blocks(range(1, len(file.layout.names) + 1)):
                self.check_size(block.rows[-1], options)
                yield block

        def for_sender(message: object) -> str:
            text = str(message).replace(str(path), "The file")
            return text.replace("give --encoding", "save it as CSV in UTF-8")

        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table")
            path.write_bytes(content)
            settled = self._settled(options)
            try:
                write_csv(answer_blocks(model, blocks(path), predict_here, **settled), output)
            except InputError as error:
                raise InputError(for_sender(error)) from None
        notices = kept_notices.get([])
        notices[:] = map(for_sender, notices)
        return output.getvalue()

    def explain(self, records: list[Record], fixed: list[str]) -> list[Record]:
        self.check_size(len(records), Options(voters=True))
        X = self.reader.frame(self.reader.read(records)).rename(lambda at: at + 1)
        found = self.model.explain(X.rename_axis("row"))
        return [replace(why, fixed=fixed).to_dict() for why in found]

    def try_out(self, records: list[Record]) -> Record:
        """What the page shows of the first row. Any second is the row before a change."""
        with _drawing:
            X = self.reader.frame(self.reader.read(records[:2]))
            return page.answer(*self.model.explain(X))

    def _settled(self, options: Options) -> Record:
        return vars(options) | {"top": usable_top(self.model, options.top, "top")}


class ModelFile:
    """A request keeps the model that it began with, so none is lost when another takes over."""

    def __init__(self, path: Path, explains: bool, log: Callable[[str], None]) -> None:
        self.path, self.explains, self.log = path, explains, log
        self.problem: str | None = None
        self.is_warm = threading.Event()
        self._seen = self._stamp()
        self.served = Served(load_predictor(path))

    def watch(self) -> None:
        """The first model may answer while it warms. Later ones warm before they take over."""
        try:
            self.served.warm(self.explains)
        except Exception as error:
            self.problem = f"Warming failed ({type(error).__name__}), so some requests may too."
            self.log(self.problem)
        self.is_warm.set()
        while True:
            time.sleep(_WATCH_SECONDS)
            if (stamp := self._stamp()) == self._seen:
                continue
            self._seen, name = stamp, printable(self.path.name)
            try:
                served = Served(load_predictor(self.path))
                served.warm(self.explains)
                self.served, self.problem = served, None
                self.log(f"Took up the new {name}.")
            except Exception:  # The message might quote a cell.
                self.problem = f"{name} is gone or cannot be used, so the model before it serves."
                self.log(f"{self.problem} See `nearkin info`.")

    def _stamp(self) -> Any:
        with suppress(OSError):
            found = self.path.stat()
            return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
