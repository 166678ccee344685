"""The studies' tables: from a folder of suites, or else from OpenML."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from nearkin import progress
from nearkin.errors import InputError, notify
from nearkin.io.datasets import CATALOG, Dataset, load_from_suite, load_openml, read_catalog
from nearkin.render.document import Note, Part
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
_HOW_TO_SUPPLY = (
    "To supply a table, save it as FOLDER/SUITE/NAME.csv, list its task, target and categorical "
    f"columns in FOLDER/SUITE/{CATALOG}, and pass --data FOLDER."
)


@dataclass(frozen=True)
class Gathered:
    tables: list[Dataset]
    missing: list[str]
    """A sentence for each reason why tables could not be had, naming them."""

    def notes(self) -> list[Part]:
        note = Note("Tables that could not be had", [*self.missing, _HOW_TO_SUPPLY], warning=True)
        return [note] if self.missing else []


def gather(setting: Setting, suites: Sequence[str]) -> Gathered:
    """The suites' tables, published ones first. It is an error if none can be had."""
    loaders = {key: load for suite in suites for key, load in _loaders(setting, suite).items()}
    if setting.quick:
        loaders = {key: load for key, load in loaders.items() if key.split("/")[1] in _few(setting)}
    tables, reasons = [], defaultdict(list)
    for key, load in progress.track(loaders.items(), "Loading tables", len(loaders)):
        try:
            tables.append(load())
        except InputError as error:
            reasons[str(error)].append(key)
    missing = [f"{', '.join(keys)}: {reason}" for reason, keys in reasons.items()]
    if not tables:
        raise InputError("\n".join(["No table could be had.", *missing, _HOW_TO_SUPPLY]))
    if missing:
        notify("\n".join(["The study runs without these tables.", *missing, _HOW_TO_SUPPLY]))
    return Gathered(tables, missing)


def one_table(setting: Setting, suite: str, name: str) -> Dataset:
    try:
        return _loaders(setting, suite)[f"{suite}/{name}"]()
    except InputError as error:
        raise InputError(f"{suite}/{name}: {error} {_HOW_TO_SUPPLY}") from error


def _few(setting: Setting) -> Sequence[str]:
    """The quick run's tables: the usual few, or the first few of a folder that has none of them."""
    listed = list(_catalog(setting, "uci20"))
    return listed[: len(QUICK)] if listed and not set(listed) & set(QUICK) else QUICK


def _catalog(setting: Setting, suite: str) -> dict:
    if setting.data is None or not Path(setting.data, suite, CATALOG).exists():
        return {}
    return read_catalog(Path(setting.data, suite))


def _loaders(setting: Setting, suite: str) -> dict[str, Callable[[], Dataset]]:
    if setting.data is None:
        return {f"{suite}/{name}": partial(_from_openml, name) for name in SUITES[suite]}
    folder, catalog = Path(setting.data, suite), _catalog(setting, suite)

    def from_folder(name: str) -> Dataset:
        if name not in catalog:
            raise InputError(f"not listed in {folder / CATALOG}.")
        return load_from_suite(folder, name, catalog[name])

    return {f"{suite}/{name}": partial(from_folder, name) for name in (*SUITES[suite], *catalog)}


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
