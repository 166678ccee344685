"""What a training file settled, and a small file to be predicted may leave open."""

import codecs
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import pandas as pd

from nearkin.errors import InputError
from nearkin.io.formats.text_file import CODE_PAGES
from nearkin.io.options import ReadOptions
from nearkin.io.tables import LoadedTable
from nearkin.tables.parsing.dates import DAY_FIRST, MONTH_FIRST
from nearkin.tables.parsing.kinds import NUMBER


@dataclass(frozen=True)
class TableFormat:
    """Kept in the model as plain JSON. Of a column left out, it holds only that it was there."""

    header: bool = True
    separator: str | None = None
    decimal: str | None = None
    width: int = 0
    target: int = 0
    positions: dict[str, int] = field(default_factory=dict)
    ranges: dict[str, list[float]] = field(default_factory=dict)  # to tell layouts apart
    categories: list[str] = field(default_factory=list)  # to tell data from a header
    units: dict[str, str] = field(default_factory=dict)
    date_orders: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    numeric: list[str] = field(default_factory=list)  # columns whose words are missing cells
    empty: list[str] = field(default_factory=list)  # columns that showed no kind, and do nothing
    code_page: str | None = None  # one of `CODE_PAGES`; a short file may not show its own
    ledger: bool = True  # whether (10) and 10- were numbers in the `numeric` columns

    @classmethod
    def of(
        cls, table: LoadedTable, X: pd.DataFrame, target: int, options: ReadOptions
    ) -> "TableFormat":
        layout, used = table.layout, set(X.columns)
        numbers = [name for name in X.columns if table.kinds[name] == NUMBER]
        numbers = numbers[:50] + [name for name in numbers[50:] if table.units.get(name) == "%"]
        forced = [layout.names[at] for at in layout.positions(options.numeric, "--numeric")]
        return cls(
            header=layout.header,
            separator=layout.separator,
            decimal=layout.decimal,
            width=len(layout.names),
            target=target,
            positions={name: at for at, name in enumerate(layout.names) if name in used},
            ranges={n: [float(X[n].min()), float(X[n].max())] for n in numbers if X[n].count()},
            categories=_commonest_categories(X),
            units={name: unit for name, unit in table.units.items() if name in used},
            date_orders={name: order for name, order in table.date_orders.items() if name in used},
            missing=list(options.missing),
            numeric=[name for name in forced if name in used],
            empty=X.columns[X.count() == 0].tolist(),
            code_page=_code_page(layout.encoding or "utf-8"),
        )

    def without(self, name: str) -> "TableFormat":
        by_name: dict[str, Any] = {k: v for k, v in vars(self).items() if isinstance(v, dict)}
        kept = {k: {n: x for n, x in v.items() if n != name} for k, v in by_name.items()}
        return replace(self, **kept)  # type: ignore[arg-type]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any] | None) -> "TableFormat":
        known = {one.name for one in fields(cls)}
        try:
            loaded = cls(**{key: value for key, value in (stored or {}).items() if key in known})
            if loaded._is_sound():
                return loaded
        except (AttributeError, TypeError, ValueError):
            pass
        raise InputError("The model's record of its training file is damaged. Fit it again.")

    def _is_sound(self) -> bool:
        places = [self.target, *self.positions.values()] if self.width else []
        texts = [*self.units.values(), *self.missing, *self.numeric, *self.empty, *self.categories]
        return (
            type(self.width) is int
            and all(type(at) is int and 0 <= at < self.width for at in places)
            and len(set(places)) == len(places)
            and self.code_page in (*CODE_PAGES, None)
            and self.decimal in (".", ",", None)
            and all(float(low) <= high for low, high in self.ranges.values())
            and all(isinstance(text, str) for text in texts)
            and set(self.date_orders.values()) <= {DAY_FIRST, MONTH_FIRST}
        )


def _code_page(encoding: str) -> str | None:
    name = codecs.lookup(encoding).name
    return next((page for page in CODE_PAGES if codecs.lookup(page).name == name), None)


def _commonest_categories(X: pd.DataFrame) -> list[str]:
    """Only a table of words alone needs them: elsewhere, numbers show where the data starts."""
    if not all(isinstance(dtype, pd.CategoricalDtype) for dtype in X.dtypes):
        return []
    counts = (column.value_counts().head(100) for _, column in X.iloc[:, :20].items())
    return sorted({word for one in counts for word in one.index[one > 0] if len(word) <= 100})
