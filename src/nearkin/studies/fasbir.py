"""FASBIR's six votes, two encodings and random k against plain kNN, on twenty UCI tables."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd
from scipy.stats import uniform
from sklearn.base import clone
from sklearn.model_selection import (
    ParameterSampler,
    RandomizedSearchCV,
    RepeatedStratifiedKFold,
    StratifiedKFold,
)

from nearkin.estimators.fasbir.estimator import VOTES, FASBIRClassifier
from nearkin.evaluate import Comparison, Dataset, Variants
from nearkin.evaluate.comparison import report
from nearkin.render.document import Document, ResultTable
from nearkin.render.parts import Note, Part
from nearkin.render.text import percent
from nearkin.studies.claims import Claim, beside_published, claims_table, exceeds
from nearkin.studies.setting import Setting
from nearkin.studies.sources import gather

BASELINE = "baseline"
MEMBERS = 19
ENCODINGS = {"onehot": "one-hot", "vdm": "VDM"}
NEIGHBOURS = {"": 5, "r": (1, 9)}
SETTINGS = {
    f"{number}{suffix}": (voting, n_neighbors)
    for suffix, n_neighbors in NEIGHBOURS.items()
    for number, voting in enumerate(VOTES, 1)
}
SEARCHED = {
    "gain_threshold": uniform(0.2, 0.8),
    "max_features": uniform(0.3, 0.4),
    "p": [(1, 2, 3), (1, 2, 3, 4), (1, 2, 3, 4, 5)],
    "n_neighbors": list(range(1, 16, 2)),
}
TUNED_REPEATS = 2


def run(setting: Setting) -> Document:
    tables, notes = gather(setting, ["uci20"])
    untuned = run_untuned(setting, tables)
    tuned = run_tuned(setting.stage("tuned"), tables)
    gains = untuned.error_reduction().mean(skipna=False)

    parts: list[Part] = [*notes, *report.failures_note(untuned)]
    parts += [*report.failures_note(tuned), claims_table(_claims(gains))]
    parts += [_published(gains, tuned.error_reduction().mean(skipna=False)), _key()]
    for encode, label in ENCODINGS.items():
        twelve = {BASELINE: BASELINE} | {f"{encode} {name}": name for name in SETTINGS}
        ensembles = untuned.select(twelve)
        parts += _tables(ensembles, encode, label)
        parts.append(report.ranks_plot(ensembles, f"{encode}-ranks", label))
        searches = {f"{encode} {name}": name for name in ("untuned", "nested", "optimistic")}
        chosen = tuned.select({BASELINE: BASELINE} | searches)
        parts += _tuned_tables(chosen, f"{encode}-tuned", f"{label}, vote 5 tuned")
    parts += [report.runs_table(untuned), report.runs_table(tuned, "runs-tuned")]
    n_folds, tuned_folds = (result.datasets["folds"].max() for result in (untuned, tuned))
    lead = (
        f"Ensembles of {MEMBERS} members on {len(tables)} tables, by {n_folds} stratified "
        f"folds of each; the nested searches run on the first {tuned_folds} of those folds."
    )
    return Document(setting.titled("FASBIR study"), lead, parts)


def folds(setting: Setting, repeats: int = 10) -> RepeatedStratifiedKFold:
    n_splits, n_repeats = (3, 1) if setting.quick else (10, repeats)
    return RepeatedStratifiedKFold(n_splits=n_splits, n_repeats=n_repeats, random_state=0)


def run_untuned(setting: Setting, tables: list[Dataset]) -> Comparison:
    def ensembles(encode: str) -> dict[str, Any]:
        """All twelve, from one fit and one search of each member."""
        settings = {f"{encode} {name}": vote for name, vote in SETTINGS.items()}
        return {encode: Variants(FASBIRClassifier(MEMBERS, encode=encode), settings)}

    return _under_both_encodings(setting, ensembles, tables, folds(setting))


def run_tuned(setting: Setting, tables: list[Dataset]) -> Comparison:
    """The search nested in each fold, and also each of its draws scored on the outer folds."""
    n_draws = 2 if setting.quick else 10
    inner = StratifiedKFold(2 if setting.quick else 3, shuffle=True, random_state=0)

    def searches(encode: str) -> dict[str, Any]:
        ensemble = FASBIRClassifier(MEMBERS, encode=encode)
        nested = RandomizedSearchCV(
            ensemble, SEARCHED, n_iter=n_draws, cv=inner, random_state=0, error_score="raise"
        )
        draws = enumerate(ParameterSampler(SEARCHED, n_draws, random_state=0), 1)
        drawn = {f"{encode} draw {i}": clone(ensemble).set_params(**draw) for i, draw in draws}
        return {f"{encode} untuned": ensemble, f"{encode} nested": nested, **drawn}

    result = _under_both_encodings(setting, searches, tables, folds(setting, TUNED_REPEATS))
    return _with_runs(result, *(_best_draw(result, encode) for encode in ENCODINGS))


def _under_both_encodings(
    setting: Setting, models: Callable[[str], dict[str, Any]], tables: list[Dataset], cv: Any
) -> Comparison:
    """A table without categories is the same under both, so it runs once."""
    result = setting.compare({BASELINE: BASELINE} | models("vdm"), tables, cv=cv, details=False)
    encoded = [table for table in tables if not table.X.select_dtypes(exclude="number").empty]
    vdm = result.scores[result.scores["model"] != BASELINE]
    same = vdm[~vdm["dataset"].isin([table.name for table in encoded])]
    runs = [same.assign(model=same["model"].str.replace("vdm", "onehot"))]
    if encoded:
        runs.append(setting.compare(models("onehot"), encoded, cv=cv, details=False).scores)
    return _with_runs(result, *runs)


def _with_runs(result: Comparison, *runs: pd.DataFrame) -> Comparison:
    return replace(result, scores=pd.concat([result.scores, *runs], ignore_index=True))


def _best_draw(result: Comparison, encode: str) -> pd.DataFrame:
    """The runs of each table's best draw: a search scored on the folds that chose it."""
    best = result.means().filter(like=f"{encode} draw").fillna(1.0).idxmin(axis=1)
    runs = result.scores[result.scores["model"] == result.scores["dataset"].map(best)]
    return runs.assign(model=f"{encode} optimistic")


