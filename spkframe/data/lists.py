"""What manifests and Kaldi lists share: their text, and the paths and times in it."""

import io
import json
import os
import re
from pathlib import Path

from spkframe.base.errors import SpkframeError


class LineError(SpkframeError):
    """A mistake on one line of a list."""

    def __init__(self, path: Path, line: int, problem: str) -> None:
        super().__init__(path, line, problem)

    def __str__(self) -> str:
        return "{}, line {}: {}".format(*self.args)


def read_lines(path: Path) -> list[str]:
    """The lines of a Unicode file. Other encodings are refused: a guess could misspell names."""
    raw = path.read_bytes()
    # A NUL marks binary data that happens to decode; U+FFFD marks bytes that do not.
    text = raw.decode(json.detect_encoding(raw), errors="replace")
    lines = io.StringIO(text, newline=None).readlines()
    for number, line in enumerate(lines, 1):
        if "\0" in line or "\ufffd" in line:
            raise LineError(path, number, "this is not UTF-8 text; save it as UTF-8 (CSV UTF-8)")
    return lines


def local_path(text: str, source: Path, line: int) -> Path:
    """A path as a list spells it. Commands and URLs are refused, never run or opened."""
    if text.startswith("|") or text.endswith("|"):
        problem = "is a command, and commands are never run; run it yourself"
    elif re.match(r"[a-zA-Z][\w+.-]+://", text):
        problem = "is a URL, and URLs are never opened; download it yourself"
    else:
        return Path(os.path.expanduser(text.replace("\\", "/")))  # noqa: PTH111 (never raises)
    raise LineError(source, line, f"{text!r} {problem} and list the file")


def check_span(start: float | None, end: float | None, source: Path, line: int) -> None:
    if not 0 <= (start or 0) < (float("inf") if end is None else end):
        raise LineError(source, line, "start must be 0 or more seconds, and end must be later")
