"""What `fit` made and measured: the parts that the terminal and the report both show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nearkin.estimators.fitted import FittedModel
from nearkin.evaluate.estimate.estimating import Estimate
from nearkin.evaluate.scorecard.summary import detail_tables, figure_facts, verdict
from nearkin.render.parts import Callout, Facts, Part, TextTable
from nearkin.render.text import fixed, number, percent, printable

_NAMED_COLUMNS = 5


def direction_facts(model: FittedModel) -> list[tuple[str, str]]:
    facts = []
    if isinstance(directions := getattr(model, "monotonic_cst", None), dict):
        answer = f'"{model.classes_[-1]}"' if hasattr(model, "classes_") else "The prediction"
        for verb, sign in (("rises", 1), ("falls", -1)):
            if names := [str(name) for name in directions if directions[name] == sign]:
                facts.append((f"{printable(answer)} only {verb} with", ", ".join(names)))
    return facts


def model_facts(model: FittedModel) -> Facts:
    """The estimator, and what it chose for itself."""
    facts = []
    if len(model.members_) > 1:
        facts.append(("Members", number(len(model.members_))))
    elif hasattr(model, "n_neighbors_"):
        facts.append(("Neighbours", number(model.n_neighbors_)))
    if (cost := getattr(model, "voters_cost_", None)) is not None:
        loss = "Brier score" if hasattr(model, "classes_") else "RMSE"
        change = f"{percent(abs(cost), 1)} {'higher' if cost >= 0 else 'lower'}"
        limit = number(model.members_[0].k)
        facts.append(("Voters", f"{limit}; on held-out rows, {loss} {change} than with all voters"))
    facts += direction_facts(model)
    if hasattr(model, "view_weights_"):
        ranked = ranked_relevance(model)[:_NAMED_COLUMNS]
        if shares := [f"{name} ({percent(share)})" for name, share in ranked if share]:
            facts.append(("Leans most on", ", ".join(shares)))
    if texts := [name for name, kind in model.column_kinds_.items() if kind == "text"]:
        read = getattr(model, "text_columns_", [])
        lists = {"Words read in": read, "Words ignored in": [n for n in texts if n not in read]}
        facts += [(label, ", ".join(names)) for label, names in lists.items() if names]
    return Facts(f"Fitted {printable(model_text(model))}", facts)


def model_text(model: FittedModel) -> str:
    """Its class and parameters, on one line."""
    return " ".join(repr(model).split())


def ranked_relevance(model: FittedModel) -> list[tuple[str, float]]:
    return sorted(model.training_rows().relevance.items(), key=lambda entry: -entry[1])


def estimate_parts(estimates: Sequence[Estimate]) -> Iterator[Part]:
    """The figures of each estimate, then the details of the first."""
    first, *others = estimates
    question = "" if first.question == "for new rows" else f" {first.question},"
    yield figure_facts(first, f"Estimated{question} by {first.method}")
    yield from verdict(first)
    for other in others:
        facts = figure_facts(other, f"Estimated {other.question}, by {other.method}")
        yield replace(facts, cards=False)
    yield from detail_tables(first, f", {first.question}" * bool(others))
    if first.periods is not None:
        yield _period_table(first)
    if first.sampled:
        text = "The model itself learns from all the rows, so it is likely to do better."
        yield Callout("", text, warning=False)


def estimate_line(estimate: Estimate) -> str:
    """What a model file keeps of it."""
    figures = ", ".join(f"{one.label} {one.text()}" for one in estimate.figures.values())
    return f"{figures}; {estimate.question}, by {estimate.method}"


def _period_table(estimate: Estimate) -> TextTable:
    assert estimate.periods is not None
    lead, ranked = estimate.lead, estimate.classes is not None
    rows = [
        [first, last, number(seen), number(count), lead.text(own), lead.text(guess)]
        + [fixed(area, 3) for area in areas]
        for _, first, last, seen, count, own, guess, *areas in estimate.periods.itertuples()
    ]
    header = ["From", "To", "Learnt from", "Rows", lead.label, "No model"]
    title = "Each period, predicted from those before it"
    return TextTable(title, header + ["ROC AUC"] * ranked, rows, figures=range(2, 7))
