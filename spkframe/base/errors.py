"""Errors that users can act on. The command line prints them without a traceback."""

import errno
from collections.abc import Sequence

from spkframe.base.text import printable


class SpkframeError(Exception):
    """A wrong input or setting; the message names the cause and the remedy."""

    def __str__(self) -> str:
        return printable(super().__str__())


class UnreadableError(SpkframeError):
    """One recording cannot be used. The message gives the cause; callers add the name."""


class NoSpeechError(SpkframeError):
    """One recording is silent, or too short to judge."""


Refusal = NoSpeechError | UnreadableError
"""Why a recording gives no frames."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise SpkframeError(message)


def listed(names: Sequence[str], most: int = 30) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def remedy_for(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        remedy = "free some space"
    elif error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        remedy = "check the path and its permissions"
    else:
        remedy = "check the path"
    return f"{str(error.strerror or error).lower()}; {remedy}"
