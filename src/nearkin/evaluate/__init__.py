"""Choosing k and comparing models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nearkin.evaluate.comparison.comparing import compare as compare
    from nearkin.evaluate.comparison.result import Comparison as Comparison
    from nearkin.evaluate.comparison.runs import Variants as Variants
    from nearkin.evaluate.k_choice.choosing import choose_k as choose_k
    from nearkin.evaluate.k_choice.constraint import Constraint as Constraint
    from nearkin.evaluate.k_choice.result import KChoice as KChoice
    from nearkin.evaluate.problem import DefaultFolds as DefaultFolds
    from nearkin.io.datasets import Dataset as Dataset

# Loaded on first use, so that `nearkin fit` does not pay for what only a comparison needs.
_HOMES = {
    "Comparison": "evaluate.comparison.result",
    "Constraint": "evaluate.k_choice.constraint",
    "Dataset": "io.datasets",
    "DefaultFolds": "evaluate.problem",
    "KChoice": "evaluate.k_choice.result",
    "Variants": "evaluate.comparison.runs",
    "choose_k": "evaluate.k_choice.choosing",
    "compare": "evaluate.comparison.comparing",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"nearkin.{_HOMES[name]}"), name)
