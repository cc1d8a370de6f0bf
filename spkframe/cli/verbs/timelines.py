"""The verbs that sort speech by voice: within a recording, and among recordings."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from io import BufferedReader
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

import spkframe
from spkframe.base.errors import require
from spkframe.base.text import counted, printable
from spkframe.cli.output import FAILED, say
from spkframe.cli.parsing import verb
from spkframe.data.streams import read_pipe
from spkframe.recognition.decisions import Decision
from spkframe.recognition.recogniser import Recogniser, load
from spkframe.recognition.timelines.listening import listen
from spkframe.recognition.timelines.timeline import WRITERS, format_of

ARGUMENTS: dict[str, dict[str, Any]] = {
    "recording": {"help": "an audio file"},
    "corpus": {"help": "a folder of speakers' folders, a Kaldi data folder, or a manifest"},
    "--model": {"type": Path, "help": "a model that new made; its speakers get their names"},
    "--speakers": {"type": int, "metavar": "N", "help": "how many there are (default: find out)"},
    "--format": {"choices": list(WRITERS), "help": "default: by the ending of --out, or text"},
    "--out": {"type": Path, "metavar": "FILE", "help": "write there; it never replaces a file"},
    "--pattern": {"help": "where file names hold the labels, as in '{speaker}_*'"},
}


@verb("recording --model --speakers --format --out --false-accept --json", "diarize", own=ARGUMENTS)
def diarise(given: Namespace) -> None:
    """Tell who spoke when, and for how long. Where people talk at once, one of them is given."""
    require(
        given.out or not (given.json and given.format),
        "--json and --format would both print; choose one, or give --out",
    )
    format = given.format or (format_of(given.out) if given.out else "text")
    timeline = spkframe.diarise(given.recording, **_options(given))
    if given.out:
        timeline.save(given.out, format)
    if given.json:
        turns = [turn._asdict() for turn in timeline]
        print(json.dumps(asdict(timeline) | {"turns": turns, "talk_time": timeline.talk_time}))
    elif given.out:
        print(printable(f"Wrote {given.out}.\n{timeline.summary()}"), end="")
    else:
        _print_file(timeline.format(format), is_text=format == "text")


@verb("audio --model --speakers --out --false-accept --json", own=ARGUMENTS)
def group(given: Namespace) -> int:
    """Sort recordings of one speaker each by voice, into a manifest. No file is moved."""
    grouping = spkframe.group(given.audio, **_options(given))
    if given.out:
        grouping.save(given.out)
    if given.json:
        for each in grouping:
            where = {"start": each.recording.start, "end": each.recording.end}
            print(json.dumps({"path": str(each.recording.path), "speaker": each.speaker} | where))
    elif not given.out:
        _print_file(grouping.manifest())
    found = f"{counted(len(grouping.speakers), 'voice')} in {counted(len(grouping), 'recording')}"
    print(f"Found {found}.", file=sys.stderr)
    return _report_skipped(grouping.skipped)


@verb(
    "corpus --model --pattern --json",
    own=ARGUMENTS | {"--model": {"type": Path, "help": "use the network of a model that new made"}},
)
def audit(given: Namespace) -> int:
    """List recordings that seem misfiled, and names that seem to be one voice. Nothing changes."""
    model = given.model and load(given.model)
    found = spkframe.audit(given.corpus, model=model, pattern=given.pattern)
    for pair in found.one_voice:
        text = f"{' and '.join(pair.speakers)} seem to be one voice (score {pair.score:.2f})"
        say(given, {"finding": "one_voice", **pair._asdict()}, text)
    for each in found.misfiled:
        whose = f"{each.candidate} ({each.score:.2f})" if each.candidate else "nobody in the corpus"
        text = f"{each.path}: filed as {each.speaker} ({each.own_score:.2f}), sounds like {whose}"
        say(given, {"finding": "misfiled", **each._asdict()}, text)
    print(
        f"Checked {counted(found.checked, 'recording')}: {len(found.misfiled)} misfiled, and "
        f"{counted(len(found.one_voice), 'pair')} of names with one voice, it seems.",
        file=sys.stderr,
    )
    return _report_skipped(found.skipped)


def from_standard_input(
    recogniser: Recogniser, given: Namespace, **options: Any
) -> Iterator[Decision]:
    """The decisions of `identify MODEL -`: all of them for `--json`, and otherwise the changes."""
    require(given.audio == ["-"], "give - by itself, and files in another command")
    require(sys.stdin and not sys.stdin.isatty(), "- reads a pipe; send audio into this command")
    chunks, rate = read_pipe(cast(BufferedReader, sys.stdin.buffer), given.rate)
    decisions = listen(recogniser.state, chunks, rate, **options)
    if given.json:
        return decisions
    return (next(alike) for _, alike in groupby(decisions, attrgetter("speaker", "reason")))


def _options(given: Namespace) -> dict[str, Any]:
    """Those that `diarise` and `group` share. A wrong --out is refused before the work is done."""
    if out := given.out:
        require(not out.exists(), f"{out} exists; choose another name, or delete it first")
        require(out.parent.is_dir(), f"there is no folder {out.parent}; make it first")
    model: Recogniser | None = given.model and load(given.model)
    return {"model": model, "speakers": given.speakers, "false_accept": given.false_accept}


def _print_file(content: str, is_text: bool = False) -> None:
    """Redirected, a format is UTF-8 whatever the locale. On a terminal, it sends no commands."""
    if is_text or sys.stdout.isatty():
        print("\t".join(map(printable, content.split("\t"))), end="")
    else:
        sys.stdout.buffer.write(content.encode(errors="backslashreplace"))


def _report_skipped(skipped: Sequence[Decision]) -> int:
    for each in skipped:
        print(printable(f"Left out {each.path}: {each.detail}"), file=sys.stderr)
    return FAILED if any(each.reason == "unreadable" for each in skipped) else 0
