"""Files as survey tools, banks, ledgers and spreadsheets in other countries write them."""

import csv
import datetime
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from nearkin import InputError, KNNRegressor, Notice, load, read_table
from nearkin.io.options import ReadOptions
from nearkin.io.sources import open_source
from nearkin.io.training import read_training
from tests.files.samples import column, plain, queries, read_queries, text

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")

MARKS = ["poor", "fine", "good"]
ANSWERS = [[700 + 3 * n, MARKS[n % 3], MARKS[n // 2 % 3], ["ja", "nein"][n % 2]] for n in range(12)]
AMOUNTS = [[f"shop {n % 3}", 5 + n * n % 7, 2.5 * n, 9 - n % 4, n % 5 + 0.5] for n in range(12)]
TICKS = [[700 + n, "Bus" * (n % 2), "Tram" * (n % 3 == 0), MARKS[n % 3]] for n in range(12)]
SCORES = [[700 + n, n % 5 + 1, n * n % 5 + 1, MARKS[n % 3]] for n in range(12)]
IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(4))

HEADERS = [
    ("id,Bed,Food,Again?\n,Response,Response,Open-Ended Response", ANSWERS, "id|Bed|Food|Again?"),
    ("id,Bett,Essen,Wieder?\n,Antwort,Antwort,Antwort", ANSWERS, "id|Bett|Essen|Wieder?"),
    ("id,Rate,,Again?\n,Bed,Food,Response", ANSWERS, "id|Rate: Bed|Rate: Food|Again?"),
    ("id,Rate,,Again?\n,Bed,Food,", ANSWERS, "id|Rate: Bed|Rate: Food|Again?"),
    ("id,Rate,Rate,Again?\nid,Bed,Food,Again?", ANSWERS, "id|Rate: Bed|Rate: Food|Again?"),
    ("Stay\n\nid,Rate,,Again?\n,Bed,Food,Response", ANSWERS, "id|Rate: Bed|Rate: Food|Again?"),
    ("Rate,,Again?\nBed,Food,Response", [r[1:] for r in ANSWERS], "Rate: Bed|Rate: Food|Again?"),
    ("Age,Mark\nOpen-Ended Response,Response", [r[2:] for r in SCORES], "Age|Mark"),
    ("id,How?,,Mark\n,Bus,Tram,Response", TICKS, "id|How?: Bus|How?: Tram|Mark"),
    ("id,Rate,,Mark\n,Bed,Food,Response", SCORES, "id|Rate: Bed|Rate: Food|Mark"),
    ("id,Rate,,Mark\n,1,2,Response", SCORES, "id|Rate: 1|Rate: 2|Mark"),
    (f"id,Q1,Q2,Q3\nID,Rate 1 to 5,Why?,Why?\n{IMPORT_IDS}", SCORES, "id|Q1|Q2|Q3"),
    (f"id,Q1,Q1,Q3\nID,Bed,Food,Again?\n{IMPORT_IDS}", ANSWERS, "id|Q1|Q1.1|Q3"),
    ("V1,Q1,Q2,Q3\nResponse ID,Rate it from 1 to 5,And the food?,Why?", SCORES, "V1|Q1|Q2|Q3"),
    (",In,,Out,\nshop,n,kg,n,kg", AMOUNTS, "shop|In: n|In: kg|Out: n|Out: kg"),
    ("shop,In,In,Out,Out\nshop,n,kg,n,kg", AMOUNTS, "shop|In: n|In: kg|Out: n|Out: kg"),
    (",2023,,2024,\nshop,n,kg,n,kg", AMOUNTS, "shop|2023: n|2023: kg|2024: n|2024: kg"),
    (",A,,B,\nshop,2023,2024,2023,2024", AMOUNTS, "shop|A: 2023|A: 2024|B: 2023|B: 2024"),
    ("shop,In,,Out,\n,n,kg,n,kg\n,(1),(2),(3),(4)", AMOUNTS, "shop|In: n|In: kg|Out: n|Out: kg"),
    ("id,Bed?,,Again?\n,Response,Other,Response", ANSWERS, "id|Bed?|Bed?: Other|Again?"),
    ("Q1,Q2\nAnd the food?,Again?", [row[2:] for row in ANSWERS], "Q1|Q2"),
    ("shop,Jan-24,Feb-24,09:00,10:00", AMOUNTS, "shop|Jan-24|Feb-24|09:00|10:00"),
    (",In,,Out,\nshop,a,b,c,d", AMOUNTS, "shop|a|b|c|d"),
    (",In,In,Out,Out\n,n,kg,n,kg\nshop,,,,", AMOUNTS, "shop|In: n|In: kg|Out: n|Out: kg"),
    ("Sales,,,,\nshop,n,n,n.1,n", AMOUNTS, "shop|n|n.2|n.1|n.3"),
]


@pytest.mark.parametrize(("header", "rows", "names"), HEADERS)
def test_headers_of_several_rows(save, header, rows, names):
    expected = read_table(save(text([names.split("|"), *rows]), "clean.csv"))
    path = save(f"{header}\n{text(rows)}")
    assert expected.shape == (12, len(names.split("|")))
    assert_frame_equal(read_table(path), expected)
    table = read_training(path, "last", keep=[1])
    assert_frame_equal(
        queries(save(f"{header}\n{text(rows[:1])}"), table).isna(), table.X[:1].isna()
    )


def test_a_workbook_has_the_same_header_rules(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["shop", "In", None, "Out", None], [None, "n", "kg", "n", "kg"], *AMOUNTS]:
        book.active.append(row)
    for cells in ("A1:A2", "B1:C1", "D1:E1"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    frame = read_table(tmp_path / "t.xlsx")
    assert (list(frame), len(frame)) == (["shop", "In: n", "In: kg", "Out: n", "Out: kg"], 12)


@pytest.mark.parametrize("names", ["id,a,b,c", "id,a,a,c", "id,a,,c"])
@pytest.mark.parametrize("first", [",poor,fine,ja", ",awful,fine,", ",,,vielleicht", ",good,good,"])
def test_a_first_row_with_gaps_is_data(save, names, first):
    assert len(read_table(save(f"{names}\n{first}\n{text(ANSWERS)}"))) == 13


def test_questions_above_a_table_of_words_are_no_row(save):
    rows = [[MARKS[n % 3], ["ja", "nein"][n % 2]] for n in range(12)]
    frame = read_table(save(text([["Q1", "Q2"], ["Rate the food", "Again?"], *rows])))
    assert (list(frame), frame.to_numpy().tolist()) == (["Q1", "Q2"], rows)


@pytest.mark.parametrize("separator", ";\t|")
def test_decimal_commas_do_not_split_a_file_without_a_header(save, separator):
    lines = (separator.join([f"{n},5", "ab"[n % 2], MARKS[n % 3], "x\n"]) for n in range(12))
    frame = read_table(save("".join(lines)))
    assert (frame.shape, frame["column1"][3]) == ((12, 4), 3.5)


@pytest.mark.parametrize("line", ["{}.5,1.25,1\t\n", "{},1,1;\n"])
def test_a_sign_that_ends_each_line_does_not_outvote_its_commas(save, line):
    assert read_table(save("".join(map(line.format, range(12))))).shape == (12, 3)


def test_addresses_show_no_decimal_mark(save):
    hosts = ["", "192.168.178.1", *(f"192.168.178.{n}" for n in range(101, 120))]
    frame = read_table(save("host;n\n" + "".join(f"{host};2.126\n" for host in hosts)))
    assert (frame["host"][1:].tolist(), frame["n"][0]) == (hosts[1:], 2.126)


@pytest.mark.parametrize(
    "content", ["tree,note\nAsh,dead?\n" + "Oak,\nElm,\n" * 9, "answer\nmaybe?\n" + "yes\nno\n" * 9]
)
def test_one_doubtful_cell_does_not_make_a_row_a_header(save, content):
    assert len(read_table(save(content))) == 19


def test_response_may_be_a_category(save):
    assert len(read_table(save("arm,outcome\nA,Response\nB,Relapse\n"))) == 2


def test_repeated_names_are_told_apart_aloud(save):
    path = save("t,t,y,t\n1,2,a,3\n4,5,b,6\n")
    with pytest.warns(Notice, match="repeats 't'"):
        assert list(read_table(path)) == list(pd.read_csv(path))


@pytest.mark.parametrize("lengths", [[4, 3, 2], [2, 2, 2, 4], [1, 4, 4], [3], [2, 3]])
@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("title", ["", "Field notes\n"])
def test_rows_may_leave_out_their_last_cells(save, lengths, separator, title):
    rows = [
        [MARKS[n % 3], n + 0.5, n * n, "a|b|c d"][: lengths[n % len(lengths)]] for n in range(12)
    ]
    names = ["mark", "mass", "depth", "note"]
    expected = read_table(save(text([names, *([*row, "", "", ""][:4] for row in rows)])))
    short = sum(len(row) < 4 for row in rows)
    with pytest.warns(Notice, match=f"has {short} short rows") as notices:
        assert_frame_equal(read_table(save(title + text([names, *rows], separator))), expected)
    assert len(notices) == 1


@pytest.mark.parametrize("ending", ["7,8", "7,8\n", "7,8\n1,2,x\n7", "north\n"])
def test_a_file_that_is_cut_off_is_reported(save, ending):
    with pytest.raises(InputError, match=r"too few cells.*cut off"):
        read_table(save("a,b,c\n" + "1,2,x\n3,4,y\n" * 3 + ending))


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "cell", ["a|b|c|d", "a;b;c", "a, b, c", "two words", "I do\xa0 \xa0", "1 2 3", "x;y|z w"]
)
def test_separators_are_not_taken_from_inside_cells(save, separator, cell):
    content = io.StringIO()
    rows = [["what they said", "n"], *([cell, n] for n in range(6))]
    csv.writer(content, delimiter=separator).writerows(rows)
    frame = read_table(save(content.getvalue()))
    assert frame.to_dict("list") == {"what they said": [cell.strip()] * 6, "n": [*range(6)]}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["(3.50)", "12", "(1,200.75)"], [-3.5, 12, -1200.75]),
        (["($3.50)", "$12.00", "$(7)", "$ (8.25)"], [-3.5, 12, -7, -8.25]),
        (["3,50-", "1.200,00", "12,-"], [-3.5, 1200, 12]),
        (["3,50- €", "12,00 €", "(4,00 €)"], [-3.5, 12, -4]),
        (["3.50+", "12.00-"], [3.5, -12]),
        (["$ -", "$ (3.50)", "$ 2.00"], [0, -3.5, 2]),
        (["- €", "-2,50 €"], [0, -2.5]),
        (["3.50 DR", "1,200.00 CR", "4.00"], [-3.5, 1200, 4]),
        (["$3.50Cr", "$12.00"], [-3.5, 12]),
        (["3 pm", "11AM", "12 a.m."], [54000, 39600, 0]),
        (["(4%)", "10%"], [-0.04, 0.1]),
        (["R$ 1.200,50", "-R$ 3,00"], [1200.5, -3]),
        (["CHF 1'200.50", "CHF 12.–"], [1200.5, 12]),
        (["12,345", "80", "0"], [12345, 80, 0]),
        ([f"{n}.25-" for n in range(20)], [-n - 0.25 for n in range(20)]),
        (["08:30", "0:05:30.5", "3:05 PM", "12:00 a.m.", "9h15"], [30600, 330.5, 54300, 0, 33300]),
        (["36:00:00", "1:00:00"], [129600, 3600]),
        (["5000000000000000000", "12"], [5e18, 12]),
    ],
)
def test_amounts_and_times(save, cells, values):
    path = save(column(*cells))
    np.testing.assert_allclose(read_table(path)["x"], values)
    table = read_training(path, "other", keep=["x"])
    np.testing.assert_allclose(queries(save(column(cells[0]), "one.csv"), table)["x"], values[:1])


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("city\nNew York\nSan Jose\n", ["city"]),
        ("when\n2024-01-01 10:00\n2024-01-02 11:00\n", ["when"]),
        ("order date\n2024-01-01 10:00\n2024-01-02 11:00\n", ["order date"]),
        ("tags\nred|big|old\nold|red|big\n", ["tags"]),
        ("Pets\nkind|size\ncat|small\ndog|small\n", ["kind", "size"]),
        pytest.param("note;n\n" + ('"' + "a, b\n" * 70 + '";1\n') * 2, ["note", "n"], id="letters"),
        ("Sales\nx y\n1 2\n3 4\n", ["x", "y"]),
        ("# x y z\n1 2 5\n3 4 1\n", ["x", "y", "z"]),
        ("a b c\n1 x|y 3\n2 y|z 4\n", ["a", "b", "c"]),
        ("last, first;town\nLee, Ann;Ely\nKim, Bo;York\n", ["last, first", "town"]),
        ("Report, final\nx;y\n1,5;a\n2,5;b\n", ["x", "y"]),
    ],
)
def test_the_header_shows_the_separator(save, content, names):
    frame = read_table(save(content))
    assert (list(frame), len(frame)) == (names, 2)


