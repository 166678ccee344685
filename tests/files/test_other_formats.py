"""JSON, zip, ODS, SQLite, Stata, SPSS and SAS."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import re
import sqlite3
import tarfile
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from nearkin import InputError, read_table
from nearkin.io import tables
from nearkin.io.formats import json_file, packing, stats_file
from nearkin.io.training import read_training
from nearkin.limits import MAX_CELL_CHARACTERS, MAX_UNPACKED_TABLE_BYTES
from tests.cli.running import fit_knn, loans, run
from tests.files.samples import FRAME, plain, queries, text

pyreadstat = pytest.importorskip("pyreadstat")
pytest.importorskip("odf")
pytest.importorskip("python_calamine")

# A gap of each kind, codes that look like numbers, and text that needs quoting.
TABLE = FRAME.rename(columns={"class": "grade"}).assign(
    visit=FRAME["visit"].mask(FRAME.index == 1),
    city=FRAME["city"].mask(FRAME.index == 3),
    ward=["007", "012", "007", "100", "012"],
    remark=['said "no", twice', "a;b", "two\nlines", "=1+1", "none"],
)


def as_text(frame):
    return frame.assign(**{n: c.dt.strftime("%F") for n, c in frame.select_dtypes("M8").items()})


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def to_sqlite(frame, path, name="visits"):
    with closing(sqlite3.connect(path)) as database:
        as_text(frame).to_sql(name, database, index=False)


def to_zip(frame, path):
    path.write_bytes(zipped({"data/t.csv": frame.to_csv(index=False), "__MACOSX/._t.csv": "x"}))


WRITERS = {
    "json": lambda frame, path: as_text(frame).to_json(path, orient="records", indent=2),
    "jsonl": lambda frame, path: as_text(frame).to_json(path, orient="records", lines=True),
    "zip": to_zip,
    "ods": lambda frame, path: frame.replace("=1+1", " =1+1").to_excel(
        path, index=False, engine="odf"
    ),
    "db": to_sqlite,
    "dta": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
    "sas7bdat": pyreadstat.write_sas7bdat,
}


def written(folder, kind, frame=TABLE):
    WRITERS[kind](frame, path := folder / f"table.{kind}")
    return path


@pytest.mark.parametrize("kind", WRITERS)
def test_a_table_comes_back_whatever_its_file_is_called(tmp_path, kind):
    path = written(tmp_path, kind).rename(tmp_path / "table.csv")
    assert_frame_equal(read_table(path), TABLE)
    table = read_training(path, "grade", keep=["remark"])
    assert_frame_equal(queries(path, table, block_rows=1), plain(table.X))


@pytest.mark.parametrize("kind", ["json", "jsonl", "ods", "dta", "sav"])
@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"t": data})])
def test_a_packed_file_is_the_same_table(tmp_path, save, kind, pack):
    assert_frame_equal(read_table(save(pack(written(tmp_path, kind).read_bytes()))), TABLE)


@pytest.mark.parametrize("kind", WRITERS)
def test_commands_answer_as_for_csv(tmp_path, kind):
    frame = loans(30).assign(income=lambda t: t["income"].mask(t.index == 4))
    frame.to_csv(csv := tmp_path / "t.csv", index=False)

    def answers(path):
        fit_knn(path, "--folds", 0, "-o", model := tmp_path / "model")
        return run("predict", model, path).stdout, run("similar", path, "--row", 2).stdout

    assert answers(written(tmp_path, kind, frame)) == answers(csv)


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("share", [0.3, 0.93])
def test_a_file_that_is_cut_off_is_refused(tmp_path, save, kind, share):
    whole = written(tmp_path, kind, loans(300)).read_bytes()
    with pytest.raises(InputError, match="damaged or incomplete"):
        read_table(save(whole[: int(len(whole) * share) | 1].rstrip(b"}\n")))


@pytest.mark.parametrize("kind", WRITERS)
def test_the_limit_on_cells_holds(tmp_path, monkeypatch, kind):
    for module in (tables, stats_file):
        monkeypatch.setattr(module, "MAX_TABLE_CELLS", 20)
    with pytest.raises(InputError, match="limit for a table held in memory"):
        read_table(written(tmp_path, kind))


@pytest.mark.parametrize("kind", ["jsonl", "db"])
def test_long_cells_are_refused_and_long_codes_kept(tmp_path, kind):
    codes = pd.DataFrame({"x": [2**62 + 1, 7]})
    assert read_table(written(tmp_path, kind, codes))["x"].tolist() == [str(2**62 + 1), "7"]
    (tmp_path / f"table.{kind}").unlink()
    with pytest.raises(InputError, match="2: a cell is longer"):
        read_table(
            written(tmp_path, kind, pd.DataFrame({"x": ["a", "b" * (MAX_CELL_CHARACTERS + 1)]}))
        )


def tarred():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))
    return data.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        bz2.compress(text().encode()),
        lzma.compress(text().encode()),
        pickle.dumps(FRAME),
        np.arange(500.0).tobytes(),
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(200)),
        b"%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n",
        zipped({"[Content_Types].xml": "<Types/>", "word/document.xml": "<document/>"}),
        tarred(),
    ],
    ids=["bz2", "xz", "pickle", "floats", "png", "pdf", "docx", "tar"],
)
def test_other_files_are_of_an_unknown_format(save, content):
    with pytest.raises(InputError, match="unknown format"):
        read_table(save(content))


def test_json_records_may_differ_and_nest(save):
    records = [
        {"a": 1, "home": {"city": "Ely"}, "v": [1, 2.5], "tags": ["x", "y"], "ok": True},
        {"home": None, "a": 2.5, "late": "z", "v": None, "tags": [], "ok": False},
        {},
    ]
    for content in (records, {"count": 3, "data": records}):
        frame = read_table(save(json.dumps(content).encode("utf-16")))
        assert list(frame) == ["a", "home.city", "v", "tags", "ok", "late"]
        assert frame.pop("v")[0].tolist() == [1, 2.5]
        assert frame.fillna({"a": 0}).astype(object).fillna("").values.tolist() == [
            [1, "Ely", "x, y", "True", ""],
            [2.5, "", "", "False", "z"],
            [0, "", "", "", ""],
        ]
    for form in ("{}", "// exported today\n[{}]", "```json\n{}\n```\n"):
        frame = read_table(save(form.format('{"a": 1, "b": "x"}')))
        assert frame.to_dict("records") == [{"a": 1, "b": "x"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FRAME[["age", "city"]].to_json(), "not of records"),
        (FRAME[["age", "city"]].to_json(orient="split"), "not of records"),
        (FRAME[["age", "city"]].to_json(orient="values"), "row 1 is JSON, but not of records"),
        ('{"a": 1}\n\n{"a": 2,}\n', "line 3 is a damaged"),
        ("[1, 2]\n[3, 4]\n", "damaged"),
        ("{'a': 1}\n{'a': 2}\n", "line 1 is a damaged"),
        ('[{"a": "\\ud800"}]', "damaged"),
        pytest.param("[" * 100_000, "damaged", id="deep"),
        ("[]", "is empty"),
    ],
)
def test_other_json_is_not_read_as_delimited_text(save, content, message):
    with pytest.raises(InputError, match=message):
        read_table(save(content))


def test_a_list_of_records_may_be_one_long_line_up_to_its_own_limit(save, monkeypatch):
    path = save(json.dumps([{"a": "b" * 900_000}] * 20))
    assert len(read_table(path)) == 20
    monkeypatch.setattr(json_file, "MAX_UNPACKED_WHOLE_BYTES", 10**6)
    with pytest.raises(InputError, match="more than the limit"):
        read_table(path)


def test_one_of_several_zipped_files_is_named(save):
    path = save(zipped({"README.txt": "About it", "t.csv": text()}))
    with pytest.raises(InputError, match=r"several files.*--sheet.*'t.csv'"):
        read_table(path)
    assert_frame_equal(read_table(path, sheet="t.csv"), FRAME)
    with pytest.raises(InputError, match="holds no file"):
        read_table(save(zipped({})))


def test_a_zip_past_the_limit_is_refused_unread_and_cannot_lie(tmp_path, save, monkeypatch):
    def claiming(size):
        with zipfile.ZipFile(path := tmp_path / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("t.csv", "x,y\n" + "1,a\n" * 10_000)
            archive.filelist[0].file_size = size
        return path

    with pytest.raises(InputError, match="more than the limit of 32 GiB"):
        read_table(claiming(MAX_UNPACKED_TABLE_BYTES + 1))
    with pytest.raises(InputError, match="damaged"):
        read_table(claiming(100))
    monkeypatch.setattr(packing, "MAX_UNPACKED_WHOLE_BYTES", 100)
    with pytest.raises(InputError, match="more than the limit"):
        read_table(save(zipped({"t.dta": written(tmp_path, "dta").read_bytes()})))


def ods(tmp_path, *rows):
    """A workbook with these rows of XML below the names `a` and `b`."""
    with zipfile.ZipFile(written(tmp_path, "ods", pd.DataFrame(columns=["a", "b"]))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    end = b"</table:table>"
    return zipped(
        parts | {"content.xml": parts["content.xml"].replace(end, "".join(rows).encode() + end)}
    )


def ods_row(*cells, repeated=1):
    start = f'<table:table-row table:number-rows-repeated="{repeated}">'
    return f"{start}{''.join(cells)}</table:table-row>"


def ods_cell(word, more=""):
    start = f'<table:table-cell office:value-type="string" {more}>'
    return f"{start}<text:p>{word}</text:p></table:table-cell>"


def test_ods_repeats_and_merges_cells(tmp_path, save):
    empty = '<table:table-cell table:number-columns-repeated="16384"/>'
    content = ods(
        tmp_path,
        ods_row(ods_cell("north", 'table:number-rows-spanned="3"'), ods_cell(1)),
        ods_row("<table:covered-table-cell/>", ods_cell(2), repeated=2),
        ods_row(empty, repeated=1_048_000),
    )
    assert read_table(save(content)).to_dict("list") == {"a": ["north"] * 3, "b": [1, 2, 2]}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ods_row(ods_cell(1, 'table:number-columns-repeated="999"'), repeated=10**6), "spans"),
        (ods_row(ods_cell('a<text:s text:c="9000000000"/>b')), "unpacks to more"),
        (ods_row(ods_cell(1), '<table:table-cell table:formula="of:=1+1"/>'), "no stored value"),
    ],
)
def test_ods_that_cannot_be_read_safely(tmp_path, save, row, message):
    with pytest.raises(InputError, match=message):
        read_table(save(ods(tmp_path, row)))


def test_a_database_is_left_as_it_was_and_its_table_is_named(tmp_path):
    path = tmp_path / "odd ?#%.db"
    to_sqlite(TABLE, path, 'my "visits"')
    to_sqlite(FRAME, path, "other")
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = WAL")
    before = path.read_bytes()
    with pytest.raises(InputError, match=r"several tables.*--sheet.*'other'"):
        read_table(path)
    assert_frame_equal(read_table(path, sheet='my "visits"'), TABLE)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("DELETE FROM other WHERE age > 40")
        assert read_table(path, sheet=2)["age"].tolist() == [34, 29, 38]


@pytest.mark.parametrize(
    ("write", "gap", "declared"),
    [
        (pyreadstat.write_sav, 9, {"missing_ranges": {"size": [9], "age": [9]}}),
        (pyreadstat.write_dta, "a", {"missing_user_values": {"size": ["a"], "age": ["a"]}}),
    ],
)
def test_labels_and_declared_missing_values(tmp_path, write, gap, declared):
    frame = pd.DataFrame({"size": [1, 2, gap, 1], "age": [30, gap, 41, 52]})
    labels = {"size": {1: "10", 2: "20", gap: "Refused"}, "age": {gap: "Refused"}}
    write(frame, path := tmp_path / "t", variable_value_labels=labels, **declared)
    expected = pd.DataFrame({"size": ["10", "20", None, "10"], "age": [30, None, 41, 52]})
    assert_frame_equal(read_table(path), expected)


def test_a_labelled_code_among_measurements_is_not_taken_for_one(tmp_path):
    frame, labels = pd.DataFrame({"age": [*range(20, 60), 99]}), {"age": {99: "Refused"}}
    pyreadstat.write_sav(frame, path := tmp_path / "t", variable_value_labels=labels)
    with pytest.raises(InputError, match="--missing 'Refused'"):
        read_table(path)
    assert read_table(path, missing="Refused")["age"].max() == 59


@pytest.mark.parametrize(
    ("shown_as", "count", "start"),
    [
        ("%tm", 721, "2020-02-01"),
        ("%-tmCCYY-NN", -1, "1959-12-01"),
        ("%tq", 241, "2020-04-01"),
        ("%th", 121, "2020-07-01"),
        ("%ty", 2020, "2020-01-01"),
        ("%tw", 3121, "2020-01-08"),
        ("%td", 21916, "2020-01-02"),
        ("%tdDD/NN/CCYY", 21916, "2020-01-02"),
        ("%tcCCYY_HH:MM", 90_000_000, "1960-01-02 01:00"),
    ],
)
def test_stata_periods_are_the_dates_on_which_they_start(tmp_path, shown_as, count, start):
    frame = pd.DataFrame({"when": [count, None], "n": [count, 2]})
    pyreadstat.write_dta(frame, path := tmp_path / "t", variable_format={"when": shown_as})
    found = read_table(path)
    assert found["when"].tolist() == [pd.Timestamp(start), pd.NaT] and found["n"][0] == count


def test_stata_periods_may_be_whole_numbers_with_gaps_and_labels(tmp_path):
    months = pd.Series([721, None, 722, 999], dtype="Int32")
    pyreadstat.write_dta(
        pd.DataFrame({"plain": months, "labelled": months, "n": range(4)}),
        path := tmp_path / "t",
        variable_format={"plain": "%tm", "labelled": "%tm"},
        variable_value_labels={"labelled": {999: "Refused"}},
    )
    found = read_table(path, missing="Refused")
    starts = [pd.Timestamp("2020-02-01"), pd.NaT, pd.Timestamp("2020-03-01")]
    assert found["plain"].tolist() == [*starts, pd.Timestamp("2043-04-01")]
    assert found["labelled"].tolist() == [*starts, pd.NaT]


@pytest.mark.parametrize("code", [-99, 0, 1e300])
def test_stata_periods_outside_the_calendar_stay_as_they_are_stored(tmp_path, code):
    frame = pd.DataFrame({"year": [2020, code, 1999], "month": [201901, 201902, 201903]})
    formats = {"year": "%ty", "month": "%tm"}
    pyreadstat.write_dta(frame, path := tmp_path / "t", variable_format=formats)
    with pytest.raises(InputError, match=re.escape(f"'{code}' is not a date")):
        read_table(path)
    found = read_table(path, missing=str(code))
    assert found["year"].tolist() == [pd.Timestamp("2020"), pd.NaT, pd.Timestamp("1999")]
    assert found["month"].tolist() == frame["month"].tolist()


def test_spss_damage_that_crashes_the_library_is_refused(tmp_path, save):
    frame = pd.DataFrame({"shop": ["a name of 12"], "size": [1.0]})
    pyreadstat.write_sav(frame, path := tmp_path / "t", variable_value_labels={"size": {1: "S"}})
    content = bytearray(path.read_bytes())
    content[247] = 101  # The top byte of the second variable's width.
    with pytest.raises(InputError, match="damaged or incomplete SPSS file"):
        read_table(save(bytes(content)))


@pytest.mark.parametrize("executable", ["", None])
def test_spss_is_read_where_no_second_python_can_start(tmp_path, monkeypatch, executable):
    frame = pd.DataFrame({"size": [1.5, 2.5]})
    pyreadstat.write_sav(frame, path := tmp_path / "t")
    monkeypatch.setattr("sys.executable", executable)
    assert_frame_equal(read_table(path), frame)


def test_the_catalog_beside_a_sas_table_is_read(tmp_path):
    (tmp_path / "formats.sas7bcat").write_bytes(b"no catalog")
    with pytest.raises(InputError, match=r"formats.sas7bcat is a damaged"):
        read_table(written(tmp_path, "sas7bdat"))


def test_a_count_that_is_labelled_none_is_not_missing(tmp_path):
    frame, labels = pd.DataFrame({"children": [0, 1, 2, 3, 0]}), {"children": {0: "None"}}
    pyreadstat.write_sav(frame, path := tmp_path / "t", variable_value_labels=labels)
    assert_frame_equal(read_table(path), frame)


def test_a_name_as_it_is_spelt_goes_before_those_like_it(tmp_path):
    names = ["a_1.csv", "A 1.csv"]
    with zipfile.ZipFile(path := tmp_path / "t.zip", "w") as archive:
        for at, name in enumerate(names):
            archive.writestr(name, f"x,y\n{at},2\n")
    assert [read_table(path, sheet=name)["x"][0] for name in names] == [0, 1]


@pytest.mark.parametrize("content", ["[1, 2, 3]\n", '[\n  "a",\n  "b"\n]\n'])
def test_a_json_list_of_values_is_not_taken_for_delimited_text(save, content):
    with pytest.raises(InputError, match="is JSON, but not of records"):
        read_table(save(content))
