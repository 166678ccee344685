"""Released files whose models use dates, guides, texts, copies, wild values, edits or no target.

Run this module, on a release, to add that format's files.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearkin as nk
from nearkin.persist.migrations import FORMAT_VERSION

RELEASED = Path(__file__).with_name("released")
WORDS = ["red", "oak", "table", "small", "lamp", "steel", "chair", "soft", "rug", "glass", "desk"]

each_released_file = pytest.mark.parametrize(
    "path",
    sorted(RELEASED.glob("*/features/*.nearkin")),
    ids=lambda path: f"{path.parents[1].name}-{path.stem}",
)
pytestmark = pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")


def answers(model, queries):
    """All that a model says of these rows, as arrays by name."""
    X = pd.DataFrame(queries)
    if isinstance(model, nk.NeighborImputer):
        return dict(model.transform(X).items())
    if isinstance(model, nk.NeighborOutliers):
        return {"scores": model.score_samples(X), "marks": model.predict(X)}
    if isinstance(model, nk.SimilarRows):
        return dict(zip(["distances", "rows"], model.kneighbors(X), strict=True))
    heaviest = [np.sort(why.weights)[::-1][:3].sum() for why in model.explain(X)]
    said = {"prediction": model.predict(X), "heaviest": heaviest, "unfamiliar": model.unfamiliar(X)}
    if hasattr(model, "classes_"):
        return said | {"probabilities": model.predict_proba(X), "sets": model.predict_set(X)}
    return said | {"interval": model.predict_interval(X)}


def assert_answers_as_released(model, path):
    released = json.loads(path.with_suffix(".json").read_text())
    said = answers(model, released["queries"])
    for name, expected in released["answers"].items():
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(np.asarray(said[name], float), expected, 1e-5, 1e-6, err_msg=name)
        else:
            assert np.asarray(said[name]).tolist() == expected, name


@each_released_file
def test_a_released_file_answers_as_it_did(path):
    assert_answers_as_released(nk.load(path), path)


@each_released_file
def test_a_released_file_answers_so_when_saved_again(path, tmp_path):
    nk.save(nk.load(path), tmp_path / "again")
    assert_answers_as_released(nk.load(tmp_path / "again"), path)


def goods(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "title": [" ".join(rng.choice(WORDS, 4)) for _ in range(n_rows)],
            "shop": rng.choice(["north", "south", "west"], n_rows),
            "width": rng.normal(50, 10, n_rows).round(2),
            "depth": rng.normal(30, 5, n_rows).round(2),
        }
    )
    price = 6 * X.title.str.contains("oak") + 4 * (X.shop == "west") + 5 * (X.width > 52)
    return X, (price + 0.2 * X.depth + rng.normal(size=n_rows)).round(2)


def dated():
    X, price = goods(160, 0)
    days = pd.date_range("2024-01-01", periods=40).repeat(4)
    X = X.drop(columns="title").assign(day=days.strftime("%Y-%m-%d"))
    price += np.random.default_rng(0).normal(0, 4, 40).repeat(4)
    model = nk.AutoKNNRegressor(effort=0.1).fit(X.assign(day=days), price, time="day")
    later = ["2023-12-01", "2024-01-15", "2024-02-09", "2024-02-11", "2024-06-01", None]
    return model, X[:6].assign(day=later)


def guided():
    X, price = goods(520, 1)
    rows = np.r_[0:520, 0:150]
    labels = np.where(price > price.median(), "dear", "cheap")
    model = nk.AutoKNNClassifier(effort=0.1, text=["title"]).fit(X.iloc[rows], labels[rows])
    assert {"guide", "copies"} <= model.view_weights_.keys()
    return model, pd.concat([X[:3], goods(5, 2)[0]])


def wild():
    X, price = goods(120, 3)
    X = X.drop(columns="title")
    price[0], X.loc[1, "width"] = 1e5, 5e4
    return nk.AutoKNNRegressor(effort=0.1).fit(X, price), X[:6]


def edited():
    X, price = goods(150, 4)
    X["embedding"] = list(
        np.random.default_rng(4).normal(size=(150, 8)).round(2) + price.values[:, None] / 5
    )
    X.loc[140, ["title", "shop"]] = "tall walnut wardrobe", "east"
    model = nk.AutoKNNRegressor(effort=0.1, text=["title"]).fit(X[:140], price[:140])
    model.add_rows(X[140:146], price[140:146], refit=False)
    model.relabel_rows([3], [9.5], refit=False).remove_rows([7], refit=False)
    return model, X[138:].assign(embedding=X.embedding[138:].map(list))


def without_target(estimator):
    X = goods(80, 5)[0]
    X.loc[::7, "width"], X.loc[1::9, "shop"] = np.nan, None
    queries = goods(5, 6)[0]
    queries.loc[0, "width"], queries.loc[1, "shop"], queries.loc[2, "depth"] = np.nan, None, 300
    return estimator.fit(X), queries


MAKERS = {
    "dated": dated,
    "guided": guided,
    "wild": wild,
    "edited": edited,
    "imputer": lambda: without_target(nk.NeighborImputer()),
    "outliers": lambda: without_target(nk.NeighborOutliers()),
    "similar": lambda: without_target(nk.SimilarRows()),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", nk.Notice)
    folder = RELEASED / str(FORMAT_VERSION) / "features"
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in MAKERS.items():
        model, X = make()
        nk.save(model, folder / f"{name}.nearkin")
        queries = json.loads(X.to_json(orient="records"))
        said = answers(nk.load(folder / f"{name}.nearkin"), queries)
        said = {key: np.asarray(value).tolist() for key, value in said.items()}
        if name == "edited" and FORMAT_VERSION == 2:  # It holds no calibration, but fits for one.
            del said["interval"]
        text = json.dumps({"queries": queries, "answers": said})
        (folder / f"{name}.json").write_text(text + "\n")
