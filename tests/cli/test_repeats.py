"""An option that has one value is given once."""

import pytest
from typer.core import TyperOption
from typer.main import get_command

from nearkin.cli.app import app
from tests.cli.running import invoke, refusal


@pytest.mark.parametrize("name", get_command(app).commands)
def test_no_option_of_one_value_is_taken_twice(name):
    for option in get_command(app).commands[name].params:
        if isinstance(option, TyperOption) and not option.multiple:
            spellings = [*option.opts, *option.secondary_opts]
            value = [] if option.is_flag else ["1"] * option.nargs
            result = invoke(name, spellings[0], *value, spellings[-1], *value)
            assert result.exit_code == 2
            assert "is given 2 times" in result.stderr


def test_a_parameter_is_set_once(table):
    twice = ["--set", "n_neighbors=3", "--set", "n-neighbors=5"]
    assert "'n_neighbors' twice" in refusal("fit", table, "--target", "last", *twice)