def test_a_program_that_pads_its_numbers_is_grouping_thousands(save):
    assert read_table(save("x;y\n950;a\n1.200;b\n"))["x"].tolist() == [950, 1200]


def test_times_are_numbers_in_a_frame_too(save):
    times = pd.DataFrame({"x": [datetime.time(8), datetime.time(20, 30)]})
    model = KNNRegressor(1).fit(times, [1, 2])
    (block,) = read_queries(save("x\n7:00 PM\n09:10\n"), model.column_kinds_)
    assert model.predict(block.X).tolist() == [2, 1]
    assert model.predict({"x": "19:00"}).tolist() == [2]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", [f"8944{n:016}" for n in range(30)]),
        ("x", ["4111111111111111", "378282246310005"]),
        ("x", [*map(str, range(1_500)), "90071992547409921", "90071992547409922"]),
        ("x", ["-7300000000000000001", "-7300000000000000002", "15"]),
        ("x", ["123 456 789 012 345 678", "123 456 789 012 345 679"]),
        ("x", ["1:23.45", "2:05.10"]),
        ("x", ["4dr", "2dr", "5"]),
        ("version", ["3.9", "3.10", "3.1"]),
        ("host", ["172.120.100.255", "192.168.178.101"]),
        ("AppVersion", ["10.11.12", "12.10.11", "2", "2.1-beta"]),
        ("python", ["3.10.12", "3.11.10", "3.9.18"]),
        ("x", ["1.2.10", "2.0.11", "4.1.3"]),
        ("x", ["(1)", "(2)", "(3)"]),
        ("x", ["OUT-12", "OUT-14"]),
        ("x", ["SET-12", "MAG-14", "BOX-15"]),
        ("x", ["Mar-02", "Mar-30", "Apr-15"]),
        ("x", ["9:00-10:00", "10:00-11:00"]),
        ("x", ["16:9", "4:3", "16:10"]),
    ],
)
def test_codes_and_versions_stay_as_typed(save, name, cells):
    path = save(name + column(*cells)[1:])
    assert read_table(path)[name].tolist() == cells


