"""The tables and plots of a comparison, as parts of a document."""

import pandas as pd

from nearkin.evaluate.comparison.plots import plot_lines, plot_ranks, plot_roc, plot_wins
from nearkin.evaluate.comparison.standings import Standings
from nearkin.evaluate.statistics import TESTS
from nearkin.render.document import MARKS, Document, ResultTable, formatted, with_last_row
from nearkin.render.parts import Note, Part, Plot
from nearkin.render.text import counted, fixed, listed, percent, printable

_TITLES = {
    "error": "Error",
    "f1_macro": "Macro F1",
    "precision_macro": "Precision",
    "recall_macro": "Recall",
    "roc_auc": "ROC AUC",
    "log_loss": "Log loss",
    "rmse": "RMSE",
    "r2": "R²",
    "train_score": "Train",
    "gap": "Gap",
    "fit_time": "Fit s",
    "predict_time": "Predict s",
    "error_reduction": "Reduction",
    "mean_rank": "Rank",
    "wins": "Wins",
    "failed": "Failed",
}


def comparison_document(result: Standings) -> Document:
    folds = sorted(set(result.datasets["folds"]))
    lead = (
        f"{counted(len(result.models), 'model')} on {counted(len(result.datasets), 'table')}, "
        f"on the same {' or '.join(map(str, folds))} folds of each."
    )
    second = result.shuffled
    parts = [
        *failures_note(result),
        error_table(result),
        *([error_table(second, "errors-shuffled", "on shuffled folds")] if second else []),
        verdicts_table(result),
        reduction_table(result),
        summary_table(result),
        *plots(result),
        ranks_plot(result),
        *roc_plot(result),
        runs_table(result),
    ]
    return Document("Comparison of models", lead, parts)


def failures_note(result: Standings) -> list[Part]:
    lines = [f"{row.model} on {row.dataset}: {row.failure}" for row in result.failures.itertuples()]
    return [Note("Failures (left out of every average)", lines, warning=True)] if lines else []


def error_table(result: Standings, name: str = "errors", about: str = "") -> ResultTable:
    """Blue, green and red, and marked so that it reads without colour."""
    verdicts = result.verdicts()
    marks = verdicts.replace(MARKS)

    def cells(means: pd.DataFrame) -> pd.DataFrame:
        marked = verdicts.mask(verdicts.isin(list(MARKS)), means.map(fixed) + " " + marks)
        kept = verdicts.isin(["best", "close"]).sum().astype(str)
        return with_last_row(marked, "best or close", kept)

    title = listed([_TITLES.get(metric, metric) for metric in result.datasets["metric"].unique()])
    note = (
        f"Means over the folds. {MARKS['best']} best (blue); {MARKS['worse']} significantly worse "
        f"(red) by a two-tailed {TESTS[result.test]} at α = {result.alpha:g}; "
        f"{MARKS['close']} close: not shown to be worse (green)."
    )
    for table, question in result.datasets["question"].items():
        note += f" The figures of {printable(table)} are {question}." * (question != "for new rows")
    return ResultTable(_titled(title, about), name, note, result.means(), cells, marked=True)


def verdicts_table(result: Standings, name: str = "verdicts") -> ResultTable:
    return ResultTable("Verdicts", name, "", result.verdicts(), reach="file")


def reduction_table(
    result: Standings, name: str = "error-reduction", about: str = ""
) -> ResultTable:
    reductions = result.error_reduction()
    values = with_last_row(reductions, "average", reductions.mean(skipna=False))
    note = (
        f"1 − error / the error of {result.baseline}. Where that makes no error: 0% for a model "
        "that makes none either, and otherwise −100%."
    )
    return ResultTable(_titled("Error reduction", about), name, note, values, formatted(percent, 1))


def summary_table(result: Standings, about: str = "") -> ResultTable:
    def cells(summary: pd.DataFrame) -> pd.DataFrame:
        text = summary.map(fixed)
        text["error_reduction"] = formatted(percent, 1)(summary[["error_reduction"]])
        text[["mean_rank", "wins"]] = formatted(fixed, 1)(summary[["mean_rank", "wins"]])
        text["failed"] = summary["failed"].astype(str)
        unused = ["train_score"] + ([] if summary["failed"].any() else ["failed"])
        return text.drop(columns=unused, errors="ignore").rename(columns=_TITLES)

    note = (
        "Means over the tables. F1, precision and recall are macro averages. The gap is how much "
        "better the deciding score is on training rows than on test rows. Times are medians "
        "over the folds."
    )
    return ResultTable(_titled("Summary", about), "summary", note, result.summary(), cells)


def runs_table(result: Standings, name: str = "runs") -> ResultTable:
    return ResultTable("Runs", name, "", result.scores, reach="file")


def plots(result: Standings, prefix: str = "", about: str = "") -> list[Part]:
    lines = f"Tables are in order of the score of {result.baseline}."
    wins = "On how many tables the row's model had the better mean. A tie shares the win."
    return [
        Plot(_titled("Table by table", about), f"{prefix}lines", lines, lambda: plot_lines(result)),
        Plot(_titled("Wins", about), f"{prefix}wins", wins, lambda: plot_wins(result)),
    ]


def ranks_plot(result: Standings, name: str = "ranks", about: str = "") -> Plot:
    note = "Each model's rank on each table, averaged. Tied models share their ranks."
    return Plot(_titled("Mean ranks", about), name, note, lambda: plot_ranks(result))


def roc_plot(result: Standings) -> list[Part]:
    note = "Averaged over the folds; with several classes, each against the rest, averaged."
    return [Plot("ROC curves", "roc", note, lambda: plot_roc(result))] if result.curves else []


def _titled(title: str, about: str) -> str:
    return f"{title}: {about}" if about else title
