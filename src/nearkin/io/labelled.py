"""Reading a table for a fitted model, with its target and other columns that `fit` was given."""

import pandas as pd
from sklearn.base import is_classifier

from nearkin.estimators.fitted import FittedModel
from nearkin.io.options import ReadOptions
from nearkin.io.queries import QueryFile
from nearkin.io.sources import FilePath
from nearkin.io.tables import FileColumns
from nearkin.io.training import read_target


class LabelledFile(QueryFile):
    """The model's columns are read as `predict` reads them, and the others as `fit` does."""

    def __init__(self, path: FilePath, model: FittedModel, options: ReadOptions) -> None:
        habits = getattr(model, "table_format_", None)
        super().__init__(path, model.column_kinds_, habits, options, model.schema_)
        self.model, self.X = model, self.frame()

    def target(self, name: str | None = None) -> pd.Series | None:
        """The column `name`, or else the one that stands where the training file's target did."""
        if name is not None:
            at: int | None = self.layout.position(name, "--target")
        elif self.layout.header and self.trained.header:
            at = self.layout.find(self.model.row_names_.target_name)
        else:
            at = self.trained.target if len(self.layout.names) == self.trained.width else None
        if at is None:
            return None
        classes = is_classifier(self.model)
        columns = FileColumns(self.source, self.options, [at], [at] * classes)
        return self._aligned(read_target(columns, at, classes), columns)

    def column(self, name: str | None, as_text: bool = False) -> pd.Series | None:
        if (at := self.layout.find(name)) is None:
            return None
        columns = FileColumns(self.source, self.options, [at], [at] * as_text)
        table = columns.table({at: columns.text(at)} if as_text else None)
        return self._aligned(table.frame.iloc[:, 0], columns)

    def _aligned(self, values: pd.Series, columns: FileColumns) -> pd.Series:
        """With a gap for each row of bare separators, which `X` has too."""
        return values.set_axis(columns.rows - 1).reindex(self.X.index)