@pytest.mark.parametrize(
    ("cells", "moment"),
    [
        (["2022/03/25 9:07:00 am GMT-3"], "2022-03-25 12:07"),
        (["2022/03/25 9:07:00 PM GMT+5:30"], "2022-03-25 15:37"),
        (["2022/03/25 9:07:00 p. m. EST"], "2022-03-26 02:07"),
        (["Fri Mar 25 2022 09:07:00 GMT+0100 (Central European Time)"], "2022-03-25 08:07"),
        (["2022-03-25 09:07:00,25 +0530"], "2022-03-25 03:37:00.25"),
        (["2022-03-25 09:07-11"], "2022-03-25 20:07"),
        (["2022-03-25 09:07 EST", "2022-03-25 09:07"], "2022-03-25 14:07"),
        (["2022-03-25T09:07:00+01:00[Europe/Paris]"], "2022-03-25 08:07"),
        (["2022-03-25 09:07:00 +0100 CET"], "2022-03-25 08:07"),
        (["25MAR2022:09:07:00"], "2022-03-25 09:07"),
        (["3/25/2022 9 PM NZDT"], "2022-03-25 08:00"),
        (["25.03.2022 г."], "2022-03-25"),
        (["2022年3月25日 星期五 9:07"], "2022-03-25 09:07"),
        (["2022M03", "2022-Apr"], "2022-03-01"),
        (["Mar-98", "Apr-98"], "1998-03-01"),
        (["Okt '22", "Dez '22"], "2022-10-01"),
        (["2022年3月25日 9時07分"], "2022-03-25 09:07"),
        (["2022年3月"], "2022-03-01"),
        (["2022년 3월 25일"], "2022-03-25"),
        (["2022. 3. 25. 오후 9:07:00"], "2022-03-25 21:07"),
        (["2022/3/25 下午9:07:00"], "2022-03-25 21:07"),
        (["25. 3. 2022."], "2022-03-25"),
        (["25.3.22", "14.4.22"], "2022-03-25"),
        (["25.03.2022 klo 9.07.30"], "2022-03-25 09:07:30"),
        (["25. März 2022, 09:07 Uhr"], "2022-03-25 09:07"),
        (["Freitag, 25. März 2022", "samedi 26 mars 2022"], "2022-03-25"),
        (["2022. mar. 25."], "2022-03-25"),
        (["9:07 PM 3/25/2022"], "2022-03-25 21:07"),
        (["25 de marzo de 2022"], "2022-03-25"),
        (["1er févr. 2022 à 9h07"], "2022-02-01 09:07"),
    ],
)
def test_dates_of_other_locales(save, cells, moment):
    assert read_table(save(column(*cells)))["x"][0] == pd.Timestamp(moment)


