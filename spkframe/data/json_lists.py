"""Lists in JSON: an object a line (NeMo, WeSpeaker), or one object of them by id (SpeechBrain)."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spkframe.data.lists import LineError

Entry = tuple[int, dict[str, Any]]
"""The line on which an object, or the array of them, starts; and the object."""


def is_json(lines: list[str]) -> bool:
    return bool(re.match(r'\s*(\[\s*)?\{\s*"', "".join(lines[:20])))


def read_objects(path: Path, lines: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each recording's line, and its values as text."""
    for line, entry in _entries(path, "".join(lines)):
        parts: list[dict[Any, Any]]
        match entry:
            case {"wav": {"file": file, **span}}:  # SpeechBrain's start and stop
                parts = [{**span, "wav": file}]
            case {"vad": [_, *_] as spans} if all(map(_is_pair, spans)):  # WeSpeaker's speech
                parts = [{"vad": None, "start": start, "end": end} for start, end in spans]
            case {"vad": _, "wav": _} if entry["vad"] is not None:
                raise LineError(path, line, "vad must be pairs of seconds, as in [[0.5, 2.1]]")
            case _:
                parts = [{}]
        for part in parts:
            yield line, {key: _text(value) for key, value in (entry | part).items()}


def _entries(path: Path, text: str) -> Iterator[Entry]:
    # Numbers stay as they are spelt, as some of them are names.
    decoder, opening = json.JSONDecoder(parse_float=str, parse_int=str), re.compile(r"\S")
    line, counted_to, end = 1, 0, 0

    def line_at(position: int) -> int:
        nonlocal line, counted_to
        if position > counted_to:
            line, counted_to = line + text.count("\n", counted_to, position), position
        return line

    while start := opening.search(text, end):
        first = line_at(start.start())
        try:
            value, end = decoder.raw_decode(text, start.start())
        except (json.JSONDecodeError, RecursionError) as error:
            cause = getattr(error, "msg", "too deep").lower()
            raise LineError(path, first, f"this is not valid JSON ({cause}); mend it") from None
        if isinstance(value, list) and all(isinstance(each, dict) for each in value):
            yield from ((first, each) for each in value)
        elif not isinstance(value, dict):
            raise LineError(path, first, "expected a JSON object; give one a line")
        elif value and all(isinstance(each, dict) for each in value.values()):
            for key, each in value.items():
                yield line_at(text.find(json.dumps(key), counted_to)), {"id": key, **each}
        else:
            yield first, value


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value)
