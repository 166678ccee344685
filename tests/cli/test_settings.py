import math

import pytest

from nearkin.cli.settings import parse_class_weights, parse_settings


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("7", 7),
        ("1.5", 1.5),
        ("inf", math.inf),
        ("3,9", (3, 9)),
        ("(3, 9)", (3, 9)),
        ("None", None),
        ("false", False),
        ("inverse_distance", "inverse_distance"),
        ("simple majority", "simple majority"),
        ("print(1)", "print(1)"),
    ],
)
def test_values_are_read_as_typed_and_never_run(text, value):
    parsed = parse_settings([f"some-name = {text}"])["some_name"]
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize(
    ("typed", "classes", "meant"),
    [
        ("die", ["DIE", "LIVE"], "DIE"),
        ("die", ["DIE", "die"], "die"),
        ("1", [0.5, 1.0], 1.0),
        ("'a b'", ["a  b", "c"], "a  b"),
        ("007", ["7", "007"], "007"),
    ],
)
def test_a_class_is_found_by_its_spelling_or_else_one_alike(typed, classes, meant):
    assert parse_class_weights([f"{typed}=2"], classes) == {meant: 2}