def test_a_short_year_that_may_come_first_is_asked_about(save):
    path = save(column("21-01-14", "21-02-15", "21-03-28", "22-04-30"))
    with pytest.raises(InputError, match="'21-01-14' may have its year first or last"):
        read_table(path)
    assert read_table(path, dates="day-first")["x"][0] == pd.Timestamp("2014-01-21")
    with pytest.raises(InputError, match=r"year first or last.*to_datetime"):
        KNNRegressor(1).fit(pd.read_csv(path), range(4))


def test_an_offset_belongs_to_its_own_cell(save):
    times = read_table(save(column("2022-03-25 09:07+02:00", "2022-03-25 09:07")))["x"]
    assert times.dt.hour.tolist() == [7, 9]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("gbk", ["地区", "华北", "华东", "西南"]),
        ("big5", ["縣市", "台北", "高雄", "花蓮"]),
        ("shift_jis", ["商品名", "りんご", "みかん", "バナナ"]),
        ("euc_kr", ["지역", "서울", "부산", "인천"]),
        ("cp1251", ["город", "Москва", "Пермь", "Самара"]),
        ("iso8859-5", ["город", "Москва", "Пермь", "Самара"]),
        ("cp866", ["город", "Москва", "Пермь", "Самара"]),
        ("ISO-8859-2", ["miejscowość", "Śląsk", "Gdańsk", "Łódź"]),
        ("cp1253", ["πόλη", "Αθήνα", "Πάτρα", "Βόλος"]),
        ("cp1250", ["miejscowość", "Łódź", "Wrocław", "Białystok"]),
        ("gbk", ["性别", "男", "女"]),
        ("cp1250", ["město", "Plzeň", "Třebíč", "Děčín"]),
        ("cp1254", ["Şehir", "İzmir", "Diyarbakır", "Muğla"]),
        ("cp1257", ["miestas", "Klaipėda", "Šiauliai", "Panevėžys"]),
        ("mac_roman", ["Größe", "München", "Düsseldorf", "Köln"]),
        ("cp1252", ["país", "González", "Núñez", "Martín"]),
        ("cp1252", ["(µg/l)", "20°", "m³", "José"]),
        ("cp1252", ["Größe", "Conceição", "España", "l’été"]),
        ("cp1252", ["price", "£5–£10", "££", "créé"]),
        ("cp1252", ["name", "Muñoz", "Smith"]),
    ],
)
def test_encodings(save, monkeypatch, encoding, words):
    if encoding in ("cp1250", "ISO-8859-2"):
        monkeypatch.setattr("locale.getencoding", lambda: encoding)
    rows = [[word, n + 0.5, "ab"[n % 2]] for n, word in enumerate(words[1:] * 4)]
    path = save(text([[words[0], "n", "y"], *rows]).encode(encoding))
    assert read_table(path)[words[0]].tolist() == words[1:] * 4
    one_row = save(text(rows[:1]).encode(encoding), "one.csv")
    assert queries(one_row, read_training(path, "y"))[words[0]].tolist() == words[1:2]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("euc_jp", ["name", "国立市", "川崎市中原区", "南房総市"]),
        ("cp1250", ["miejscowość", "Łódź", "Wrocław", "Białystok"]),
        ("cp1252", ["name", "Strøm", "don’t"]),
    ],
)
def test_a_guess_at_a_code_page_is_shown_since_few_words_can_mislead_it(save, encoding, words):
    path = save(text([[word, n or "n"] for n, word in enumerate(words)]).encode(encoding))
    with pytest.warns(Notice, match=r"is read as \S+, with '.*--encoding"):
        read_table(path)
    assert read_table(path, encoding=encoding)[words[0]].tolist() == words[1:]


