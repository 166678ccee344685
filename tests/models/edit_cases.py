"""Edits that change what a model should say, each with the whole table and rows to test on."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import nearkin as nk


@dataclass(frozen=True)
class Case:
    estimator: type
    before: tuple
    edit: Callable
    after: tuple
    test: tuple
    facts: dict = field(default_factory=dict)

    def edited(self, effort=1.0, **options):
        return self.edit(self.estimator(effort).fit(*self.before, **self.facts), **options)

    def fresh(self, effort=1.0):
        return self.estimator(effort).fit(*self.after, **self.facts)

    def loss(self, model):
        """RMSE, or log loss."""
        X, y = self.test
        if not hasattr(model, "classes_"):
            return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))
        return float(-np.log(model.predict_proba(X)[self._truth(model)]).mean())

    def coverage(self, model):
        X, y = self.test
        if hasattr(model, "classes_"):
            return float(model.predict_set(X)[self._truth(model)].mean())
        low, high = model.predict_interval(X).T
        return float(np.mean((low <= y) & (y <= high)))

    def _truth(self, model):
        return self.test[1][:, None] == model.classes_


def _adding(estimator, X, y, n_before, test, **facts):
    def edit(model, **options):
        return model.add_rows(X[n_before:], y[n_before:], **options)

    return Case(estimator, (X[:n_before], y[:n_before]), edit, (X, y), test, facts)


def shops(n_rows, rng, levels=(-3, 0, 2, 6)):
    level = rng.choice(levels, n_rows)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["price", "size", "noise"])
    y = level + X["price"] + np.sin(2 * X["size"]) + rng.normal(0, 0.5, n_rows)
    return X.assign(shop=[f"at {value}" for value in level]), y.to_numpy()


def new_shop(seed=0, n_added=300):
    rng = np.random.default_rng(seed)
    (X, y), (more, theirs) = shops(1500, rng), shops(n_added, rng, [20])
    test = shops(4000, rng, (-3, 0, 2, 6, 20))
    whole = pd.concat([X, more], ignore_index=True), np.append(y, theirs)
    return _adding(nk.AutoKNNRegressor, *whole, 1500, test)


def more_of_the_same(seed=0, n_added=300):
    rng = np.random.default_rng(seed)
    return _adding(nk.AutoKNNRegressor, *shops(1500 + n_added, rng), 1500, shops(4000, rng))


def step_up(seed=0):
    """Two years of daily sales, a quarter after a step, and many draws of the next 14 days."""
    rng, day = np.random.default_rng(seed), np.r_[0:820, np.tile(np.r_[820:834], 200)]
    X = pd.DataFrame({"day": pd.Timestamp("2022-01-01") + pd.to_timedelta(day, "D")})
    X["offer"] = rng.random(len(day)) < 0.3
    y = 100 + 8 * (day % 7 < 2) + 6 * X["offer"].to_numpy() + 30 * (day >= 730)
    y = y + rng.normal(0, 3, len(day))
    return _adding(nk.AutoKNNRegressor, X[:820], y[:820], 730, (X[820:], y[820:]), time="day")


def region_relabelled(seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(6000, 3)), columns=["income", "debt", "noise"])
    X["region"] = rng.choice(list("abcdefghijklmnopqrst"), 6000)
    old = np.where(X["income"] - X["debt"] + rng.normal(size=6000) > 1.5, "review", "pass")
    new = np.where(X["region"] == "a", "review", old)

    def edit(model, **options):
        return model.relabel_rows(np.flatnonzero(X["region"][:2000] == "a"), "review", **options)

    known = X[:2000]
    tables = (known, old[:2000]), edit, (known, new[:2000]), (X[2000:], new[2000:])
    return Case(nk.AutoKNNClassifier, *tables)


def new_text_among_copies(seed=0):
    rng, words = np.random.default_rng(seed), [f"{a}{b}ly" for a in "bdfgk" for b in "aeiou"]
    tone = rng.random(4601) < 0.5
    texts = [" ".join([*rng.choice(words, 5), "superb" if good else "awful"]) for good in tone]
    X = pd.DataFrame({"comment": texts, "shop": rng.choice(["north", "south"], 4601)})
    y = np.where(tone ^ (rng.random(4601) < 0.2), "good", "bad")
    rows = np.r_[0:600, 0:200, 600]
    return _adding(nk.AutoKNNClassifier, X.iloc[rows], y[rows], 800, (X[601:], y[601:]))


CASES = {
    "One new text, among copies": new_text_among_copies,
    "A fifth shop, at another level": new_shop,
    "A quarter after a step up": step_up,
    "One region relabelled": region_relabelled,
    "A fifth more ordinary rows": more_of_the_same,
}
