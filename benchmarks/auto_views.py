"""What each view adds to the automatic model: its figures with all views, and without each.

Three folds of each table, from at most 2,000 of its rows. The views are learned once a fold, and
the members are then chosen again without each view.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from benchmarks.common import argument_parser, load_suite, print_table
from benchmarks.scores import probability_scores
from nearkin import Notice
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.estimators.auto.cross_fitting import cross_fit, split_rows
from nearkin.estimators.auto.guided_votes import band, neighborhoods
from nearkin.estimators.auto.guiding import fit_guide
from nearkin.estimators.auto.mixes import best_mix, mix_of
from nearkin.estimators.auto.normalising import normalise_rows
from nearkin.estimators.auto.plan import make_plan
from nearkin.estimators.auto.recipe import VIEWS
from nearkin.tables.training import read_training
from nearkin.views.guides.likeness import fit_likeness

SUITES = ("uci20", "more", "regression")
MOST_ROWS = 2000
NAMES = ["all", *(view.name for view in VIEWS), "guide"]


def losses(table, train, test):
    """A row of losses with all views, then one without each."""
    classify = table.task == "classification"
    training = read_training(table.X.iloc[train], table.y.iloc[train], None, None, classify)
    weights = np.ones(len(training.classes)) if classify else None
    rows, rng = normalise_rows(training.examples, weights), np.random.default_rng(0)
    plan = make_plan(rows.examples, 1.0, guides=True)
    split = split_rows(rows.examples, plan, rng)
    fits = cross_fit(rows, split, VIEWS, plan, rng, None)
    guide = fit_guide(rows, split, plan.guide_pace, rng, None)
    likeness = fit_likeness(rows.tamed.take(split.sample), guide.view, guide.scores, (), rng)
    guided = band(guide, rows, split), partial(neighborhoods, guide, likeness, rows, split)
    choices = []
    for name in NAMES[:-1]:
        kept = [fit for fit in fits if fit.members[0][0].space.name != name]
        choices.append(best_mix(rows, split, kept, *guided, plan).choice())
    choices.append(mix_of(rows, split, fits, plan).choice())
    ensemble = Ensemble(choices[0].members, training.examples, weights, choices[0].smoothing)
    queries = Queries(training.schema.cells(table.X.iloc[test], "AutoKNN"))
    answers = ensemble.predict_each([choice.members for choice in choices], queries, None)
    y = table.y.iloc[test].to_numpy()
    if not classify:
        return pd.DataFrame({"squared error": np.mean((answers[..., 0] - y) ** 2, axis=1)}, NAMES)
    scores = [probability_scores(shares, y, training.classes) for shares in answers]
    return pd.DataFrame(scores, NAMES)[["error", "brier"]]


def changes(data, suite):
    """The relative change in each loss without each view, averaged over the tables."""
    by_table = []
    for table in load_suite(data, suite):
        rows = np.random.default_rng(0).permutation(len(table.y))[:MOST_ROWS]
        by_table.append(sum(losses(table, rows[a], rows[b]) for a, b in KFold(3).split(rows)))
    if suite == "regression":  # The tables' targets have different units.
        by_table = [totals / totals.loc["all"] for totals in by_table]
    totals = sum(by_table)
    return (totals / totals.loc["all"] - 1).drop("all").add_prefix(f"{suite}: ")


def main():
    data = argument_parser(__doc__).parse_args().data
    warnings.simplefilter("ignore", Notice)
    frame = pd.concat([changes(data, suite) for suite in SUITES], axis=1)
    rows = frame.map("{:+.1%}".format, na_action="ignore").fillna("").itertuples()
    print_table("Change in the mean loss without each view", ["View", *frame], rows)


if __name__ == "__main__":
    main()