@pytest.mark.parametrize("head", ["x,y", '"x","y"', ",y", "1st,y"])
def test_a_byte_order_mark_is_seen_whatever_follows_it(save, head):
    path = save(f"{head}\n1,2\n3,4\n".encode("utf-8-sig"))
    assert open_source(path, ReadOptions()).layout.encoding == "utf-8-sig"


@pytest.mark.parametrize("shift", range(4))
def test_the_sample_of_a_long_file_may_end_within_a_letter(save, shift):
    frame = read_table(save("n" + "x" * shift + "\n" + "北\n" * 40_000))
    assert set(frame.iloc[:, 0]) == {"北"}


@pytest.mark.parametrize("form", ["{}€", "{} €", "£{}", "{}°C"])
def test_amounts_with_a_sign_of_windows_1252(save, form):
    amounts = [n * 7.25 for n in range(40)]
    rows = [["town", "price"], *(["Leeds", form.format(amount)] for amount in amounts)]
    assert read_table(save(text(rows).encode("cp1252")))["price"].tolist() == amounts


@pytest.mark.parametrize("sign", "\x01\x1f")
def test_a_control_character_may_separate_cells(save, sign):
    assert read_table(save(text(separator=sign)), separator=sign).shape == (5, 5)


def test_reading_does_not_load_scikit_learn(save):
    script = "import sys, nearkin; nearkin.read_table(sys.argv[1]); print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, save(text())]).strip() == b"False"