def _tables(result: Comparison, name: str, about: str) -> list[ResultTable]:
    paired = result.with_test("paired")
    return [
        report.error_table(result, f"{name}-errors", f"{about}, corrected t-test"),
        report.error_table(paired, f"{name}-errors-paired", f"{about}, paired t-test as published"),
        report.verdicts_table(result, f"{name}-verdicts"),
        report.verdicts_table(paired, f"{name}-verdicts-paired"),
        report.reduction_table(result, f"{name}-error-reduction", about),
    ]


def _tuned_tables(result: Comparison, name: str, about: str) -> list[ResultTable]:
    caution = (
        " Optimistic is no estimate: it is each table's best draw, scored on the folds that "
        "chose it, as published."
    )
    return [replace(table, note=table.note + caution) for table in _tables(result, name, about)]


def _key() -> Note:
    votes = ", ".join(f"{number} {voting}" for number, voting in enumerate(VOTES, 1))
    lines = [
        f"Ensembles are numbered by their vote: {votes}. Members have k = 5, or with an r after "
        "the number a random k from 1 to 9.",
        "The baseline is scikit-learn's 5-NN on min-max scaled numbers and one-hot categories.",
    ]
    return Note("Key", lines)


def _claims(gains: pd.Series) -> list[Claim]:
    by_vote = {vote: gains.filter(regex=f" {vote}r?$").mean(skipna=False) for vote in range(1, 7)}
    by_encoding = {encode: gains.filter(like=encode).mean(skipna=False) for encode in ENCODINGS}
    helped = {
        vote: gains.filter(regex=f" {vote}r$").mean(skipna=False)
        - gains.filter(regex=f" {vote}$").mean(skipna=False)
        for vote in by_vote
    }

    def changes(votes: tuple[int, ...]) -> str:
        listed = ", ".join(f"vote {vote} {100 * helped[vote]:+.1f}" for vote in votes)
        return f"Points of error reduction gained by random k, over both encodings: {listed}."

    return [
        Claim(
            "Vote 5 is best",
            exceeds([by_vote[5]], [gain for vote, gain in by_vote.items() if vote != 5]),
            "Mean error reduction over encodings and k: "
            + ", ".join(f"vote {vote} {gain:.1%}" for vote, gain in by_vote.items()),
        ),
        Claim(
            "VDM beats one-hot",
            exceeds([by_encoding["vdm"]], [by_encoding["onehot"]]),
            f"Mean error reduction of the twelve ensembles: VDM {by_encoding['vdm']:.1%}, "
            f"one-hot {by_encoding['onehot']:.1%}.",
        ),
        Claim(
            "Random k helps votes 1 to 3",
            exceeds([helped[vote] for vote in (1, 2, 3)], [0]),
            changes((1, 2, 3)),
        ),
        Claim(
            "Random k does not help votes 4 to 6",
            exceeds([1e-9], [helped[vote] for vote in (4, 5, 6)]),
            changes((4, 5, 6)),
        ),
    ]


def _published(gains: pd.Series, tuned: pd.Series) -> Part:
    figures = {
        "one-hot": (0.099, gains["onehot 5"]),
        "VDM": (0.123, gains["vdm 5"]),
        "one-hot, tuned, nested": (None, tuned["onehot nested"]),
        "one-hot, tuned, optimistic": (0.231, tuned["onehot optimistic"]),
        "VDM, tuned, nested": (None, tuned["vdm nested"]),
        "VDM, tuned, optimistic": (None, tuned["vdm optimistic"]),
    }
    note = (
        "The published VDM was fitted on all labels before the split; ours is fitted in each fold."
    )
    return beside_published("Mean error reduction of vote 5", note, figures, percent, 1)
