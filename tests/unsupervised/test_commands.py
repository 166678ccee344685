import io

import numpy as np
import pandas as pd
import pytest

import nearkin as nk
from tests.cli.running import printed_table, refusal, run, saved
from tests.unsupervised.tables import names, people, staff

PEOPLE = staff(120).assign(key=[f"E{n:04}" for n in range(120)])


@pytest.fixture
def table(tmp_path):
    people = pd.concat(
        [PEOPLE, PEOPLE[7:8].assign(key="E9999", hours=PEOPLE["hours"][7] + 1)], ignore_index=True
    )
    people.loc[30, "hours"] = 99
    return saved(people, tmp_path / "staff.csv")


def test_similar_finds_rows_like_one_of_the_table_or_of_another_file(table, tmp_path):
    found = printed_table(run("similar", table, "--id", "key", "--row", 8, "--top", 2))
    assert len(found) == 2 and "8" not in found["row"].tolist()
    assert found.query("row_id == 'E9999'")["differs_in"].tolist() == ["hours"]
    other = saved(PEOPLE.iloc[[3, 90], ::-1], tmp_path / "other.csv")
    found = printed_table(run("similar", table, "--like", other, "--top", 1))
    assert found[["query", "row", "key"]].to_numpy().tolist() == [
        ["1", "4", "E0003"],
        ["2", "91", "E0090"],
    ]
    assert "past the end" in refusal("similar", table, "--row", 500)


def test_similar_alone_lists_near_duplicates(table, tmp_path):
    found = printed_table(run("similar", table, "--id", "key"))
    assert found[["row_id", "duplicate_of_id", "differs_in"]].to_numpy().tolist() == [
        ["E9999", "E0007", "hours"]
    ]
    assert printed_table(run("similar", saved(PEOPLE, tmp_path / "clean.csv"))).empty


def test_similar_gives_clusters_and_compares_the_codes_that_repeat(tmp_path):
    table = people(200)[["name", "phone", "city"]]
    again = [table[4:5].assign(name=table["name"][4] + end) for end in "ae"]
    found = printed_table(run("similar", saved(pd.concat([table, *again]), tmp_path / "all.csv")))
    assert found[["row", "cluster", "agrees_in", "differs_in"]].to_numpy().tolist() == [
        [row, "5", "phone, city", "name"] for row in ("201", "202")
    ]
    assert found["probability"].astype(float).min() > 0.9


def test_names_and_addresses_tell_rows_apart_and_keys_do_not(tmp_path):
    people = PEOPLE[["key", "town"]].assign(name=names(120))
    people["mail"] = people["name"].str.replace(" ", "_") + "7@example.org"
    path = saved(pd.concat([people, people[3:4].assign(key="E9999")]), tmp_path / "people.csv")
    assert printed_table(run("similar", path))["duplicate_of"].tolist() == ["4"]
    found = printed_table(run("similar", path, "--row", 1, "--top", 1))
    assert set(found["differs_in"][0].split(", ")) - {"town"} == {"mail", "name"}


@pytest.mark.parametrize("header", [True, False])
def test_the_other_file_is_read_as_the_table_is(tmp_path, header):
    days = pd.date_range("2024-01-01", periods=99).strftime("%d/%m/%Y")
    visits = pd.DataFrame({"key": PEOPLE["key"][:99], "day": days, "hours": 8})
    visits.to_csv(tmp_path / "all.csv", index=False, header=header)
    visits[32:34].to_csv(tmp_path / "few.csv", index=False, header=header)
    found = run("similar", tmp_path / "all.csv", "--like", tmp_path / "few.csv", "--top", 1)
    assert printed_table(found)["row"].tolist() == ["33", "34"]


def test_outliers_scores_every_row_and_names_the_odd_column(table):
    found = printed_table(run("outliers", table, "--id", "key"))
    oddest = found.loc[found["score"].astype(float).idxmax()]
    assert len(found) == 121 and (oddest["row_id"], oddest["outlier"]) == ("E0030", "True")
    assert oddest["odd_columns"].startswith("hours (")


def test_impute_spells_its_fills_as_the_file_does_and_touches_nothing_else(tmp_path):
    typed = pd.DataFrame(
        {
            "key": PEOPLE["key"],
            "age": PEOPLE["age"].map("{:.2f}".format).str.replace(".", ","),
            "pay": PEOPLE["pay"].map("{:.0f} €".format),
            "grade": PEOPLE["grade"].replace("junior", "007"),
            "joined": PEOPLE["joined"].dt.strftime("%d.%m.%Y"),
        }
    )
    gaps = np.random.default_rng(0).random(typed.shape) < [0, 0.1, 0.1, 0.1, 0.1]
    typed.mask(gaps, "?").to_csv(tmp_path / "gaps.csv", sep=";", index=False)
    ran = run("impute", tmp_path / "gaps.csv", "--id", "key", "--donors", tmp_path / "donors.csv")
    filled = pd.read_csv(io.StringIO(ran.stdout), sep=";", dtype=str)
    assert (filled == typed).to_numpy()[~gaps].all()
    assert filled["age"].str.fullmatch(r"\d\d,\d\d").all()
    assert all(filled[name].isin(typed[name]).all() for name in ("pay", "grade", "joined"))
    donors = pd.read_csv(tmp_path / "donors.csv")
    assert len(donors.groupby(["row", "column"])) == gaps.sum()
    assert not gaps[donors["donor"] - 1, typed.columns.get_indexer(donors["column"])].any()


