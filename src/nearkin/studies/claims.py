"""Published claims and figures, set beside what a run found."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nearkin.render.document import ResultTable, formatted


@dataclass(frozen=True)
class Claim:
    text: str
    holds: bool | None
    """None where the run cannot tell, as when a model failed."""
    evidence: str


def exceeds(larger: Sequence[float], smaller: Sequence[float]) -> bool | None:
    """Whether each of `larger` is above its counterpart; None if any figure is missing."""
    differences = np.subtract(larger, smaller)
    return None if np.isnan(differences).any() else bool((differences > 1e-12).all())


def claims_table(claims: Sequence[Claim]) -> ResultTable:
    verdicts = {True: "holds", False: "FAILS", None: "cannot be judged"}
    values = pd.DataFrame(
        [(claim.text, verdicts[claim.holds], claim.evidence) for claim in claims],
        columns=["claim", "verdict", "evidence"],
    )
    note = "Each verdict is worked out from this run's figures."
    return ResultTable("Claims", "claims", note, values.set_index("claim"), prose=True)


def beside_published(
    title: str,
    note: str,
    figures: Mapping[str, tuple[float | None, float]],
    write: Callable[..., str],
    digits: int,
) -> ResultTable:
    """`figures` maps a label to the published figure, if there is one, and ours."""
    values = pd.DataFrame(figures, index=["published", "ours"], dtype=float).T.rename_axis("figure")
    return ResultTable(title, "published", note, values, formatted(write, digits, absent="-"))
