import numpy as np
import pandas as pd
import pytest

from nearkin import KNNRegressor
from nearkin.tables.series import series_columns


def named_series(frame):
    model = KNNRegressor().fit(frame.drop(columns="y"), frame["y"], time="day")
    return {model.schema_.used[j].name for j in series_columns(model.ensemble_.examples)}


def with_noise(frame, random):
    n = len(frame)
    colour = random.choice(list("rgb"), n)
    return frame.assign(colour=colour, count=random.integers(20, size=n), y=random.normal(size=n))


@pytest.mark.parametrize(
    "keys", [{}, {"shop": list("abcde")}, {"shop": range(7), "item": list("abcd")}]
)
def test_a_panel_is_known_by_its_shape_though_some_rows_are_absent(keys):
    grid = pd.MultiIndex.from_product([range(60), *keys.values()], names=["day", *keys])
    frame = with_noise(grid.to_frame(index=False), np.random.default_rng(0))
    assert named_series(frame.sample(frac=0.8, random_state=0)) == set(keys)


@pytest.mark.parametrize(("effect", "expected"), [(0, set()), (1, {"area"})])
def test_among_sales_it_is_the_category_that_sets_the_level(effect, expected):
    random = np.random.default_rng(0)
    day, area = random.integers(50, size=2000), random.integers(12, size=2000)
    frame = with_noise(pd.DataFrame({"day": day, "area": [f"a{n}" for n in area]}), random)
    frame["y"] += effect * random.normal(size=12)[area]
    assert named_series(frame) == expected
