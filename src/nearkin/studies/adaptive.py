"""Six adaptive rules against plain kNN, on scikit-learn's breast-cancer table."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split
from sklearn.preprocessing import minmax_scale

from nearkin.estimators.adaptive import RULES, AdaptiveKNNClassifier
from nearkin.estimators.knn import KNNClassifier
from nearkin.evaluate import choose_k
from nearkin.evaluate.comparison import report
from nearkin.evaluate.comparison.plots import plot_curves
from nearkin.render.document import Document, ResultTable, formatted
from nearkin.render.parts import Part, Plot
from nearkin.render.text import fixed
from nearkin.studies.claims import Claim, claims_table, exceeds
from nearkin.studies.setting import Setting

PLAIN = "plain"
PUBLISHED = pd.DataFrame(
    [
        [131, 131, 131, 131, 136, 131, 131],
        [132, 132, 130, 132, 133, 133, 132],
        [131, 131, 131, 132, 132, 132, 132],
        [130, 130, 135, 133, 131, 132, 131],
        [132, 132, 136, 132, 131, 134, 132],
        [133, 134, 135, 133, 131, 132, 134],
        [131, 132, 135, 134, 131, 132, 133],
        [130, 131, 132, 132, 129, 132, 132],
        [133, 132, 133, 134, 129, 132, 133],
    ],
    index=pd.RangeIndex(1, 18, 2, name="k"),
    columns=[PLAIN, *RULES],
)


def run(setting: Setting) -> Document:
    X, y = load_breast_cancer(return_X_y=True)
    X = X[:, :10]
    right, n_tested = _published_split(X, y)
    n_splits, n_repeats = (3, 1) if setting.quick else (10, 10)
    cv = RepeatedStratifiedKFold(n_splits=n_splits, n_repeats=n_repeats, random_state=0)
    errors = _cross_validated(setting, X, y, cv)
    peers = {"naive Bayes": "naive-bayes", "SVM": "svm"}
    beside = setting.compare(_models("minmax") | peers, {"breast cancer": (X, y)}, cv=cv)

    correct = f"Of {n_tested} test rows. The published count follows in brackets where it differs."
    folds = f"{n_repeats} × {n_splits}-fold cross-validation, scaled inside each fold"
    about = "k = 5, beside naive Bayes and an SVM"
    parts = [
        *report.failures_note(beside),
        claims_table(_claims(right, errors)),
        ResultTable("Correct answers on the published split", "correct", correct, right, _beside),
        ResultTable(
            "Published correct answers", "published", "", PUBLISHED, formatted(str), "page"
        ),
        *_curves(1 - right / n_tested, "", "the published split"),
        ResultTable("Cross-validated error", "cv-errors", f"By {folds}.", errors, formatted(fixed)),
        *_curves(errors, "cv-", "cross-validation"),
        report.error_table(beside, about=about),
        report.summary_table(beside, about=about),
        *report.roc_plot(beside),
        report.runs_table(beside),
    ]
    lead = f"The first ten columns of the breast-cancer table: the published split, then {folds}."
    return Document(setting.titled("Adaptive rules study"), lead, parts)


def _models(scale: str | None) -> dict[str, Any]:
    rules = {rule: AdaptiveKNNClassifier(rule=rule, scale=scale) for rule in RULES}
    return {PLAIN: KNNClassifier(scale=scale), **rules}


def _published_split(X: np.ndarray, y: np.ndarray) -> tuple[pd.DataFrame, int]:
    # Scaled as a whole, as published. The cross-validation below does not repeat that.
    X_train, X_test, y_train, y_test = train_test_split(minmax_scale(X), y, random_state=0)
    right = {}
    for name, model in _models(None).items():
        shares = clone(model).fit(X_train, y_train).predict_each_k(X_test, PUBLISHED.index)
        right[name] = (shares.argmax(axis=2) == y_test).sum(axis=1)
    return pd.DataFrame(right, PUBLISHED.index), len(y_test)


def _cross_validated(setting: Setting, X: np.ndarray, y: np.ndarray, cv: Any) -> pd.DataFrame:
    sweep = partial(choose_k, X, y, cv=cv, n_jobs=setting.n_jobs, client=setting.client)
    return pd.DataFrame(
        {
            name: sweep(ks=PUBLISHED.index, scoring="error", estimator=model).scores.mean()
            for name, model in _models("minmax").items()
        }
    )


def _beside(right: pd.DataFrame) -> pd.DataFrame:
    ours = right.astype(str)
    return ours.where(right == PUBLISHED, ours + " (" + PUBLISHED.astype(str) + ")")


def _curves(errors: pd.DataFrame, prefix: str, about: str) -> list[Part]:
    relative = errors.div(errors[PLAIN], axis=0)
    return [
        Plot(f"Error: {about}", f"{prefix}error", "", partial(plot_curves, errors, "error")),
        Plot(
            f"Error relative to plain kNN: {about}",
            f"{prefix}relative-error",
            "Below 1, a rule beats the plain vote at the same k.",
            partial(plot_curves, relative, "error / plain kNN's"),
        ),
    ]


def _claims(right: pd.DataFrame, errors: pd.DataFrame) -> list[Claim]:
    same = (right == PUBLISHED).to_numpy()
    best, means = PUBLISHED.mean().idxmax(), errors.mean()
    listed = ", ".join(f"{name} {error:.4f}" for name, error in means.sort_values().items())
    return [
        Claim(
            "The published table reproduces",
            bool(same.all()),
            f"{same.sum()} of {same.size} cells.",
        ),
        Claim(
            f"{best}, the best rule on the published split, beats plain kNN beyond it",
            exceeds([means[PLAIN]], [means[best]]),
            f"Cross-validated error, averaged over k: {listed}.",
        ),
    ]
