import pytest

from nearkin.render.text import exact_number, listed, number, percent, printable


def test_printable_spells_out_what_would_act():
    assert printable("a\x1b[31m\n\u202eé\u200d") == "a\\x1b[31m\\n\\u202eé\u200d"
    assert printable("measurement_of_channel_12", 10) == "measur…_12"


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (1e-10, "0%"), (0.001, "<1%"), (0.426, "43%"), (0.999, ">99%"), (1, "100%")],
)
def test_only_certainty_is_written_as_certainty(share, text):
    assert percent(share) == text


def test_numbers():
    assert [number(value) for value in (-0.0, 0.123456, 1234567.8)] == ["0", "0.1235", "1,234,568"]
    typed = ["2024", "0.085", "1234567.89", "1700000000003", "1700000001.61"]
    assert [exact_number(float(text)) for text in typed] == typed
    assert exact_number(1 / 3) == "0.333333"


def test_lists():
    assert [listed(list("abcd"[:n]), 2) for n in (0, 1, 2, 4)] == [
        "",
        "a",
        "a and b",
        "a, b and 2 more",
    ]
