"""Words for messages."""

import logging
import unicodedata


def counted(count: int, noun: str) -> str:
    """`1 speaker`, or `2 speakers`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """Text in which a name or path cannot send commands to the terminal."""
    return "".join(c if c.isprintable() or _is_harmless(c) else ascii(c)[1:-1] for c in text)


def _is_harmless(character: str) -> bool:
    """Line ends, spaces, and the joiners that Persian, Indian scripts and emoji are spelt with."""
    return character in "\n\u200c\u200d" or unicodedata.category(character) == "Zs"


def _make_printable(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(record.getMessage()), ()
    return True


# On the logger itself, it also serves Python callers and the workers of a sweep.
logging.getLogger("spkframe").addFilter(_make_printable)
