"""Patterns such as `{speaker}_{session}_*`, which find labels in the names of files."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

from spkframe.base.errors import listed, require
from spkframe.base.text import counted

_SEPARATOR = re.compile(r"[-_. ]+")
_MOST_SEPARATORS = 5
_SAMPLE = 5_000
"""About the most files that advice is drawn from."""


def labels(file: Path, pattern: str) -> dict[str, str] | None:
    """The fields in the end of a path, as deep as the pattern is, with or without its suffix."""
    name = "/".join(file.parts[-1 - pattern.count("/") :])
    regex = _compile(pattern)
    match = regex.fullmatch(name.removesuffix(file.suffix)) or regex.fullmatch(name)
    return match.groupdict() if match else None


def advice(files: list[Path]) -> str:
    """Lines to end an error with: the patterns that fit these files, and the speakers of each.

    Only the user knows whether `0` or `george` speaks in `0_george_12.wav`.
    """
    sample = files[:: len(files) // _SAMPLE + 1]
    shapes = Counter(tuple(_SEPARATOR.findall(file.stem)[:_MOST_SEPARATORS]) for file in sample)
    ((separators, _),) = shapes.most_common(1)
    lines = []
    for place in range(len(separators) + 1):
        before = "".join(f"*{each}" for each in separators[:place])
        after = "".join(f"{each}*" for each in separators[place:])
        pattern = f"{before}{{speaker}}{after}"
        names = sorted({found["speaker"] for file in sample if (found := labels(file, pattern))})
        some = f"{'at least ' * (sample != files)}{counted(len(names), 'speaker')}"
        line = f'\n  "data.pattern={pattern}" takes {some}: {listed(names, 6)}'
        # Likeliest first: names recur, and are seldom numbers.
        lines.append((len(names) in (1, len(sample)), all(map(str.isdigit, names)), place, line))
    return ":" + "".join(line for *_, line in sorted(lines))


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    parts = re.split(r"\{([A-Za-z]\w*)\}", pattern, flags=re.ASCII)
    fields = [name.lower() for name in parts[1::2]]
    require(
        "speaker" in fields and len(set(fields)) == len(fields),
        f"data.pattern {pattern} needs {{speaker}}, and no field twice",
    )
    parts[::2] = [
        re.escape(text).replace(r"\*", "[^/]*").replace(r"\?", "[^/]") for text in parts[::2]
    ]
    parts[1::2] = [f"(?P<{name}>[^/]+?)" for name in fields]
    return re.compile("".join(parts), re.IGNORECASE)
