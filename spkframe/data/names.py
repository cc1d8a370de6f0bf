"""The one rule for speakers' names, in folders, lists, commands and Python.

A name is its text, in composed Unicode and without spaces at either end. Two names that differ
only by a slip of the keyboard are twins, and never meet in one corpus or model.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable

from spkframe.base.errors import SpkframeError, require

_SEPARATORS = re.compile(r"[\s_.,'’·\-‐–—]+")


def speaker_name(name: object) -> str:
    """The spelling under which a speaker is stored."""
    text = _trimmed(name)
    require(text, "a speaker's name cannot be empty")
    return text


def find_speaker(name: object, known: Collection[str]) -> str | None:
    """The one of `known` that is meant, if any. Older model files hold untrimmed names."""
    if str(name) in known:
        return str(name)
    return next((each for each in known if _trimmed(each) == _trimmed(name)), None)


def name_among(name: object, known: Collection[str]) -> str:
    """The one of `known` that is meant, or else the name of a new speaker who has no twin there."""
    if (found := find_speaker(name, known)) is not None:
        return found
    new = speaker_name(name)
    for twin in known:
        if loosely(twin) == loosely(new):
            raise SpkframeError(
                f"{twin} is enrolled; spell it so, or choose a clearly different name"
            )
    return new


def refuse_twins(names: Iterable[str]) -> None:
    """Raises if two names are probably one speaker, who would be their own rival."""
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(names):
        twin = spellings.setdefault(loosely(name), name)
        require(
            twin == name,
            f"the speakers {twin!r} and {name!r} have nearly the same name; "
            "spell one person's name one way, and give two people clearly different names",
        )


def loosely(name: str) -> str:
    """Equal for twins: names that differ only in case, width, separators or invisible marks."""
    folded = unicodedata.normalize("NFKC", name).casefold().strip()
    text = "".join(each for each in folded if unicodedata.category(each) != "Cf")

    def kept(separator: re.Match[str]) -> str:
        before, after = text[: separator.start()][-1:], text[separator.end() :][:1]
        if before.isdigit() and after.isdigit():  # 1-12 is not 11-2
            return " "
        is_sign = separator[0] == "-" and not (before and after)  # nor is -1 1, or A- A
        return "-" * is_sign

    return _SEPARATORS.sub(kept, text) or name


def _trimmed(name: object) -> str:
    return unicodedata.normalize("NFC", str(name)).strip()
