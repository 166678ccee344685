"""Totals and notes among the rows, and amounts and marks as people type them."""

import pytest
from pandas.testing import assert_frame_equal

from nearkin import InputError, Notice, read_table
from nearkin.io.training import read_training
from tests.files.samples import column, plain, queries, text

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")
NAMES = ["kind", "year", "count"]
GROUPS = [
    [[kind, year, year % 7 + n * n] for n, kind in enumerate("abc")] for year in (2001, 2002, 2003)
]
DATA = [row for group in GROUPS for row in group]


def check_skipped(save, content, notice):
    clean = save(text([NAMES, *DATA]), "clean.csv")
    with pytest.warns(Notice, match=notice):
        assert_frame_equal(read_table(save(content)), read_table(clean))
    table = read_training(clean, "count")
    for block_rows in (1, 4, None):
        assert_frame_equal(queries(save(content), table, block_rows=block_rows), plain(table.X))


@pytest.mark.parametrize(
    "label", ["Total,{}", "Subtotal,", "{} Total,", ",TOTAL", "Total for {}:,"]
)
@pytest.mark.parametrize("grand", [False, True])
def test_subtotals_are_skipped(save, label, grand):
    rows = [NAMES]
    for group in GROUPS:
        rows += [*group, [label.format(group[0][1]), sum(row[2] for row in group)]]
    rows += [["Grand total", "", sum(row[2] for row in DATA)]] * grand
    check_skipped(save, text(rows), f"line 5 holds totals.* like {2 + grand} later rows")


def test_a_category_called_total_stays(save):
    losses = ["partial", "total", "total", "partial", "partial", "total", "partial", "total"] * 3
    rows = [[loss, 2020, 1 + (n == 5)] for n, loss in enumerate(losses)]
    assert len(read_table(save(text([NAMES, *rows])))) == len(rows)


@pytest.mark.parametrize(
    "notes",
    [
        "Source: lab",
        '\nNotes\n"* rounded, mostly"\n',
        "Made on Monday,,\n,,\n",
        "---,,\n(c) us,,\n",
    ],
)
def test_notes_below_are_skipped(save, notes):
    check_skipped(save, text([NAMES, *DATA]) + notes, "holds notes, not data")


def test_rows_that_only_resemble_notes_stay(save):
    assert len(read_table(save(text([NAMES, *DATA, ["New York", "", ""]])))) == 10
    assert len(read_table(save(text([NAMES, *DATA, ["one of many", "", ""], DATA[0]])))) == 11
    reviews = "review,stars\nI liked it,5\nnot at all good,1\nso far so good"
    assert len(read_table(save(reviews + ",\n"))) == 3
    with pytest.raises(InputError, match="cut off"):
        read_table(save(reviews))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["+ $950.00", "- $1,987.50"], [950, -1987.5]),
        (["− 3,50 €", "+ 12,00 €"], [-3.5, 12]),
        (["- 3.5", "+ 2", "4"], [-3.5, 2, 4]),
        (["1.5", "$1,200.00", "(3.00)", "($2.00)"], [1.5, 1200, -3, -2]),
    ],
)
def test_amounts(save, cells, values):
    path = save(column(*cells))
    assert read_table(path)["x"].tolist() == values
    trained_on_bare = read_training(save(column(1.5, 2.5), "bare.csv"), "other")
    assert queries(path, trained_on_bare)["x"].tolist() == values


@pytest.mark.parametrize("odd", [["$5", "€7"], ["5%"], ["***"], ["ERROR"]])
def test_other_marks_among_numbers_are_offered_to_missing(save, odd):
    with pytest.raises(InputError, match=r"use --missing '"):
        read_table(save(column(*range(20), *odd)))


def test_two_years_are_names_unless_their_columns_hold_years(save):
    frame = read_table(save("Region,2001,2002\nn,..,500\ns,413,511\ne,426,..\nw,9,8\n"))
    assert frame.isna().sum().to_dict() == {"Region": 0, "2001": 1, "2002": 1}
    assert len(read_table(save("ann,2001,2002\nbo,1999,2005\ncy,2010,2011\ndi,1990,2020\n"))) == 4


@pytest.mark.parametrize("place", [2, 4])
def test_a_row_called_total_stays_though_it_equals_one_cell_above(save, place):
    rows = [["Shell", 0, 1.5], ["BP", 1, 1.6], ["Esso", 0, 1.4], ["Aral", 0, 1.3]]
    rows.insert(place, ["Total", 1, 1.7])
    assert len(read_table(save(text([["brand", "diesel", "price"], *rows])))) == 5


@pytest.mark.parametrize("place", [0, 1, 3])
def test_a_row_called_total_stays_if_a_subtotal_counts_it(save, place):
    groups = [list(group) for group in GROUPS]
    groups[1].insert(place, ["Colgate Total", 2002, 50])
    rows = [row for one in groups for row in [*one, ["Total", "", sum(row[2] for row in one)]]]
    found = read_table(save(text([NAMES, *rows])))
    assert found.to_numpy().tolist() == [row for group in groups for row in group]
    one_total = [NAMES, *groups[1], ["Total", "", sum(row[2] for row in groups[1])]]
    assert read_table(save(text(one_total))).to_numpy().tolist() == groups[1]
