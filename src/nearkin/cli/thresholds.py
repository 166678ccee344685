"""`--threshold`, for the commands that use a saved model."""

from typing import TYPE_CHECKING, Annotated

from nearkin.cli.console import tell
from nearkin.cli.options import option
from nearkin.errors import InputError
from nearkin.render.text import printable

if TYPE_CHECKING:
    from nearkin.estimators.fitted import FittedModel

ThresholdOption = Annotated[
    str | None,
    option(
        "--threshold", "P", "Of two classes, predict the rarer from this probability. Or `CLASS=P`."
    ),
]


def use_threshold(model: "FittedModel", text: str | None) -> None:
    """Put `text` in place of any threshold that was saved, and say which one holds."""
    from nearkin.core.decisions import read_policy

    policy = model.training_rows().policy
    if text is not None:
        if policy is None:
            raise InputError("--threshold needs two classes, but this model predicts a number.")
        policy = read_policy(text, model.classes_, policy.sought)
        model.threshold = policy.parameter(model.classes_)
    if policy is not None and policy.threshold is not None:
        label = printable(model.classes_[policy.sought])
        tell(f"Predicting '{label}' where its probability is {policy.threshold:g} or more")
