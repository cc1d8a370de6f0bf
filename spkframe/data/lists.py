"""What manifests and Kaldi lists share: their text, and the paths and times in it."""

import io
import json
import logging
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from spkframe.base.errors import SpkframeError
from spkframe.base.text import printable

_NOT_TEXT = "this is not UTF-8 or Western text; save the file as UTF-8 (CSV UTF-8)"
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{4}")  # Western words have plain letters among accents


class LineError(SpkframeError):
    """A mistake on one line of a list."""

    def __init__(self, path: Path, line: int, problem: str) -> None:
        super().__init__(path, line, problem)

    def __str__(self) -> str:
        return printable("{}, line {}: {}".format(*self.args))


def read_lines(path: Path) -> list[str]:
    """The lines of a file in Unicode, or in Windows-1252, as Excel's plain CSV is in the West."""
    raw = path.read_bytes()
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError:
        text = "".join(_legacy_lines(path, raw))
    lines = io.StringIO(text, newline=None).readlines()
    if "\0" in text:  # binary data that happens to decode
        raise LineError(path, next(n for n, line in enumerate(lines, 1) if "\0" in line), _NOT_TEXT)
    return lines


def _legacy_lines(path: Path, raw: bytes) -> Iterator[str]:
    """Line by line, as lists get joined. Other code pages would decode too, misspelling names."""
    example = None
    for number, line in enumerate(raw.splitlines(keepends=True), 1):
        try:
            yield line.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = line.decode("cp1252", errors="replace")
            if "\0" in text or "\ufffd" in text or _OTHER_SCRIPT.search(line):
                raise LineError(path, number, _NOT_TEXT) from None
            example = example or re.findall(r"\w*[^\0-\x7f]\w*", text)[0]
            yield text
    _note_code_page(path, example)


@cache
def _note_code_page(path: Path, example: str) -> None:
    logging.getLogger("spkframe").warning(
        "%s is read as Windows-1252. If %r is misspelt, save it as CSV UTF-8.", path, example
    )


def local_path(text: str, source: Path, line: int) -> Path:
    """A path as a list spells it. Commands and URLs are refused, never run or opened."""
    if text.startswith("|") or text.endswith("|"):
        problem = "is a command, and commands are never run; run it yourself"
    elif re.match(r"[a-zA-Z][\w+.-]+://", text):
        problem = "is a URL, and URLs are never opened; download it yourself"
    else:
        return Path(os.path.expanduser(text.replace("\\", "/")))  # noqa: PTH111 (never raises)
    raise LineError(source, line, f"{text!r} {problem} and list the file")


def located(path: Path, listing: Path) -> Path:
    """A relative path starts from the list, from the recipe that holds `data/train`, or here."""
    beside = listing.parent / path
    if path.is_absolute() or os.path.lexists(beside):
        return beside
    roots = [*listing.resolve().parents[1:3], Path()]
    return next((root / path for root in roots if os.path.lexists(root / path)), beside)


def channel_number(text: str) -> int | None:
    """A number counts from 0, and A and B are a call's sides. Other text is only a label."""
    if number := re.fullmatch(r"([0-9]{1,9})([.,]0+)?", text):
        return int(number[1])
    return {"a": 0, "b": 1}.get(text.lower())


def check_span(start: float | None, end: float | None, source: Path, line: int) -> None:
    if not 0 <= (start or 0) < (float("inf") if end is None else end):
        raise LineError(source, line, "start must be 0 or more seconds, and end must be later")
