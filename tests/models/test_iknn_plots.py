import pickle
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb, to_rgba
from matplotlib.text import Text
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

from nearkin import InputError, Notice, ikNNClassifier, ikNNRegressor
from nearkin.render.style import INK, class_colour
from tests.models.estimators import mixed_table

IRIS, CODES = load_iris(return_X_y=True, as_frame=True)
SPECIES = np.array(["setosa", "versicolor", "virginica"])[CODES]


@pytest.fixture(scope="module")
def model():
    return ikNNClassifier().fit(IRIS, SPECIES)


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def stars(axes):
    (star,) = (c for c in axes.collections if np.array_equal(c.get_facecolor(), [to_rgba("red")]))
    return star.get_offsets().tolist()


def rings(axes):
    (ring,) = (c for c in axes.collections if np.array_equal(c.get_edgecolor(), [to_rgba(INK)]))
    return np.asarray(ring.get_offsets())


def shade_at(axes, x, y):
    """The class whose colour the background has at a place."""
    (image,) = axes.images
    left, right, bottom, top = image.get_extent()
    picture = image.get_array()
    up, across = np.multiply(
        [(y - bottom) / (top - bottom), (x - left) / (right - left)], picture.shape[:2]
    )
    ink = 1 - picture[int(up), int(across)]
    inks = 1 - np.array([to_rgb(class_colour(code)) for code in range(3)])
    return np.argmax(inks @ ink / np.linalg.norm(inks, axis=1))


def ticks(side):
    return dict(
        zip((t.get_text() for t in side.get_ticklabels()), side.get_ticklocs(), strict=True)
    )


def test_each_panel_shows_its_space_and_the_row_in_original_units(model):
    row = IRIS.iloc[120]
    figure = model.graph_2d_spaces(row, 120, "virginica")
    assert len(figure.axes) == 5
    for axes, space in zip(figure.axes, model.spaces_, strict=True):
        names = tuple(label.split("\n")[0] for label in (axes.get_xlabel(), axes.get_ylabel()))
        assert names == space.columns
        assert stars(axes) == [row[list(names)].tolist()]
        assert f"weight {space.weight:.0%}" in axes.get_title()
        assert "Says virginica" in axes.get_title()
    assert figure.get_suptitle().startswith("Row 120: predicted virginica")
    assert figure.get_suptitle().endswith("correct")


def test_rings_verdict_and_regions_are_the_models_own():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 2)) * [1, 500] + [0, 7000]
    y = (X[:, 0] > 0) * (1 + (X[:, 1] > 7000))
    model, row = ikNNClassifier(7).fit(X, y), np.array([0.1, 6900])
    (axes,) = model.graph_2d_spaces(row).axes
    nearest = np.argsort(np.linalg.norm((X - row) / X.std(axis=0), axis=1))[:7]
    assert sorted(rings(axes).tolist()) == sorted(X[nearest].tolist())
    shares = model.predict_proba([row])[0]
    assert f"Says {shares.argmax()} ({shares.max():.0%})" in axes.get_title()
    places = [[-1, 6500], [-1, 7600], [1, 6500], [1, 7600]]
    assert [shade_at(axes, *place) for place in places] == [0, 0, 1, 2]


def test_the_whole_model_needs_no_row_and_drawing_changes_nothing(model):
    before = pickle.dumps((model.spaces_, model.predict_proba(IRIS))), set(vars(model))
    figure = model.graph_2d_spaces(num_spaces_shown=2)
    assert len(figure.axes) == 2
    assert "Showing 2 of 5 spaces" in words(figure)
    assert "this row" not in words(figure)
    assert (pickle.dumps((model.spaces_, model.predict_proba(IRIS))), set(vars(model))) == before


@pytest.mark.parametrize(
    "form",
    [np.array, list, dict, lambda row: row[::-1], lambda row: row.to_frame().T, pd.Series.tolist],
)
def test_any_form_of_row(model, form):
    row = IRIS.iloc[120]
    (axes,) = model.graph_2d_spaces(form(row), num_spaces_shown=1).axes
    assert stars(axes) == [row[list(model.spaces_[0].columns)].tolist()]


@pytest.mark.parametrize(("given", "ending"), [(1, "correct"), (2, "is 2"), (0, "correct")])
def test_true_class_is_a_value_first_and_then_an_index(given, ending):
    model = ikNNClassifier(num_best_spaces=1).fit(IRIS, CODES + 1)
    assert model.graph_2d_spaces(IRIS.iloc[0], 0, given).get_suptitle().endswith(ending)