@pytest.mark.parametrize("block_rows", [1, None])
@pytest.mark.parametrize("blank", ["", '""', " "])
@pytest.mark.parametrize(("kind", "cell"), [("number", "2.5"), ("category", "New York")])
def test_one_column_to_predict_keeps_its_blank_rows(save, kind, cell, blank, block_rows):
    path = save("\r\n".join(["x", blank, cell, cell, blank, blank, cell, "", ""]))
    X = pd.concat(block.X for block in read_queries(path, {"x": kind}, block_rows=block_rows))
    assert X["x"].isna().tolist() == [True, False, False, True, True, False]
    (block,) = read_queries(save(f"x\r\r\n{cell}\r\r\n{cell}\r\r\n"), {"x": kind})
    assert len(block.X) == 2


def test_a_model_of_format_1_reads_its_files_as_it_did(save):
    record = load(
        Path(__file__).parents[1] / "model_files/released/1/from-file.nearkin"
    ).table_format_
    path = save("城市,x,y\n北京,(1.5),a\n上海,2.5,b\n".encode("gbk"))
    table = read_training(path, "y", ReadOptions(encoding="cp1252", numeric=["x"]))
    habits = {name: record[name] for name in ("code_page", "ledger")}
    assert habits == {"code_page": "cp1252", "ledger": False}
    (block,) = read_queries(path, table.kinds, table.table_format | habits)
    assert list(block.X) == ["³ÇÊÐ", "x"]
    assert block.X["x"].isna().tolist() == [True, False]


