import json

import numpy as np
import pytest

from nearkin import InputError, Notice
from nearkin.io.options import ReadOptions
from nearkin.io.training import read_training
from tests.files.samples import ROWS, column, text

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")
SHUFFLED = np.random.default_rng(0).permutation(60)


@pytest.mark.parametrize("target", ["class", "CLASS", 5, "5", "last"])
def test_the_target_goes_by_name_or_position(save, target):
    table = read_training(save(text()), target)
    assert table.y.tolist() == [row[4] for row in ROWS[1:]]
    assert table.kinds == {"age": "number", "income": "number", "visit": "date", "city": "category"}


@pytest.mark.parametrize(
    ("target", "settings", "message"),
    [
        ("clas", {}, "Did you mean 'class'"),
        (0, {}, "position from 1 to 5"),
        ("visit", {}, "holds dates"),
        ("city", {"task": "regression"}, "line 2, column 'city': 'Zürich' is not a number"),
        ("class", {"drop": ["class"]}, "both --target and --drop"),
        ("class", {"drop": [1, 2, 3, 4]}, "no column to learn from"),
    ],
)
def test_an_unusable_target_is_explained(save, target, settings, message):
    with pytest.raises(InputError, match=message):
        read_training(save(text()), target, **settings)


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "NA", "None", "+"],
        ["007", "7"],
        ["+", "-", "-1"],
        ["None", "1", "2"],
        ["1.0", "0.0"],
    ],
)
def test_classes_are_kept_as_typed(save, labels):
    table = read_training(save(column(*labels * 2)), "x")
    assert (table.task, table.y.tolist()) == ("classification", labels * 2)


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        ([1, 2, 3] * 2, "classification"),
        ([1, 2, 3], "classification"),
        ([1.5, 2, 3] * 2, "regression"),
        ([120, 340, 560], "regression"),
        (list(range(30)) * 3, "regression"),
    ],
)
def test_the_task_is_guessed_and_can_be_overridden(save, cells, task):
    path = save(column(*cells))
    assert read_training(path, "x").task == task
    assert read_training(path, "x", task="regression").y.tolist() == cells
    assert read_training(path, "x", task="classification").y.tolist() == list(map(str, cells))


def test_rows_with_no_target_are_left_out_and_counted(save):
    with pytest.warns(Notice, match=r"3 rows with an empty target 'x' \(lines 3, 5, 6\)"):
        table = read_training(save(column("1", "", "0", "?", "NA", "1")), "x")
    assert table.y.tolist() == ["1", "0", "1"]
    assert (table.rows.tolist(), table.lines.tolist()) == ([1, 3, 6], [2, 4, 7])
    assert table.X["other"].tolist() == ["w0", "w0", "w1"]


def test_classes_that_look_alike_stay_apart_with_a_notice(save):
    with pytest.warns(Notice, match="'hId' and 'hid'"):
        assert read_training(save(column("hid", "hId", "hid")), "x").y.nunique() == 2


def with_feature(save, name, cells):
    rows = [[cell, at % 7 + 0.5, "ab"[at % 2]] for at, cell in enumerate(cells)]
    return save(text([[name, "size", "y"], *rows]))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("", range(8)),
        ("anything", range(1, 21)),
        ("anything", SHUFFLED + 1),
        ("anything", range(5001, 5151)),
        ("Case #", range(101, 111)),
        ("", range(0, 120, 2)),
        ("PassengerId", SHUFFLED * 977),
        ("name", [f"person {at}" for at in [*range(19), 0]]),
        ("anything", [at if at != 7 else "" for at in range(60)]),
        ("anything", [at if at != 7 else 6 for at in range(60)]),
        ("anything", [at for at in range(60) if at % 9]),
        ("anything", range(1001, 1021)),
        ("", SHUFFLED * 17),
        ("customerid", SHUFFLED * 977),
        ("Account No.", SHUFFLED * 977),
    ],
)
def test_identifiers_are_left_out_unless_kept(save, name, cells):
    path, name = with_feature(save, name, cells), name or "column1"
    with pytest.warns(Notice, match=f"--keep '{name}'"):
        table = read_training(path, "y")
    assert (list(table.X), list(table.left_out)) == (["size"], [name])
    assert list(read_training(path, "y", keep=[name]).X) == [name, "size"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("year", range(1880, 2020)),
        ("age", range(18, 80)),
        ("dose", range(1, 7)),
        ("x", range(0, 120, 2)),
        ("x", range(0, 600, 2)),
        ("NO", SHUFFLED * 17),
        ("income", np.sort(SHUFFLED) * 977),
        ("platelet number", SHUFFLED * 977),
        ("body mass index", range(18, 40)),
        ("humid", SHUFFLED * 3),
        ("store_id", SHUFFLED % 5),
        ("store_id", [*range(40), *range(40)]),
        ("hour", [*range(24), *range(24)]),
        ("weight", SHUFFLED + 0.5),
        ("day", [f"2024-01-{day:02}" for day in range(1, 30)]),
        ("colour", ["red", "green", "blue", "grey"]),
    ],
)
def test_measurements_are_not_taken_for_identifiers(save, name, cells):
    assert list(read_training(with_feature(save, name, cells), "y").X) == [name, "size"]


def test_id_group_and_dropped_columns_are_not_learned_or_recorded(save):
    content = "ref,ward,secret,x,y\n001,b,1,1.5,p\n002,,two,2.5,q\n003,a,3,3,\n004,b,4,4,p\n"
    table = read_training(save(content), "y", id_column="REF", group=2, drop=["secret"])
    assert (list(table.X), list(table.left_out)) == (["x"], ["secret", "ward", "ref"])
    assert (table.id_name, table.ids.tolist()) == ("ref", ["001", "002", "004"])
    assert table.groups[0] == table.groups[2] != table.groups[1]
    assert "secret" not in json.dumps(table.table_format, allow_nan=False)


def test_what_was_inferred_is_described(save):
    path = save(text(separator=";").replace(".", ",").encode("cp1252"))
    facts = dict(read_training(path, "last", ReadOptions(categorical=["age"])).describe())
    assert facts == {
        "Format": "delimited text",
        "Encoding": "cp1252",
        "Separator": "semicolon",
        "Header": "line 1",
        "Decimal mark": "comma",
        "Rows": "5",
        "Numbers": "1: income",
        "Dates": "1: visit",
        "Categories": "2: age, city",
        "Target": "class",
        "Task": "classification (it holds categories)",
    }


@pytest.mark.parametrize("label", [str, "case {}".format])
def test_an_identifier_is_found_in_a_table_whose_rows_were_copied(save, label):
    rows = [[label(at), at % 7 + 0.5, "ab"[at // 20]] for at in range(40)]
    table = read_training(save(text([["first", "size", "y"], *rows, *rows])), "y")
    assert list(table.X) == ["size"]


def test_many_codes_with_leading_zeros_are_classes(save):
    labels = [f"{at:03}" for at in range(30)] * 2
    table = read_training(save(column(*labels)), "x")
    assert (table.task, table.y.tolist()) == ("classification", labels)
