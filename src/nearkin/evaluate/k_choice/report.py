"""The recommendation, tables and plots of `choose_k`, as parts of a document."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from nearkin.evaluate.k_choice.plots import plot_scores, plot_wins
from nearkin.evaluate.k_choice.scores import KScores
from nearkin.evaluate.statistics import TESTS
from nearkin.render.document import Document, ResultTable, formatted, with_last_row
from nearkin.render.parts import Note, Part, Plot
from nearkin.render.text import counted, fixed, listed, number, percent

_MOST_KS_PRINTED = 40
_MOST_CLASSES_PRINTED = 12
_MOST_CLASSES_CROSSED = 1_000
_SHARES = {
    "row": "Shares of each predicted class; the diagonal is precision.",
    "column": "Shares of each true class; the diagonal is recall.",
    "total": "Shares of all predictions.",
}


def k_document(choice: KScores) -> Document:
    lead = (
        f"{counted(len(choice.ks), 'value')} of k, scored by {choice.scoring} on {choice.method}."
    )
    return Document("Choosing k", lead, k_parts(choice))


def k_parts(choice: KScores) -> list[Part]:
    spread = "Boxes hold the middle half of the splits; a notch is a rough 95% range of the median."
    spread *= choice.method != "leave-one-out"
    parts: list[Part] = [
        Note("Recommendation", [reason(choice)], warning=not choice.constraint_met),
        _summary_table(choice),
        Plot("Scores", "scores", spread, lambda: plot_scores(choice)),
    ]
    if len(choice.scores) > 1:
        wins = Plot("Wins", "wins", "The recommended k is hatched.", lambda: plot_wins(choice))
        parts += [wins, tests_table(choice)]
    if choice.classes is not None and len(choice.classes) <= _MOST_CLASSES_CROSSED:
        parts += _cross_tables(choice)
    return [*parts, _splits_table(choice)]


def reason(choice: KScores) -> str:
    best, top, means = choice.best_k, choice.top_k, choice.scores.dropna().mean()
    sentences = _constraint_sentences(choice)
    among = "The" if choice.constraint is None else "Among those, the"
    if choice.constraint_met:
        sentences.append(
            f"{among} best mean {choice.scoring} is {fixed(means[top])}, at k = {top}."
        )
    if others := [str(k) for k in choice.close_ks if k != top]:
        close = listed(others, 8)
        sentences.append(f"k = {close} cannot be told apart from it (within one standard error).")
        steadiness = "varies least from split to split"
        if best >= 3 > choice.close_ks[0]:
            steadiness += " among those where no single neighbour decides"
        mean = "" if best == top else f" (mean {fixed(means[best])})"
        sentences.append(f"k = {best}{mean} is the steadiest: it {steadiness}.")
    if (shuffled := choice.shuffled) is not None:
        sentences.append(
            f"That is {choice.question}; {shuffled.name}, on shuffled folds, k = {best} "
            f"scores {fixed(shuffled[best])}."
        )
    verdict = f"Use k = {best}." if choice.constraint_met else ""
    caution = "These scores made the choice, so they are optimistic as estimates."
    return " ".join([verdict, *sentences, caution]).strip()


def tests_table(choice: KScores, name: str = "pairwise-tests") -> ResultTable:
    note = f"p-values of the {TESTS[choice.test]}, Holm-adjusted over all pairs of k."
    title = f"Pairwise tests: {TESTS[choice.test]}"
    return ResultTable(title, name, note, choice.p_values, formatted(fixed, 3), reach="page")


def _constraint_sentences(choice: KScores) -> list[str]:
    if choice.constraint is None or choice.constraint_scores is None:
        return []
    values = choice.constraint_scores
    reached = f"k = {choice.best_k}, at {fixed(values[choice.best_k])}"
    if not choice.constraint_met:
        return [f"No k has {choice.constraint}. The nearest is {reached}."]
    met = values.index[choice.constraint.shortfall(values.to_numpy()) == 0].astype(str).tolist()
    return [f"The constraint, {choice.constraint}, is met by k = {listed(met, 8)}."]


def _summary_table(choice: KScores) -> ResultTable:
    def cells(summary: pd.DataFrame) -> pd.DataFrame:
        if len(summary) > _MOST_KS_PRINTED:
            behind = (-choice.sign * summary["mean"]).mask(summary.index == choice.best_k, -np.inf)
            summary = summary.loc[behind.nsmallest(_MOST_KS_PRINTED).index].sort_index()
        text = summary.map(fixed)
        text["wins"] = formatted(fixed, 1)(summary[["wins"]])
        text["p_value"] = formatted(fixed, 3)(summary[["p_value"]])
        text[""] = ["recommended" if k == choice.best_k else "" for k in summary.index]
        return text.rename(index="k = {}".format, columns={"p_value": "p"})

    note = (
        f"Tied splits share their win. p is the Holm-adjusted {TESTS[choice.test]} against "
        f"k = {choice.best_k}; below {choice.alpha:g}, the two differ."
    )
    if choice.shuffled is not None:
        note += f" The mean is {choice.question}, and the shuffled one {choice.shuffled.name}."
    if len(choice.ks) > _MOST_KS_PRINTED:
        note += f" The best {_MOST_KS_PRINTED} are shown."
    if undefined := len(choice.scores) - len(choice.scores.dropna()):
        note += f" The score is undefined on {counted(undefined, 'split')}, which are left out."
    return ResultTable(f"Each k: {choice.scoring}", "summary", note, choice.summary(), cells)


def _cross_tables(choice: KScores) -> Iterator[Part]:
    def with_totals(counts: pd.DataFrame) -> pd.DataFrame:
        counts = pd.concat([counts, counts.sum(axis=1).rename("total")], axis=1)
        return formatted(number)(with_last_row(counts, "total", counts.sum()))

    counts = choice.cross_table()
    title = f"Cross table at k = {choice.best_k}"
    note = "Rows are predicted classes and columns true ones, counted over all the splits."
    table = ResultTable(title, "cross-table", note, counts, with_totals)
    yield table if len(counts) <= _MOST_CLASSES_PRINTED else replace(table, reach="page")
    for shares, note in _SHARES.items():
        name, heading = f"cross-table-{shares}-shares", f"{title}: {shares} shares"
        values = choice.cross_table(shares=shares)
        yield ResultTable(heading, name, note, values, formatted(percent, 1), "page")


def _splits_table(choice: KScores) -> ResultTable:
    def cells(values: pd.DataFrame) -> pd.DataFrame:
        text = values[choice.ks].map(lambda score: fixed(score, decimals=3))
        return text.assign(winners=[listed([*map(str, ks)], 4) for ks in choice.winners])

    values = choice.scores.assign(winners=[" ".join(map(str, ks)) for ks in choice.winners])
    note = "Each split's score at each k, and the k that won it."
    return ResultTable("Splits × k", "scores", note, values, cells, reach="page")
