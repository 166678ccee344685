"""From probabilities to the class that is acted on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.arrays import Bools, Floats, Ints
from nearkin.errors import InputError, check_number
from nearkin.tables.names import class_named

Threshold = float | str | dict[Any, float] | None


@dataclass(frozen=True)
class Policy:
    """The likeliest class or, with a threshold, the sought one of two wherever it reaches that."""

    sought: int
    threshold: float | None = None

    def choose(self, probabilities: Floats) -> Ints:
        """Classes lie along the last axis."""
        if self.threshold is None:
            return probabilities.argmax(axis=-1)
        reached = flagged(probabilities[..., self.sought], self.threshold)
        return np.where(reached, self.sought, 1 - self.sought)

    def parameter(self, classes: np.ndarray) -> Threshold:
        """With its class named, so that it means the same whichever class is the rarer."""
        return None if self.threshold is None else {classes.item(self.sought): self.threshold}


def flagged(probabilities: Floats, threshold: float) -> Bools:
    # Three votes in five may add up to a hair under 0.6.
    return np.round(probabilities, 8) >= threshold


def sought_class(frequencies: Floats, class_weights: Floats) -> int:
    """The class that people look for: the most heavily weighted, else the rarest, else the last."""
    return int(np.lexsort((-np.arange(len(frequencies)), frequencies, -class_weights))[0])


def read_policy(threshold: Threshold, classes: Sequence[Any] | np.ndarray, sought: int) -> Policy:
    """From 0.1, {"bad": 0.1}, or what a command takes: "0.1", "10%" or "bad=0.1"."""
    if threshold is None:
        return Policy(sought)
    if len(classes) != 2:
        raise InputError(
            f"A threshold needs a model of two classes, not {len(classes):,}. Leave it out; "
            "class weights favour one class of many."
        )
    least: Any = threshold
    if isinstance(threshold, str):
        name, _, typed = (part.strip() for part in threshold.rpartition("="))
        least = _typed_probability(typed)
        sought = class_named(name, classes, "threshold") if name else sought
    elif isinstance(threshold, Mapping) and len(threshold) == 1:
        ((name, least),) = threshold.items()
        sought = class_named(name, classes, "threshold")
    check_number("threshold", least, 0, 1)
    return Policy(sought, float(least))


def _typed_probability(text: str) -> float:
    try:
        probability = float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        probability = np.nan
    if not 0 <= probability <= 1:
        raise InputError(f"The threshold '{text}' is not valid. Give a probability, such as 0.2.")
    return probability
