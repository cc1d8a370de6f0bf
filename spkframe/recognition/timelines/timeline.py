"""A recording's turns, and the formats in which they are written."""

import html
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from spkframe.base.errors import SpkframeError, listed, remedy_for, require
from spkframe.base.files import replacing
from spkframe.base.text import printable
from spkframe.data.rttm import Turn, rttm_text

READERS_PAUSE = 2.0
"""Seconds for which a speaker may pause without getting a new line in the text."""


@dataclass(frozen=True)
class Timeline:
    """Who spoke when in one recording. Iterating over it gives the turns."""

    path: str
    seconds: float
    """Where the recording ends."""
    turns: tuple[Turn, ...]
    """In order, and never overlapping."""
    channel: int | None = None
    """The one channel that was heard, counted from 0; None for the mix of all."""

    def __iter__(self) -> Iterator[Turn]:
        return iter(self.turns)

    def __len__(self) -> int:
        return len(self.turns)

    def __str__(self) -> str:
        return self.format("text")

    @property
    def talk_time(self) -> dict[str, float]:
        """Each speaker's seconds, most first."""
        totals = Counter[str]()
        for start, end, speaker in self.turns:
            totals[speaker] += round(1000 * (end - start))
        return {speaker: milliseconds / 1000 for speaker, milliseconds in totals.most_common()}

    def summary(self) -> str:
        """A line for each speaker, with their talk time and its share."""
        lines = [f"{clock(own)}  {share:4.0%}  {name}\n" for name, own, share in _shares(self)]
        return "".join(["Talk time\n", *lines]) if lines else f"{self.path}: no speech\n"

    def format(self, name: str) -> str:
        """As `text`, `rttm`, `srt`, `vtt`, `audacity` or `html`."""
        require(name in WRITERS, f"there is no format {name}; choose from {listed(list(WRITERS))}")
        turns = tuple(turn._replace(speaker=_one_line(turn.speaker)) for turn in self.turns)
        return WRITERS[name](replace(self, path=_one_line(self.path), turns=turns))

    def save(self, path: str | os.PathLike, format: str | None = None) -> None:
        """Write a file, in the format that its ending names unless one is given."""
        write_text(Path(path).expanduser(), self.format(format or format_of(Path(path))))


def merged(turns: Iterable[Turn], pause: float) -> tuple[Turn, ...]:
    """With a speaker's successive turns as one, if they are at most `pause` seconds apart."""
    found: list[Turn] = []
    for start, end, speaker in turns:
        if found and found[-1].speaker == speaker and start - found[-1].end <= pause:
            start = found.pop().start
        found.append(Turn(start, end, speaker))
    return tuple(found)


def format_of(path: Path) -> str:
    """The format that a file's ending names. Audacity's labels are `.txt`."""
    ending = path.suffix.lower()
    require(ending in ENDINGS, f"give {path} a format, or end it in {listed(list(ENDINGS))}")
    return ENDINGS[ending]


def write_text(path: Path, text: str) -> None:
    try:
        with replacing(path) as draft:
            draft.write_text(text, "utf-8", "backslashreplace")
    except OSError as error:
        raise SpkframeError(f"cannot write {path}: {remedy_for(error)}") from None


def clock(seconds: float, decimals: int = 1) -> str:
    """Hours, minutes and seconds, as in `01:02:03.5`."""
    whole, fraction = divmod(round(seconds * 10**decimals), 10**decimals)
    time = f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}"
    return f"{time}.{fraction:0{decimals}}" if decimals else time


def _one_line(name: str) -> str:
    """Without what ends a line or a field, or commands a terminal."""
    return printable(" ".join(name.split()))


def _shares(timeline: Timeline) -> list[tuple[str, float, float]]:
    """Each speaker, their seconds, and their share of all the speech."""
    talk_time = timeline.talk_time
    return [(name, own, own / sum(talk_time.values())) for name, own in talk_time.items()]


def _text(timeline: Timeline) -> str:
    rows = merged(timeline, READERS_PAUSE)
    turns = [f"{clock(start)} - {clock(end)}  {name}\n" for start, end, name in rows]
    return "".join([*turns, "\n" * bool(turns), timeline.summary()])


def _rttm(timeline: Timeline) -> str:
    return rttm_text(Path(timeline.path).stem, timeline.channel, timeline.turns)


def _srt(timeline: Timeline) -> str:
    # SubRip has markup but no escapes, so its signs give way to their full-width forms.
    harmless = str.maketrans("<>{}\\", "＜＞｛｝＼")
    return "".join(
        f"{number}\n{_cue(turn).replace('.', ',')}\n{turn.speaker.translate(harmless)}\n\n"
        for number, turn in enumerate(timeline, 1)
    )


def _vtt(timeline: Timeline) -> str:
    cues = (f"\n{_cue(turn)}\n{html.escape(turn.speaker, quote=False)}\n" for turn in timeline)
    return "".join(["WEBVTT\n", *cues])


def _cue(turn: Turn) -> str:
    return f"{clock(turn.start, 3)} --> {clock(turn.end, 3)}"


def _audacity(timeline: Timeline) -> str:
    return "".join(f"{start:.6f}\t{end:.6f}\t{name}\n" for start, end, name in timeline)


def _page(timeline: Timeline) -> str:
    from jinja2 import Template

    source = Path(__file__).with_name("page.html").read_text("utf-8")
    steps = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200)
    step = next((step for step in steps if timeline.seconds <= 7 * step), steps[-1])
    page = Template(source, autoescape=True).render(
        title=Path(timeline.path).name,
        timeline=timeline,
        shares=_shares(timeline),
        ticks=range(0, int(0.94 * timeline.seconds) + 1, step),
        clock=clock,
    )
    # In ASCII, the page reads the same whatever encoding a shell redirects it in.
    return page.encode("ascii", "xmlcharrefreplace").decode() + "\n"


WRITERS: dict[str, Callable[[Timeline], str]] = {
    "text": _text,
    "rttm": _rttm,
    "srt": _srt,
    "vtt": _vtt,
    "audacity": _audacity,
    "html": _page,
}
ENDINGS = {".rttm": "rttm", ".srt": "srt", ".vtt": "vtt", ".txt": "audacity", ".html": "html"}
