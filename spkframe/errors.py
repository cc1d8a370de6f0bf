"""Errors that users can act on. The command line prints them without a traceback."""


class SpkframeError(Exception):
    """A wrong input or setting; the message names the cause and the remedy."""


class UnreadableError(SpkframeError):
    """One recording cannot be used. The message gives the cause; callers add the name."""


class NoSpeechError(SpkframeError):
    """One recording is silent, or too short to judge."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise SpkframeError(message)
