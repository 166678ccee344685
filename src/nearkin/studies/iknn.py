"""Interpretable kNN against kNN: with defaults, tuned, and with arithmetic features."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.model_selection import GridSearchCV, ParameterGrid, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from nearkin.errors import InputError
from nearkin.estimators.iknn.estimators import ikNNClassifier
from nearkin.evaluate import Comparison, Variants, compare
from nearkin.evaluate.comparison import report
from nearkin.evaluate.comparison.contenders import preprocessing
from nearkin.render.document import Document
from nearkin.render.parts import Part
from nearkin.render.text import fixed
from nearkin.studies.claims import Claim, beside_published, claims_table, exceeds
from nearkin.studies.setting import Setting
from nearkin.studies.sources import gather
from nearkin.tables.dataclass_estimator import DataclassEstimator
from nearkin.views.arithmetic import ArithmeticFeatures

SCORING = "f1_macro"
SCALES = {"unscaled": None, "scaled": "standard"}
KNN_GRID = {"n_neighbors": [1, 3, 5, 10, 15]}
IKNN_GRID: dict[str, list[Any]] = {
    "n_neighbors": [5, 15],
    "method": ["simple majority", "use proba"],
    "weight_by_score": [True, False],
    "max_spaces_tested": [100, 500],
}
EXPERIMENTS = {
    "defaults": [
        *("unscaled 5-NN", "unscaled 10-NN", "scaled 5-NN", "scaled 10-NN"),
        *("ikNN", "ikNN individual"),
    ],
    "tuned": ["unscaled kNN tuned", "scaled kNN tuned", "ikNN tuned"],
    "arithmetic": [
        *("unscaled 5-NN", "unscaled 5-NN arithmetic", "scaled 5-NN", "scaled 5-NN arithmetic"),
        *("ikNN", "ikNN arithmetic"),
    ],
}
PUBLISHED = {
    "unscaled 5-NN": 0.659,
    "ikNN": 0.725,
    "unscaled kNN tuned": 0.685,
    "ikNN tuned": 0.775,
    "unscaled 5-NN arithmetic": 0.634,
    "ikNN arithmetic": 0.745,
}


@dataclass(eq=False, repr=False)
class SharedGridSearch(ClassifierMixin, DataclassEstimator):
    """Picks what GridSearchCV would, with one fit for each inner fold and one to finish."""

    estimator: Any
    grid: dict[str, list[Any]]
    cv: Any
    scoring: str

    def fit(self, X: Any, y: Any) -> Self:
        settings = list(ParameterGrid(self.grid))
        variants = Variants(self.estimator, {str(i): each for i, each in enumerate(settings)})
        inner = compare(variants, (X, y), cv=self.cv, scoring=self.scoring, details=False, n_jobs=1)
        if len(inner.failures):
            raise InputError(f"An inner fold failed: {inner.failures['failure'].iloc[0]}")
        self.best_params_ = settings[inner.ranks().iloc[0].argmin()]
        self.best_estimator_ = clone(self.estimator).set_params(**self.best_params_).fit(X, y)
        self.classes_ = self.best_estimator_.classes_
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.best_estimator_.predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.best_estimator_.predict_proba(X)


def run(setting: Setting) -> Document:
    tables, notes = gather(setting, ["uci20", "more"])
    n_splits = 2 if setting.quick else 5
    cv = StratifiedKFold(n_splits, shuffle=True, random_state=0)
    result = setting.compare(_models(setting), tables, cv=cv, scoring=SCORING)

    means = result.summary()[SCORING]
    figures = {name: (PUBLISHED.get(name), mean) for name, mean in means.items()}
    note = (
        "The published figures come from 100 other tables. ikNN picks its five spaces for their "
        "joint score; ikNN individual takes those that are best alone, as published."
    )
    parts: list[Part] = [*notes, *report.failures_note(result), claims_table(_claims(result))]
    parts.append(beside_published("Mean macro F1", note, figures, fixed, 3))
    parts.append(report.summary_table(result))
    for name, models in EXPERIMENTS.items():
        some = result.select(models)
        parts.append(replace(report.error_table(some, f"{name}-f1", name), reach="page"))
        parts += report.plots(some, f"{name}-", name)
    parts += [report.ranks_plot(result), report.runs_table(result)]
    lead = (
        f"Macro F1 on {len(tables)} tables, by {n_splits} stratified folds. Each grid "
        "search is nested. kNN is scikit-learn's, on one-hot categories."
    )
    return Document(setting.titled("Interpretable kNN study"), lead, parts)


def _models(setting: Setting) -> dict[str, Any]:
    inner = StratifiedKFold(2 if setting.quick else 3, shuffle=True, random_state=0)
    models = {}
    for label, scale in SCALES.items():
        columns = preprocessing(scale)
        for k in (5, 10):
            models[f"{label} {k}-NN"] = make_pipeline(columns, KNeighborsClassifier(k))
        search = GridSearchCV(KNeighborsClassifier(), KNN_GRID, cv=inner, scoring=SCORING)
        models[f"{label} kNN tuned"] = make_pipeline(columns, search)
        models[f"{label} 5-NN arithmetic"] = make_pipeline(
            ArithmeticFeatures(), columns, KNeighborsClassifier(5)
        )
    # Every setting of the grid picks its own spaces, so the fit that they start from tests one.
    untuned = ikNNClassifier(max_spaces_tested=1)
    return models | {
        "ikNN": ikNNClassifier(),
        "ikNN individual": ikNNClassifier(selection="individual"),
        "ikNN tuned": SharedGridSearch(untuned, IKNN_GRID, cv=inner, scoring=SCORING),
        "ikNN arithmetic": make_pipeline(ArithmeticFeatures(), ikNNClassifier()),
    }


def _claims(result: Comparison) -> list[Claim]:
    claims = []
    for label in SCALES:
        knn = f"{label} 5-NN"
        claims += [
            _beats(result, f"ikNN beats {label} kNN with defaults", "ikNN", knn, f"{label} 10-NN"),
            _beats(
                result, f"ikNN beats {label} kNN, both tuned", "ikNN tuned", f"{label} kNN tuned"
            ),
            _smaller_gap(result, f"ikNN's train-test gap is smaller than {label} kNN's", knn),
            _beats(result, f"Arithmetic features hurt {label} kNN", knn, f"{knn} arithmetic"),
        ]
    helps = _beats(result, "Arithmetic features help ikNN", "ikNN arithmetic", "ikNN")
    text = "With spaces picked as published, ikNN beats unscaled kNN"
    as_published = _beats(result, text, "ikNN individual", "unscaled 5-NN", "unscaled 10-NN")
    return [*claims[:4], helps, as_published, *claims[4:]]


def _beats(result: Comparison, text: str, model: str, *rivals: str) -> Claim:
    """It holds if `model` has both the highest mean and the most wins."""
    contest = result.select([model, *rivals])
    means, wins = contest.means().mean(skipna=False), contest.wins()
    leads = [*(means[model] - means[list(rivals)]), *(wins[model] - wins[list(rivals)])]
    evidence = "; ".join(f"{name} {means[name]:.3f}, {wins[name]:.1f} wins" for name in means.index)
    return Claim(text, exceeds(leads, [0]), f"{evidence}.")


def _smaller_gap(result: Comparison, text: str, knn: str) -> Claim:
    gaps = result.means("gap").mean(skipna=False)
    evidence = f"ikNN {gaps['ikNN']:.3f}; {knn} {gaps[knn]:.3f}. Published: 0.082 and 0.107."
    return Claim(text, exceeds([gaps[knn]], [gaps["ikNN"]]), evidence)
