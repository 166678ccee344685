"""A model's members, for people to read."""

import re

from nearkin.core.members import Member, Space
from nearkin.estimators.auto.periods import DatedEnsemble
from nearkin.estimators.fitted import FittedModel
from nearkin.evaluate.estimate.summary import model_text
from nearkin.explain.profile import columns_of
from nearkin.render.parts import TextTable
from nearkin.render.text import counted, listed, percent, printable, short_name
from nearkin.tables.schema import Schema

_HEADER = "View", "Columns", "Distance", "Vote", "k", "Members", "Weight"
_MOST_KINDS = 200
_NAMED_COLUMNS, _MOST_COLUMNS_NAMED = 4, 12
_RULE_NAMES = {
    "Uniform": "equal",
    "Rank": "by rank",
    "ExponentialKernel": "fading with distance",
    "FencedKernel": "fading with distance",
    "Band": "rows scored alike",
    "Isotonic": "rows scored alike, in order",
    "GaussianCCW": "Gaussian CCW",
}


def member_table(model: FittedModel) -> TextTable:
    """A line for each kind of member, the heaviest first."""
    members, schema = model.members_, model.schema_
    total = sum(member.weight for member in members)
    kinds: dict[tuple[str, ...], list[float]] = {}
    n_later = dated.n_later if isinstance(dated := model.ensemble_, DatedEnsemble) else None
    for at, member in enumerate(members):
        dates = ", at other dates" if at < (n_later or 0) else ", within the training period"
        kind = (
            short_name(member.space.name or "subspace"),
            _columns(member.space, schema),
            _distance(member.space),
            _vote(member) + dates * bool(n_later),
            f"{member.k:,}",
        )
        kinds.setdefault(kind, []).append(member.weight / total)
    rows = [
        (*kind, f"{len(weights):,}", percent(sum(weights), 1))
        for kind, weights in sorted(kinds.items(), key=lambda entry: -sum(entry[1]))
    ]
    note = (
        f"{model_text(model)} is a weighted sum over {counted(len(members), 'member')}."
        " Each sees the columns in its own way, and lets the k nearest training rows vote."
    )
    shown = rows[:_MOST_KINDS]
    return TextTable("The members", _HEADER, shown, note, figures=(4, 5, 6), open_rows=8)


def _columns(space: Space, schema: Schema) -> str:
    positions = sorted(schema.positions[columns_of(space.view)])
    if len(positions) == len(schema.used) > _NAMED_COLUMNS:
        return f"all {len(positions):,}"
    if len(positions) > _MOST_COLUMNS_NAMED:
        return f"some of the {len(schema.used):,}"
    names = [printable(schema.names[position], 32) for position in positions]
    return listed(names, _NAMED_COLUMNS) or counted(0, "column")


def _distance(space: Space) -> str:
    name = space.metric.capitalize()
    if space.metric == "minkowski":
        name = {1.0: "Manhattan", 2.0: "Euclidean"}.get(space.p, f"Minkowski, p = {space.p:g}")
    return name + ", over each row's radius" * (space.radii is not None)


def _vote(member: Member) -> str:
    kind = type(member.rule).__name__
    name = _RULE_NAMES.get(kind) or re.sub(r"(?<=[a-z])(?=[A-Z])", " ", kind).lower()
    name += ", winner takes all" * (member.combine == "winner")
    return name + ", resampled rows" * (member.space.counts is not None)
