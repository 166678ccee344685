"""The ordinary files in `inputs`, each with the result that its README asks for."""

import warnings

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas import Timestamp

from nearkin import InputError, KNNClassifier, read_table
from nearkin.io.training import read_training
from tests.files.samples import queries
from tests.real_data import shared_path

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")
DAY, AFTERNOON = Timestamp("2021-01-14"), Timestamp("2021-01-14 15:05")
PLAIN = [10, 0.5, "low"]


def first_row(*cells):
    return lambda frame: frame.iloc[0].tolist()[: len(cells)] == list(cells)


def starts(name, *cells):
    return lambda frame: frame[name].tolist()[: len(cells)] == list(cells)


def named(*names):
    return lambda frame: list(frame)[: len(names)] == list(names)


def distinct(name, count):
    return lambda frame: frame[name].nunique() == count


def missing(name, count):
    return lambda frame: frame[name].isna().sum() == count


LEDGER = [starts("balance", -10.25, 57.25), lambda frame: (frame["balance"] < 0).sum() == 14]
REPEATED = [named("mass", "reading", "reading.1", "band"), first_row(10, 0.5, 100, "low")]
GRID = [f"Rate the canteen: {part}" for part in ("Food", "Price", "Service")]
REGIONS = [region for region in ("north", "south", "east", "west") for _ in range(10)]

# For each file, its number of columns and what must hold.
RESULTS = {
    "int96-far-dates.parquet": [3, starts("valid_to", DAY, Timestamp("9999-12-31"))],
    "delta-byte-array.parquet": [3, starts("part", "bolt-short", "bolt-long")],
    "decimal-column.parquet": [3, starts("price", 10.125), starts("rate", 1.5)],
    "declared-date-format.arff": [
        4,
        starts("ordered", Timestamp("2021-02-03")),
        starts("shipped", Timestamp("2021-02-17")),
    ],
    "instance-weights.arff": [3, first_row(*PLAIN)],
    "tab-separated.arff": [3, first_row(*PLAIN)],
    "trailing-comments.arff": [3, first_row(*PLAIN), distinct("band", 2)],
    "escaped-quotes.arff": [3, named("driver's age", 'wheel 17" wear', "band")],
    "merged-category-cells.xlsx": [3, starts("region", *REGIONS)],
    "repeated-names.xlsx": [4, *REPEATED],
    "repeated-names.csv": [4, *REPEATED],
    "lists-with-bars.csv": [2, named("tags", "band"), first_row("red|round|small|matt")],
    "long-codes.csv": [3, first_row("4100000000000000001"), distinct("batch", 4)],
    "dates-gmt-offset.csv": [3, first_row(Timestamp("2021-01-14 14:05"))],
    "dates-month-and-short-year.csv": [3, first_row(Timestamp("2024-01-01"))],
    "dates-year-month-day-signs.csv": [3, first_row(Timestamp("2024-03-01"))],
    "dates-dots-and-spaces.csv": [3, first_row(DAY)],
    "dates-dotted-time.csv": [3, first_row(AFTERNOON)],
    "version-numbers.csv": [3, first_row("3.10.12"), distinct("version", 5)],
    "surveymonkey-export.csv": [6, named("Respondent ID"), distinct("Would you recommend it?", 2)],
    "two-row-grid-header.csv": [5, named("Respondent ID", *GRID, "Would you come again?")],
    "qualtrics-export.csv": [5, named("StartDate"), first_row(AFTERNOON, 60, 10, "Bus", "No")],
    "short-rows.csv": [4, missing("depth", 8), missing("note", 16)],
    "forms-no-break-spaces.csv": [
        4,
        first_row(AFTERNOON, "I don't mind it", "1–2 times a week", "No"),
    ],
    "forms-answers-of-several-words.csv": [
        3,
        first_row(AFTERNOON, "1–2 times a week", "I don't mind it"),
    ],
    "thousands-beside-plain.csv": [3, starts("rent", 1100, 950)],
    "gbk-encoded.csv": [3, named("城市", "面积", "等级"), first_row("北京", 10, "低")],
    "negatives-in-brackets.csv": [3, *LEDGER],
    "negatives-trailing-minus.csv": [3, *LEDGER],
}
NOTICES = {
    "instance-weights.arff": "weight",
    "repeated-names.xlsx": "'reading'",
    "repeated-names.csv": "'reading'",
    "short-rows.csv": "16 short rows",
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_file_gives_its_table(name):
    options = {"decimal": ","} if name.startswith("decimal") else {}
    with warnings.catch_warnings(record=True, action="always") as notices:
        frame = read_table(shared_path(f"inputs/{name}"), **options)
    width, *checks = RESULTS[name]
    assert frame.shape == (40, width)
    assert [check(frame) for check in checks] == [True] * len(checks)
    assert NOTICES.get(name, "") in " ".join(str(notice.message) for notice in notices)


SHOPS = [named("shop", "sold", "price"), first_row("s0", 11, 1.5)]
OTHERS = {
    "records.jsonl": [(30, 3), *SHOPS],
    "stata.dta": [(30, 3), *SHOPS],
    "sqlite.db": [(30, 3), *SHOPS],
    "zipped.csv.zip": [(30, 3), *SHOPS],
    "notes-below.txt": [(30, 3), *SHOPS],
    "sign-space-currency.csv": [(30, 2), starts("amount", 950, -987)],
    "some-with-currency.xlsx": [(30, 3), starts("price", 1.5, 1.75, 2, 1200)],
    "long-and-short-ids.csv": [(30, 2), first_row("2550000000123456912")],
    "subtotals.csv": [(18, 4), missing("note", 18)],
    "dots-and-footer.xlsx": [(30, 3), named("Region", "2001", "2002"), missing("2001", 5)],
}


@pytest.mark.parametrize("name", OTHERS)
def test_a_file_of_another_shape_gives_its_table(name):
    frame, (shape, *checks) = read_table(shared_path(f"inputs/{name}")), OTHERS[name]
    assert frame.shape == shape
    assert [check(frame) for check in checks] == [True] * len(checks)


def test_named_index():
    table = read_training(shared_path("inputs/named-index.parquet"), "last", id_column="sample_id")
    assert (table.target_name, set(table.y)) == ("band", {"high", "low"})
    assert len(set(table.ids)) == 40


def test_partitioned_by_store():
    table = read_training(shared_path("inputs/partitioned-by-store.csv"), "band")
    model = KNNClassifier().fit(table.X, table.y)
    from_folder = queries(shared_path("inputs/partitioned-by-store"), table)
    assert_array_equal(model.predict_proba(from_folder), model.predict_proba(table.X))


def test_formulas_without_values():
    with pytest.raises(InputError, match=r"'total'.*formula"):
        read_table(shared_path("inputs/formulas-without-values.xlsx"))


def test_true_false_labels():
    X = pd.read_csv(shared_path("inputs/true-false-labels.csv")).dropna()
    y = X.pop("passed")
    model = KNNClassifier().fit(X, y)
    assert model.score(X, y) == model.score(X, y.astype(bool))
