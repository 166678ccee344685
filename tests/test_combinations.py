"""The promises hold for any mix of features, after any sequence of steps.

To extend it, add one function: a `@feature` changes the table, or what `fit` and the estimator are
given; a `@rule` is a step; an `@invariant` is checked after every step. For a long run with new
seeds, set NEARKIN_COMBINATIONS to a number of examples.
"""

import json
import os
import shutil
import tempfile
import zipfile
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import nearkin as nk

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")

N_SPARE, N_QUERIES = 60, 12
WORDS = ["red", "oak", "table", "small", "lamp", "steel", "chair", "soft", "rug", "glass", "desk"]
FRAMES = {
    "pandas": lambda frame: frame.reset_index(drop=True),
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}
ESTIMATORS = [
    nk.AutoKNNRegressor(0.1),
    nk.AutoKNNClassifier(0.1),
    nk.KNNRegressor("auto"),
    nk.KNNClassifier(weights="distance"),
    nk.FASBIRClassifier(5),
    nk.ikNNClassifier(),
]


@dataclass
class Table:
    """The first `n_fitted` rows are fitted, the next may be added, and the last are queries."""

    X: pd.DataFrame
    y: np.ndarray
    n_fitted: int
    facts: dict = field(default_factory=dict)
    """Arguments of `fit` that name columns."""
    parameters: dict = field(default_factory=dict)
    """For the estimators that have them."""


FEATURES = {}


def feature(change):
    """Features apply in the order in which they are written."""
    FEATURES[change.__name__] = change
    return change


@feature
def categories(table, rng):
    shops = rng.choice(["north", "south", "west", None], len(table.X), p=[0.4, 0.3, 0.2, 0.1])
    table.X["shop"] = [f"stall-{row:04}" if row % 9 == 0 else s for row, s in enumerate(shops)]
    table.y += 2 * (shops == "west")


@feature
def text(table, rng):
    words = rng.choice(WORDS, (len(table.X), 4))
    table.X["title"] = [" ".join([*some, f"mk{row:04}"]) for row, some in enumerate(words)]
    table.y += 3 * (words == "oak").any(axis=1)


@feature
def vectors(table, rng):
    table.X["embedding"] = list(rng.normal(size=(len(table.X), 3)) + table.y[:, None] / 3)


@feature
def gaps(table, rng):
    table.X.loc[rng.random(len(table.X)) < 0.1, "depth"] = np.nan


