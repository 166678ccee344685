"""What the name of a source of tables refers to. Light enough to check arguments with."""

from pathlib import Path

from nearkin.errors import InputError

BUNDLED = ("breast_cancer", "diabetes", "digits", "iris", "wine")


def locate_source(name: str) -> tuple[int, str] | Path | str:
    """OpenML's number and the target, if one is named; a file or folder; or one of `BUNDLED`."""
    if name.lower().startswith("openml:"):
        number, _, target = name.partition(":")[2].strip().partition(":")
        if not number.isdecimal():
            raise InputError(f"{name} is not valid. Give the table's number, as in openml:61.")
        return int(number), target
    if Path(name).exists():
        return Path(name)
    if (bundled := name.lower().replace("-", "_")) in BUNDLED:
        return bundled
    raise InputError(
        f"There is no file or folder {name}. A source is a table file, a folder of tables, "
        f"openml:ID, or one of: {', '.join(BUNDLED)}."
    )
