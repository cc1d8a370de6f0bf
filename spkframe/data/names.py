"""The one rule for speakers' names."""

import unicodedata

from spkframe.base.errors import require


def speaker_name(name: object) -> str:
    text = unicodedata.normalize("NFC", str(name)).strip()
    require(text, "a speaker's name cannot be empty")
    return text


def loosely(name: str) -> str:
    """Equal for names that differ only by a slip of case, width, spacing or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name