def test_the_model_settles_how_a_header_and_a_column_are_read(save):
    path = save("id,Rate,,Again?\n,Bed,Food,Response\n" + text(SCORES))
    (block,) = read_queries(path, {"column1": "number", "Bed": "number", "Food": "number"})
    assert plain(block.X).to_numpy().tolist() == [row[:3] for row in SCORES]
    (block,) = read_queries(
        save("version,y\n3.10.13,a\n"), {"version": "date"}, None, ReadOptions(dates="day-first")
    )
    assert block.X["version"][0] == pd.Timestamp("2013-10-03")


ROW = st.tuples(
    st.text("abé東 ,;|\t\"'\n", max_size=6).map(lambda word: f"w{word}w"),
    st.none() | st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
    st.none() | st.datetimes(datetime.datetime(1700, 1, 1)).map(lambda t: t.replace(microsecond=0)),
    st.sampled_from(["007", "012", "4100000000000000001"]),
)


@given(
    rows=st.lists(ROW, max_size=8),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    marks=st.sampled_from([(".", ""), (".", ","), (",", "."), (",", "\xa0")]),
    negative=st.sampled_from(["-{}", "({})", "{}-"]),
    date_form=st.sampled_from(["%Y-%m-%d %X", "%d.%m.%Y %H.%M.%S", "%m/%d/%Y %I:%M:%S %p"]),
    above=st.sampled_from(["", "Exported today\n\n"]),
)
@settings(max_examples=60)
def test_a_typed_table_comes_back(
    tmp_path_factory, rows, separator, quoting, encoding, marks, negative, date_form, above
):
    rows = [*rows, *[("last", 0.5, datetime.datetime(2020, 1, 31), "007")] * 2]

    def amount(value):
        spelt = f"{abs(value):,.2f}".translate(str.maketrans({".": marks[0], ",": marks[1]}))
        return negative.format(spelt) if value < 0 else spelt

    names, content = ["word", "amount", "when", "code"], io.StringIO()
    cells = [
        (w, "" if a is None else amount(a), t and t.strftime(date_form), c) for w, a, t, c in rows
    ]
    csv.writer(content, delimiter=separator, quoting=quoting).writerows([names, *cells])
    path = tmp_path_factory.getbasetemp() / "typed.csv"
    path.write_bytes((above + content.getvalue()).encode(encoding))
    expected = pd.DataFrame(rows, columns=names).astype({"amount": float, "when": "M8[us]"})
    assert_frame_equal(read_table(path), expected)


