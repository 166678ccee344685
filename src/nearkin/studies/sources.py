"""The studies' tables: from a folder of suites, or else from OpenML."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nearkin import progress
from nearkin.errors import InputError, notify
from nearkin.io.datasets import CATALOG, Dataset, load_from_suite, load_openml, read_catalog
from nearkin.render.parts import Note, Part
from nearkin.studies.setting import Setting

# By id and with the target named, since later uploads reuse these names with other targets.
OPENML = {
    "anneal": (2, "class"),
    "auto": (9, "symboling"),
    "balanceScale": (11, "class"),
    "breastTissue": (1465, None),
    "creditApproval": (29, "class"),
    "diabetes": (37, "class"),
    "germanCredit": (31, "class"),
    "glass": (41, "Type"),
    "heart": (53, "class"),
    "hepatitis": (55, "Class"),
    "imageSegmentation": (36, "class"),
    "indianLiver": (1480, "Class"),
    "ionosphere": (59, "class"),
    "iris": (61, "class"),
    "liverDisorders": (8, "selector"),
    "sonar": (40, "Class"),
    "soybean": (42, "class"),
    "vehicle": (54, "Class"),
    "vote": (56, "Class"),
    "vowel": (307, "Class"),
}
SUITES = {
    "uci20": tuple(OPENML),
    "more": (
        *("accent", "arrhythmia", "breastCancer", "breastWisconsin", "car", "colic"),
        *("contraceptive", "dermatology", "ecoli", "haberman", "hypothyroid", "krVsKp", "lymph"),
        *("pageBlocks", "spambase", "splice", "vertebral", "waveform"),
    ),
}
QUICK = ("glass", "hepatitis", "iris")

# Positions of the categories that OpenML types as numbers.
_HEART_CATEGORIES = [1, 2, 5, 6, 8, 12]
HOW_TO_SUPPLY = (
    "To supply a table, save it as FOLDER/SUITE/NAME.csv, list its task, target and categorical "
    f"columns in FOLDER/SUITE/{CATALOG}, and pass --data FOLDER."
)


def gather(setting: Setting, suites: Sequence[str]) -> tuple[list[Dataset], list[Part]]:
    """The suites' tables, published ones first, and a note on any that could not be had."""
    wanted = [(suite, name) for suite in suites for name in _names(setting, suite)]
    tables, reasons = [], defaultdict(list)
    for suite, name in progress.track(wanted, "Loading tables", len(wanted)):
        try:
            tables.append(load_table(setting, suite, name))
        except InputError as error:
            reasons[str(error)].append(f"{suite}/{name}")
    lines = [*(f"{', '.join(keys)}: {reason}" for reason, keys in reasons.items()), HOW_TO_SUPPLY]
    if not tables:
        raise InputError("\n".join(["No table could be had.", *lines]))
    if reasons:
        notify("\n".join(["The study runs without these tables.", *lines]))
    return tables, [Note("Tables that could not be had", lines, warning=True)] if reasons else []


def load_table(setting: Setting, suite: str, name: str) -> Dataset:
    if setting.data is None:
        return _from_openml(name)
    folder, catalog = Path(setting.data, suite), _catalog(setting, suite)
    if name not in catalog:
        raise InputError(f"not listed in {folder / CATALOG}.")
    return load_from_suite(folder, name, catalog[name])


def _names(setting: Setting, suite: str) -> list[str]:
    """A quick run takes the usual few, or the first few of a folder that has none of them."""
    listed = list(_catalog(setting, "uci20"))
    few = listed[: len(QUICK)] if listed and set(QUICK).isdisjoint(listed) else QUICK
    names = dict.fromkeys([*SUITES[suite], *_catalog(setting, suite)])
    return [name for name in names if name in few or not setting.quick]


def _catalog(setting: Setting, suite: str) -> dict:
    if setting.data is None or not Path(setting.data, suite, CATALOG).exists():
        return {}
    return read_catalog(Path(setting.data, suite))


def _from_openml(name: str) -> Dataset:
    if name not in OPENML:
        raise InputError("no OpenML id is known.")
    table = load_openml(*OPENML[name])
    X = table.X
    if name == "vowel":
        # Speaker and sex are no part of the published comparison.
        X = X.select_dtypes("number")
    if name == "heart":
        X = X.astype(dict.fromkeys(X.columns[_HEART_CATEGORIES], "category"))
    return replace(table, name=name, X=X, y=table.y.astype(str), task="classification")
