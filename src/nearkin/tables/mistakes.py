"""Rows that an edit should not take on trust."""

import numpy as np

from nearkin.arrays import Floats
from nearkin.errors import InputError
from nearkin.render.text import counted, number, quoted
from nearkin.tables.chance import chance_level
from nearkin.tables.edits import EditedRows
from nearkin.tables.examples import Examples
from nearkin.tables.names import folded
from nearkin.tables.wild import WIDE_GAP, tamed

_ADVICE = "Correct the rows or, if they are right, give force=True (--force)."


def refuse_mistakes(before: Examples, rows: EditedRows) -> None:
    """A class that is another spelt differently, or numbers that seem to be in another unit."""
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
    numbers = {j: column for j, column in enumerate(after.columns) if column.kind == "number"}
    for j, column in numbers.items() if len(after) > len(rows.kept) else ():
        # One wild cell stays local, where one wild target counts in full wherever its row votes.
        old, new = before.cells[:, j], after.cells[added, j]
        _refuse_unit(f"the column {quoted(column.name)}", old, new, 2 * len(numbers) * len(old))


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
