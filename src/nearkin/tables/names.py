"""When two spellings are the same text, and which column a name means."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from nearkin.errors import InputError
from nearkin.render.text import quoted, quoted_list

_THINGS = (
    "account|applicant|application|case|client|customer|employee|household|invoice|loan|member|"
    "order|participant|passenger|patient|person|policy|record|respondent|row|sample|student|"
    "subject|ticket|transaction|user"
)
_ID_NAME = re.compile(
    r"(?:^| )(?:id|uuid|guid|identifier|key|serial|mrn|ssn|iban|imei)$|^id |\w n[or]$"
    rf"|^(?:{_THINGS}) ?(?:id|code|no|nr|num|number|#)$"
)


def tidy(text: str) -> str:
    """Text without the differences that nobody can see: outer spaces and the form of accents."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip("\ufeff\u200b").strip()


def folded(text: str) -> str:
    """Text without its spacing, its letter case or the form of its accents."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    """What is left of a name without its letter case and its way of joining words."""
    return re.sub(r"(?<=\w)[\s_.-]+(?=\w)", " ", folded(tidy(name)))


def class_named(typed: object, classes: Iterable[object], option: str) -> int:
    """The position of the class that is spelt so or, failing that, of the only one spelt alike."""
    names = list(map(str, classes))
    for spelt in (str, lambda name: folded(name).strip("'\"").removesuffix(".0")):
        matches = [at for at, name in enumerate(names) if spelt(name) == spelt(str(typed))]
        if len(matches) == 1:
            return matches[0]
    known = quoted_list(sorted(names), limit=20)
    raise InputError(f"{option}: there is no class {quoted(typed)}. The classes are {known}.")


def words_of(name: str) -> list[str]:
    """In small letters, however they were joined. They only break ties that contents leave."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def names_an_identifier(name: str) -> bool:
    return bool(_ID_NAME.search(" ".join(words_of(name))))


def things_identified(name: str) -> str | None:
    """Such as "patients" for patient_id or patient; None if the name does not say."""
    thing = re.sub(r" ?(?:id|code|no|nr|num|number|#)$", "", " ".join(words_of(name)))
    if not re.fullmatch(_THINGS, thing) or thing in ("row", "record"):
        return None
    return {"person": "people", "policy": "policies"}.get(thing, f"{thing}s")


def match_names(wanted: Sequence[str], offered: Sequence[str], table: str) -> dict[str, int]:
    """The position of each wanted name that `table` offers, exactly or else spelt alike."""
    positions = {name: at for at, name in enumerate(offered)}
    found = {name: positions.pop(name) for name in wanted if name in positions}
    absent = {name: name_key(name) for name in wanted if name not in found}
    claims, spare = Counter(absent.values()), defaultdict(list)
    for name in positions if absent else ():
        spare[name_key(name)].append(name)
    for name, key in absent.items():
        if len(spare[key]) > 1:
            raise InputError(
                f"{table} has the columns {quoted_list(spare[key])}, and each could be "
                f"{quoted(name)}. Make the name match one of them exactly."
            )
        if spare[key] and claims[key] == 1:
            found[name] = positions[spare[key][0]]
    return found