def test_categories_and_missing_cells_have_their_own_places():
    X = pd.DataFrame(
        {"town": ["Ayr", "Bath", None] * 30, "age": np.r_[np.arange(20.0, 80), [np.nan] * 30]}
    )
    model = ikNNClassifier(5).fit(X, np.where(X.age.isna(), 2, X.town == "Bath"))
    (axes,) = model.graph_2d_spaces({"town": "Bath", "age": None}).axes
    towns, gap = ticks(axes.xaxis), ticks(axes.yaxis)["(missing)"]
    assert set(towns) == {"Ayr", "Bath", "(missing)"}
    assert stars(axes) == [[towns["Bath"], gap]]
    places = [(towns["Ayr"], 70), (towns["Bath"], 70), (towns["Ayr"], gap)]
    assert [shade_at(axes, *place) for place in places] == [0, 1, 2]


def test_dates_regression_and_a_row_with_nothing_in_it():
    X, _, amount = mixed_table()
    model = ikNNRegressor(num_best_spaces=3).fit(X[["joined", "colour", "size"]], amount)
    text = words(model.graph_2d_spaces(X.iloc[3], 3, 2.5))
    assert f"predicted {model.predict(X[3:4])[0]:.4g}; the true value is 2.5" in text
    assert f"this row: {X.joined[3]:%Y-%m-%d}" in text
    text = words(model.graph_2d_spaces([None] * 3, num_spaces_shown=1))
    assert f"Says {amount.mean():.4g}" in text
    assert "Every cell of the row is missing" in text


def test_one_column():
    model = ikNNClassifier().fit(IRIS.iloc[:, 2:3], CODES)
    (axes,) = model.graph_2d_spaces([4.2]).axes
    assert stars(axes) == [[4.2, 0]]
    assert [shade_at(axes, x, 0.5) for x in (1.5, 4, 6)] == [0, 1, 2]


def test_nineteen_classes_and_fifty_thousand_rows():
    X = np.random.default_rng(0).random((50_000, 2))
    y = np.char.add("disease ", (X[:, 0] * 19).astype(int).astype(str))
    X[0] = -30, 0.5
    figure = ikNNClassifier(scale=None).fit(X, y).graph_2d_spaces(X[1])
    (axes,), handles = figure.axes, figure.legends[0].legend_handles[:19]
    assert len({(handle.get_color(), handle.get_marker()) for handle in handles}) == 19
    assert sum(len(dots.get_offsets()) for dots in axes.collections) < 2100
    assert "2,000 of 50,000 rows" in words(figure)
    assert axes.get_xlim()[0] > -1
    assert len(rings(axes.child_axes[0])) == 15


def test_regions_are_lettered_where_colours_repeat():
    x = np.arange(200.0)
    y = np.char.add("class ", (x // 20).astype(int).astype(str))
    figure = ikNNClassifier(3).fit(x[:, None], y).graph_2d_spaces()
    keys = sorted(figure.axes[0].texts, key=lambda key: key.get_position()[0])
    assert "".join(key.get_text() for key in keys) == "ABCDEFGHIJ"
    assert "J: class 9" in words(figure)


def test_users_text_stays_text():
    X = pd.DataFrame({"$x^$": np.arange(30.0), "\x1b[31m": ["$\\bad$", "_b", "=1+1"] * 10})
    model = ikNNClassifier(3).fit(X, ["$a^$", "_hidden"] * 15)
    figure = model.graph_2d_spaces(X.iloc[0], "$^$", "$a^$")
    figure.savefig(BytesIO(), dpi=30)
    assert "\x1b" not in words(figure)
    assert "_hidden" in words(figure.legends[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((IRIS.iloc[0], 0, "rose"), "The classes are 'setosa', 'versicolor' and 'virginica'"),
        ((IRIS.iloc[0], 0, 3), "neither a class nor the index"),
        ((IRIS,), "150 rows"),
        (([1, 2],), "expecting 4 features"),
        ((IRIS.iloc[0, 1:],), "sepal length"),
        ((None, None, None, 0), "num_spaces_shown=0"),
    ],
)
def test_mistakes_are_named(model, arguments, message):
    with pytest.raises(InputError, match=message):
        model.graph_2d_spaces(*arguments)


def test_nothing_to_draw(model):
    with pytest.raises(NotFittedError):
        ikNNClassifier().graph_2d_spaces()
    with pytest.raises(InputError, match="No column varies"):
        ikNNClassifier().fit([[1], [1]], [0, 1]).graph_2d_spaces()
    with pytest.warns(Notice, match="No row was given"):
        model.graph_2d_spaces(row_idx=3, num_spaces_shown=1)
