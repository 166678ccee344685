"""The list of commands. Each is a function in a module of its own."""

import dataclasses
import functools
import inspect
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from nearkin.cli.choose_k import choose_k
from nearkin.cli.compare import compare
from nearkin.cli.demo import demo
from nearkin.cli.explain import explain
from nearkin.cli.fit import fit
from nearkin.cli.info import info
from nearkin.cli.predict import predict
from nearkin.cli.score import score
from nearkin.cli.serve import serve
from nearkin.cli.session import session
from nearkin.cli.study import study
from nearkin.cli.unsupervised import impute, outliers, similar
from nearkin.cli.update import update
from nearkin.version import VERSION

COMMANDS: list[Callable[..., None]] = [
    demo,
    fit,
    predict,
    score,
    explain,
    update,
    info,
    serve,
    similar,
    impute,
    outliers,
    choose_k,
    compare,
    study,
]

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"nearkin {VERSION}")
        raise typer.Exit


@app.callback()
def _nearkin(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Nearest-neighbour models for tables, with every prediction traced to training rows.

    New here? Run `nearkin demo`.
    """


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that has one value and is given two, of which Typer takes the last."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, TyperOption) and not option.multiple:
                flags = "/".join([*option.opts, *option.secondary_opts])
                ctx.fail(f"{flags} is given {count} times. Give it once.")
        return super().parse_args(ctx, args)


def _as_command(function: Callable[..., None]) -> Callable[..., None]:
    """Run `function` in a session, with each dataclass parameter spread into a group of options."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(function).parameters.values():
        group = parameter.annotation
        if isinstance(group, type) and dataclasses.is_dataclass(group):
            groups[parameter.name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(function, assigned=("__name__", "__doc__"))
    def command(**given: Any) -> None:
        with session():
            for name, group in groups.items():
                fields = {field.name: given.pop(field.name) for field in dataclasses.fields(group)}
                given[name] = group(**fields)
            function(**given)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    command.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    return command


for _function in COMMANDS:
    app.command(cls=_Command)(_as_command(_function))