@pytest.mark.parametrize("form", ["{month:02}.{year}", "{month}.{year}", "{year}.{month:02}"])
def test_months_with_a_point_are_dates(save, form):
    months = pd.date_range("2023-08-01", periods=15, freq="MS")
    cells = [form.format(month=one.month, year=one.year) for one in months]
    path = save("x;rent;y\n" + "".join(f"{cell};1,250;a\n{cell};0,5;b\n" for cell in cells))
    table = read_training(path, "y")
    assert (table.X["x"][::2].tolist(), table.layout.decimal) == (months.tolist(), ",")
    assert queries(save(f"x;rent\n{cells[3]};2\n", "one.csv"), table)["x"][0] == months[3]
    assert KNNRegressor(1).fit(pd.DataFrame({"x": cells}), range(15)).column_kinds_["x"] == "date"


@pytest.mark.parametrize(
    "cells",
    [
        ["1.2024", "1.1987", "1.2003"],
        ["11.2024", "12.2024", "12.3"],
        ["2024.08", "2024.17"],
        ["1.1", "1.10", "2.5", "2.50"],
        ["1.1", "1.10", "1.05", "1.11"],
        ["1.10", "1.11", "1.20"],
    ],
)
def test_decimals_that_resemble_months_or_versions_are_numbers(save, cells):
    assert read_table(save(column(*cells)))["x"].tolist() == list(map(float, cells))


@pytest.mark.parametrize("name", ["acc_ver", "version", "firmware"])
@pytest.mark.parametrize("cells", [["-0.5", "1.25", "0.75"], [f"9.{n}" for n in range(60, 90)]])
def test_measurements_are_numbers_under_any_name(save, name, cells):
    assert read_table(save(name + column(*cells)[1:]))[name].tolist() == list(map(float, cells))


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [("version", ["1.0", "2.1"], "versions"), ("day", ["25.3.22", "25.4.23"], "dates")],
)
def test_a_name_breaks_a_tie_aloud(save, name, cells, kind):
    with pytest.warns(Notice, match=f"By its name, they are taken for {kind}"):
        found = read_table(save(name + column(*cells)[1:]))[name]
    assert (found.tolist() == cells) == (kind == "versions")


def test_a_name_does_not_override_dates_or_versions(save):
    assert read_table(save("version\n25.03.2022\n26.04.2022\n"))["version"].dtype.kind == "M"
    assert read_table(save("update\n3.10.12\n3.11.0\n"))["update"].tolist() == ["3.10.12", "3.11.0"]


@pytest.mark.parametrize("repeats", [1, 1_200])
def test_sections_are_not_merged(save, repeats):
    cells = ["2.1", "2.9"] * repeats + ["2.10"]
    with pytest.raises(InputError, match=r"'2.10' is also there .* --categorical 'x'"):
        read_table(save(column(*cells)))
    assert read_table(save(column(*cells)), numeric="x")["x"].iloc[-1] == 2.1
    assert read_table(save(column(*cells, "2.11")))["x"].tolist() == [*cells, "2.11"]


@pytest.mark.parametrize(
    "lines",
    [
        ["full name", "Ann Lee", "Bo Kim", "Ann Roy"],
        ["home town", "New York", "San Jose", "New Delhi", "New York", "Paris"],
        ["how it was", "not at all", "a fair bit", "all the time"],
        ["what do you think", "I do like it", "it is not bad", "ask me next year"],
        ["meeting room", "Room 12", "Room 14"],
    ],
)
def test_one_column_of_phrases_is_not_split(save, lines):
    assert read_table(save("\n".join(lines))).to_dict("list") == {lines[0]: lines[1:]}


def test_words_with_spaces_between_are_split_aloud_or_by_the_models_names(save):
    with pytest.warns(Notice, match="'red a' are read as several columns.*--separator comma"):
        assert read_table(save("x y\nred a\nblue b\nred b\n")).shape == (3, 2)
    (block,) = read_queries(save("x y\nred a\nblue b\n"), {"x": "category", "y": "category"})
    assert block.X.shape == (2, 2)