@feature
def dates(table, rng):
    days = np.sort(rng.integers(0, 400, len(table.X)))
    table.X["day"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")
    if rng.random() < 0.5:
        table.X["day"] = table.X["day"].dt.strftime("%Y%m%d").astype(int)
    table.y += days / 200
    table.facts["time"] = "day"


@feature
def rising_prices(table, rng):
    if "day" in table.X:
        table.y += np.arange(len(table.y)) * 8 / len(table.y)


@feature
def comparables(table, rng):
    if rng.random() < 0.5:
        table.parameters |= {"voters": 12, "within": {"depth": 1.5}}


@feature
def monotonic_columns(table, rng):
    if not table.parameters and rng.random() < 0.5:
        table.parameters["monotonic_cst"] = {"width": 1}


@feature
def groups(table, rng):
    table.X["customer"] = 10**18 + rng.integers(0, table.n_fitted // 3, len(table.X))
    table.facts["groups"] = "customer"


@feature
def weights(table, rng):
    table.X["count"] = rng.choice([0.5, 1.0, 3.0], len(table.X))
    table.facts["sample_weight"] = "count"


@feature
def wild_values(table, rng):
    table.X.loc[1, "width"], table.y[2] = 1e6 + rng.random(), 1e5


@feature
def copies(table, rng):
    rows = np.arange(len(table.X))
    rows[3 : table.n_fitted : 4] -= 3
    if rng.random() < 0.5:
        rows[10 : table.n_fitted : 4] = 5  # a crowd
    table.X, table.y = table.X.iloc[rows].reset_index(drop=True), table.y[rows]


def make_table(features, guided, seed):
    rng, n_fitted = np.random.default_rng(seed), 700 if guided else 90
    X = pd.DataFrame(rng.normal(size=(n_fitted + N_SPARE + N_QUERIES, 2)), None, ["width", "depth"])
    y = 2.0 * (X["width"] > 0.3) + X["depth"] + rng.normal(0, 0.5, len(X))
    table = Table(X, y.to_numpy(copy=True), n_fitted)
    for name, change in FEATURES.items():
        if name in features:
            change(table, rng)
    return table


def answers(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def dense_weights(model, X):
    neighbors, spread, shares = model.row_weights(X)
    return neighbors.toarray() + spread[:, None] * shares


def traces(value):
    """The bytes by which a cell would show in a model file."""
    if isinstance(value, str):
        return [value.split()[-1].encode()]
    return [np.asarray(value).tobytes()] if isinstance(value, float | np.ndarray) else []


class Combinations(RuleBasedStateMachine):
    """A row's number in the model is its position in the table."""

    def __init__(self):
        super().__init__()
        self.folder, self.model = Path(tempfile.mkdtemp()), None

    def teardown(self):
        shutil.rmtree(self.folder)

    @initialize(
        estimator=st.sampled_from(ESTIMATORS[:2]) | st.sampled_from(ESTIMATORS),
        features=st.tuples(*(st.sampled_from([name, None]) for name in FEATURES)),
        guided=st.sampled_from([False, False, False, True]),
        frame=st.sampled_from(sorted(FRAMES)),
        seed=st.integers(0, 99),
    )
    def fit(self, estimator, features, guided, frame, seed):
        self.table = table = make_table(features, guided, seed)
        self.frame, self.rng = FRAMES[frame], np.random.default_rng(seed)
        self.y = table.y
        if is_classifier(estimator):
            self.y = np.array(["low", "mid", "top"])[
                np.digitize(table.y, np.quantile(table.y, [0.4, 0.7]))
            ]
        own = {name: v for name, v in table.parameters.items() if name in estimator.get_params()}
        if is_classifier(estimator) and "monotonic_cst" in own:
            self.y[self.y == "mid"] = "low"
        self.present, self.n_given = list(range(table.n_fitted)), table.n_fitted
        self.model = clone(estimator).set_params(**own)
        self.model.fit(*self.rows(self.present), **table.facts)
        self.model.name_rows(ids=self.ids(self.present))
        self.queries, self.compared = self.frame(table.X[-N_QUERIES:]), None

    def rows(self, rows):
        return self.frame(self.table.X.iloc[rows]), self.y[rows]

    def ids(self, rows):
        return [f"case-{row:04}" for row in rows]

    def spare(self, count):
        return list(range(self.n_given, min(self.n_given + count, self.table.n_fitted + N_SPARE)))

    def added(self, model, rows, refit):
        return model.add_rows(*self.rows(rows), ids=self.ids(rows), refit=refit) if rows else model

    def keep(self, model, rows):
        self.model, self.present, self.n_given = (
            model,
            self.present + rows,
            self.n_given + len(rows),
        )

    def some(self, count):
        return self.rng.choice(self.present, count, replace=False).tolist()

    def saved(self):
        nk.save(self.model, self.folder / "model")
        with zipfile.ZipFile(self.folder / "model") as archive:
            return b"".join(map(archive.read, archive.namelist()))

    # Steps

    @rule(count=st.sampled_from([3, 25]), refit=st.sampled_from(["auto", False]))
    def add(self, count, refit):
        rows = self.spare(count)
        self.keep(self.added(self.model, rows, refit), rows)

    # To a model that reads no text, all new texts are one neutral category, and so not distant.
    @precondition(lambda self: "text" in self.model.get_params() or "title" not in self.table.X)
    @rule()
    def add_one_row_which_barely_moves_distant_queries(self):
        X, rows = self.table.X, self.spare(1)
        far = {name: -np.copysign(2, X[name][self.n_given]) for name in ("width", "depth")}
        distant = self.frame(X[-N_QUERIES:].assign(**far))
        before = dense_weights(self.model, distant)
        self.keep(self.added(self.model, rows, False), rows)
        after = dense_weights(self.model, distant)[:, : before.shape[1]]
        assert np.quantile(np.maximum(before - after, 0).sum(axis=1), 0.25) < 0.15

    @rule()
    def add_singly_which_equals_a_batch(self):
        rows = self.spare(3)
        batch = self.added(copy(self.model), rows, False)
        for row in rows:
            self.keep(self.added(self.model, [row], False), [row])
        assert_allclose(answers(self.model, self.queries), answers(batch, self.queries), 1e-7, 1e-8)

    @rule(count=st.sampled_from([1, 8]), refit=st.sampled_from(["auto", False]))
    def relabel(self, count, refit):
        rows = self.some(count)
        self.y[rows] = self.y[self.some(count)]
        self.model.relabel_rows(rows, self.y[rows], refit=refit, force=True)

    @rule()
    def silence(self):
        rows = self.some(2)
        self.model.remove_rows(rows, refit=False)
        self.present = [row for row in self.present if row not in rows]

    @rule()
    def erase_which_leaves_nothing(self):
        rows, X = {*self.some(2), self.present[-1]}, self.table.X
        self.present = [row for row in self.present if row not in rows]
        theirs, others = (
            {
                trace
                for value in X.iloc[list(some)].to_numpy(object).ravel()
                for trace in traces(value)
            }
            for some in (rows, self.present)
        )
        secrets = (theirs - others) | {name.encode() for name in self.ids(rows)}
        secrets = {trace for trace in secrets if trace not in traces(np.nan)}
        before = self.saved()
        assert sum(secret in before for secret in secrets) >= len(rows)
        self.model.remove_rows(rows)
        after = self.saved()
        assert not [secret for secret in secrets if secret in after]

    @rule(cover=st.booleans())
    def save_and_load(self, cover):
        cover = cover and isinstance(self.model, nk.AutoKNNRegressor | nk.AutoKNNClassifier)
        asks = [answers] + [lambda model, X: model.cover(X, 0.8)] * cover
        expected = [ask(self.model, self.queries) for ask in asks]
        self.saved()
        self.model = nk.load(self.folder / "model")
        for ask, before in zip(asks, expected, strict=True):
            assert_array_equal(ask(self.model, self.queries), before)

    # Checks

    @invariant()
    def weights_reproduce_the_prediction(self):
        weights, y = dense_weights(self.model, self.queries), self.y[: self.n_given]
        assert weights.min() >= 0
        assert not np.delete(weights, self.present, axis=1).any()
        outcomes = y[:, None] == self.model.classes_ if is_classifier(self.model) else y
        voted = weights @ outcomes
        if self.model.ensemble_.adjustments:
            voted += [why.weights @ why.adjustments for why in self.model.explain(self.queries)]
        assert_allclose(voted, answers(self.model, self.queries), 1e-7, 1e-7)

    @invariant()
    def an_explanation_names_the_rows_that_voted(self):
        (why,) = self.model.explain(self.queries[:1])
        voters = why.to_frame(3)
        assert voters["id"].tolist() == self.ids(voters["row"])
        assert_array_equal(voters["label"], self.y[voters["row"]])

    @rule()
    def explain_to_people_and_programs(self):
        (why,) = self.model.explain(self.queries[:1])
        record = json.loads(json.dumps(why.to_dict(3), allow_nan=False))
        listed = why.rows if getattr(self.model, "voters", None) else why.rows[:3]
        assert [voter["id"] for voter in record["voters"]] == self.ids(listed)
        assert "the model predicts" in str(why)

    @rule()
    def defend_a_decision(self):
        (why,), row = self.model.explain(self.queries[:1]), self.table.X[-N_QUERIES:][:1]
        total = self.model.reasons(self.queries[:2]).iloc[0].sum()
        if len(why.values) == 2 and why.subject != why.training.policy.sought:
            total = -total
        assert_allclose(why.baseline + total, why.values[why.subject], 1e-7, 1e-7)
        if is_classifier(self.model) and len(changes := why.changes()):
            donors = zip(changes["column"], changes["row"], strict=True)
            row = row.assign(**{name: self.table.X[name].array[[at]] for name, at in donors})
            assert self.model.predict(row) != why.prediction

    @invariant()
    def the_order_and_frame_of_queries_do_not_matter(self):
        backwards = self.table.X[-N_QUERIES:].iloc[::-1, ::-1]
        assert_allclose(
            answers(self.model, backwards)[::-1], answers(self.model, self.queries), 1e-6, 1e-6
        )

    @invariant()
    def a_refit_is_the_fit_of_the_rows_in_any_order(self):
        drawn = isinstance(self.model, nk.ikNNClassifier) and "embedding" in self.table.X
        if hasattr(self.model, "staleness_") or self.compared == self.state() or drawn:
            return
        rows = self.rng.permutation(self.present)
        fresh = clone(self.model).fit(
            self.table.X.iloc[rows, ::-1], self.y[rows], **self.table.facts
        )
        assert_allclose(answers(self.model, self.queries), answers(fresh, self.queries), 1e-7, 1e-8)
        self.compared = self.state()

    def state(self):
        return self.present.copy(), self.y.tolist()


_LONG = int(os.environ.get("NEARKIN_COMBINATIONS", "0"))
TestCombinations = Combinations.TestCase
TestCombinations.settings = settings(
    max_examples=_LONG or 20,
    stateful_step_count=6,
    derandomize=not _LONG,
    database=None,
    deadline=None,
    phases=[Phase.generate],  # Each try costs fits, and six steps are few enough to read.
    suppress_health_check=list(HealthCheck),
)
