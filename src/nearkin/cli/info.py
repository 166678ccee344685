"""`nearkin info`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from nearkin.cli.console import laid_out, show
from nearkin.cli.options import ModelPath, option
from nearkin.cli.outputs import check_outputs, write_json
from nearkin.render.parts import Facts
from nearkin.render.text import listed, number, printable, short_name

_MOST_NAMES = 20


def info(
    model: ModelPath,
    json_file: Annotated[
        Path | None, option("--json", "FILE", "Write where it came from, for programs.")
    ] = None,
) -> None:
    """Show what a model file holds, and where it came from."""
    check_outputs([json_file], inputs=[model])

    from nearkin.evaluate.estimate.summary import model_text
    from nearkin.persist.model_file import load

    whole = load(model)
    fitted = (each := getattr(whole, "estimators_", [whole]))[0]
    lists = {"Classes": [short_name(label) for label in getattr(fitted, "classes_", ())]}
    if fitted is not whole:
        lists = {"Targets": [short_name(m.row_names_.target_name or "unnamed") for m in each]}
    for name, kind in fitted.column_kinds_.items():
        lists.setdefault(f"{kind.capitalize()} columns", []).append(short_name(name))
    facts = {
        "Model": model_text(fitted),
        "Training rows": number(len(fitted.ensemble_.examples)),
        "Named by": fitted.row_names_.id_name,
        "Target": fitted.row_names_.target_name if fitted is whole else None,
        **{label: listed(names, _MOST_NAMES) for label, names in lists.items()},
    }
    holds = Facts(f"What {printable(model)} holds", [(k, v) for k, v in facts.items() if v])
    show(laid_out(holds, Facts("Where it came from", fitted.provenance_.describe())).rstrip())
    if json_file is not None:
        write_json(json_file, asdict(fitted.provenance_))
