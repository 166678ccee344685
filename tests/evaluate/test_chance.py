import numpy as np
import pytest

from nearkin.tables.chance import FALSE_ALARMS, beyond_chance


@pytest.mark.parametrize("tests", [1, 5])
def test_a_search_of_noise_finds_something_at_the_stated_rate(tests):
    noise = np.random.default_rng(0).normal(size=(1500, tests, 200))
    found = [any(beyond_chance(gains, tests=tests) for gains in search) for search in noise]
    assert np.mean(found) == pytest.approx(FALSE_ALARMS, abs=0.012)


def test_rows_of_one_unit_are_one_piece_of_evidence():
    units = np.repeat(np.arange(4), 100)
    gains = np.array([3.0, -1, 1, -1])[units]
    assert beyond_chance(gains)
    assert not beyond_chance(gains, units)
