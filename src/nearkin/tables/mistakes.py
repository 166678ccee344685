"""Rows that an edit should not take on trust."""

from functools import reduce

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from nearkin.arrays import Floats
from nearkin.errors import InputError
from nearkin.render.text import counted, number, quoted, quoted_list
from nearkin.tables.chance import chance_level
from nearkin.tables.columns import Column
from nearkin.tables.copies import cell_keys, mix
from nearkin.tables.edits import EditedRows
from nearkin.tables.examples import Examples
from nearkin.tables.names import folded
from nearkin.tables.wild import WIDE_GAP, slips, tamed

_ADVICE = "Correct the rows or, if they are right, give force=True (--force)."


def refuse_mistakes(before: Examples, rows: EditedRows) -> None:
    """A respelt class, another unit, a mistyped time, swapped columns or a table added twice."""
    after, added = rows.examples, slice(len(rows.kept), None)
    if rows.classes is not None:
        known = {folded(str(label)): label for label in rows.classes[: before.n_classes]}
        for label in rows.classes[before.n_classes :]:
            if twin := known.get(folded(str(label))):
                raise InputError(
                    f"The label {quoted(label)} looks like the class {quoted(twin)}. {_ADVICE}"
                )
    else:
        name = f"the target {quoted(rows.names.target_name or 'y')}"
        _refuse_unit(name, before.targets, after.targets[rows.changed(before)], 1)
    if len(after) == len(rows.kept):
        return
    _refuse_repeats(rows)
    _refuse_slips(after, added)
    _refuse_swaps(before, after, added)
    numbers = {j: column for j, column in enumerate(after.columns) if column.kind == "number"}
    for j, column in numbers.items():
        # One wild cell stays local, where one wild target counts in full wherever its row votes.
        old, new = before.cells[:, j], after.cells[added, j]
        _refuse_unit(f"the column {quoted(column.name)}", old, new, 2 * len(numbers) * len(old))


def _refuse_repeats(rows: EditedRows) -> None:
    """Rows that the model has, far more often than its own rows repeat each other."""
    after, n_old = rows.examples, len(rows.kept)
    if len(after) == n_old + 1:
        return
    parts = [*after.cells.T, after.targets, after.time, after.groups, rows.names.ids]
    keys = pd.Series(reduce(mix, (cell_keys(part) for part in parts if part is not None)))
    old, again = keys[:n_old], keys[n_old:].isin(keys[:n_old])
    usual = (old.duplicated(keep=False).sum() + 1) / (n_old + 1)
    # Where most rows have a twin, the columns are too coarse to tell.
    if usual < 0.5 < (again.mean() - usual) / (1 - usual) and (
        bdtrc(again.sum() - 1, len(again), usual) < chance_level(n_old)
    ):
        raise InputError(
            f"The model already has {again.sum():,} of these {len(again):,} rows, cell for cell, "
            f"as if they had been added before. {_ADVICE}"
        )


def _refuse_slips(after: Examples, added: slice) -> None:
    """One date typed as 2032 for 2023 would make the real future a part of the past."""
    if after.time is None or not len(odd := after.time[added][slips(after.time)[added]]):
        return
    dates = (c for j, c in enumerate(after.columns) if odd[0] in after.cells[added, j])
    shown = next((c.date_text(odd[0]) for c in dates if c.kind == "date"), number(odd[0]))
    raise InputError(
        f"In {counted(len(odd), 'row')}, the time is far from all the others, as {shown} is. "
        + _ADVICE
    )


def _refuse_swaps(before: Examples, after: Examples, added: slice) -> None:
    """A column that is filled with the categories of another, with which it had none in common."""
    plain = {j: c for j, c in enumerate(before.columns) if type(c) is Column and c.levels}
    for j, column in plain.items():
        codes = after.cells[added, j]
        new = [after.columns[j].levels[int(code)] for code in codes[codes >= len(column.levels)]]
        for other in plain.values() if 2 * len(new) > len(codes) else ():
            known = set(other.levels)
            theirs = [level for level in new if level in known]
            several = len(shown := list(dict.fromkeys(theirs))) > 1
            if several and 2 * len(theirs) > len(codes) and known.isdisjoint(column.levels):
                raise InputError(
                    f"In {counted(len(theirs), 'row')}, the column {quoted(column.name)} holds "
                    f"values of {quoted(other.name)}, as if columns were swapped or shifted: "
                    f"{quoted_list(shown)}. {_ADVICE}"
                )


def _refuse_unit(name: str, old: Floats, new: Floats, tests: int) -> None:
    """Sizes beyond a wide gap from all the model's, in more rows than chance puts at one end.

    Another unit changes their spread by the same factor. A new level, as of a new shop, does not.
    """
    old, new = (values[np.abs(values) > 0] for values in (old, new))
    if not (len(old) and len(new)):
        return
    old = tamed(old[:, None])[:, 0]
    sizes, share = np.abs(old), len(new) / (len(new) + len(old))
    # Sizes often run all the way down to zero, so one small value says nothing.
    for odd, level in (
        (new[np.abs(new) / WIDE_GAP > sizes.max()], chance_level(tests)),
        (new[np.abs(new) < sizes.min() / WIDE_GAP], chance_level(max(tests, len(old)))),
    ):
        if share ** len(odd) >= level:
            continue
        with np.errstate(all="ignore"):
            factor = np.median(np.abs(odd)) / np.median(sizes)
            stretch = np.log(odd.std() / old.std()) / np.log(factor)
        if not (np.ptp(odd) and stretch < 0.5):
            raise InputError(
                f"In {counted(len(odd), 'row')}, {name} holds values such as {number(odd[0])}, as "
                f"if it were in another unit: the model's run from {number(old.min())} to "
                f"{number(old.max())}. {_ADVICE}"
            )