def readings(separator, gap="?"):
    """Only the twelfth row has a gap, and only one value can fill it."""
    rows = [[f"-{n % 3 + 1}.5€", "ab"[n % 2], "xy"[n % 2], "zw"[n % 2]] for n in range(40)]
    rows[11][-1] = gap
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("above", "separator", "encoding", "line_end", "name"),
    [
        ("", " ", "utf-8", "\n", "in.data"),
        ("", ";", "utf-8-sig", "\r\n", "in.csv"),
        ("Readings, by Zoë\n\ncost;kind;kind;\n", ";", "cp1252", "\r\n", "in.csv"),
        ("sep=|\ncost|kind|sort|type\n", "|", "utf-8", "\n", "in.csv"),
        ("cost\tkind\tsort\ttype\n", "\t", "utf-16", "\r\n", "in.tsv"),
    ],
)
def test_impute_changes_only_the_gaps_of_a_text_file(
    tmp_path, above, separator, encoding, line_end, name
):
    given, output = tmp_path / name, tmp_path / f"filled-{name}"
    given.write_text(above + readings(separator), encoding, newline=line_end)
    run("impute", given, "-o", output, "--header" if above else "--no-header")
    expected = (above + readings(separator, "w")).replace("\n", line_end)
    assert output.read_bytes() == expected.encode(encoding)


def test_impute_writes_no_formula_and_another_format_if_the_name_asks(tmp_path):
    text = "cost;=kind;sort;type\n" + readings(";").replace("a", "=1+1").replace("x", "x,@y")
    (tmp_path / "in.csv").write_text(text, "utf-8")
    lines = run("impute", tmp_path / "in.csv").stdout.splitlines()
    assert lines[:2] == ["cost;'=kind;sort;type", '-1.5€;\'=1+1;"x,@y";z']
    run("impute", tmp_path / "in.csv", "-o", tmp_path / "out.tsv")
    assert pd.read_csv(tmp_path / "out.tsv", sep="\t")["type"].tolist() == ["z", "w"] * 20


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.gz", "out.dta", "out.sqlite"])
def test_csv_is_never_written_under_the_name_of_another_format(table, tmp_path, name):
    assert "Use .csv" in refusal("impute", table, "-o", tmp_path / name)
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_impute_agrees_with_python_and_counts_the_cells_that_it_guards(tmp_path, name):
    table = PEOPLE[["age", "grade"]].assign(
        cust=pd.Series(range(500, 620))[9:],
        code=pd.Series([10, 20, 50, 90] * 30)[:110],
        rare=PEOPLE["town"][:12],
        phone=[f"+44 20 7946 {n:04}" for n in range(120)],
    )
    given = saved(table, tmp_path / "in.csv")
    ran = run("impute", given, "--fill", "rare", "-o", tmp_path / name)
    assert "gaps in 'cust' stay" in ran.stderr and "Changed 120 cells" in ran.stderr
    with pytest.warns(nk.Notice):
        expected = nk.NeighborImputer(fill="rare").fit_transform(table)
    filled = pd.read_csv(tmp_path / name, sep=None, engine="python")
    pd.testing.assert_frame_equal(filled.iloc[:, :-1], expected.iloc[:, :-1])


@pytest.mark.parametrize("asked", [("--fill", "1"), ("--keep", "1"), ("--keep", "CUST")])
def test_impute_takes_columns_as_other_options_do(tmp_path, asked):
    table = pd.DataFrame({"cust": pd.Series(range(500, 620))[9:], "age": PEOPLE["age"]})
    run("impute", saved(table, tmp_path / "in.csv"), *asked, "-o", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv", sep=None, engine="python")["cust"].count() == 120


def test_impute_keeps_the_types_of_a_parquet_file(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    whole = PEOPLE.assign(
        pay=PEOPLE["pay"].astype("Int64"), old=(PEOPLE["age"] > 50).astype("boolean")
    )
    whole.mask(np.eye(*whole.shape, dtype=bool) & (whole.columns != "key")).to_parquet(
        tmp_path / "in.parquet"
    )
    run("impute", tmp_path / "in.parquet", "-o", tmp_path / "out.parquet")
    before, after = (parquet.read_table(tmp_path / f"{name}.parquet") for name in ("in", "out"))
    assert not any(column.null_count for column in after)
    assert all(after[name].type == before[name].type for name in ("age", "pay", "joined", "old"))
    assert after.slice(10).to_pylist() == before.slice(10).to_pylist()


def test_predict_refuses_a_model_without_a_target(table, tmp_path):
    nk.save(nk.SimilarRows().fit(PEOPLE), tmp_path / "m")
    assert "no target" in refusal("predict", tmp_path / "m", table)
