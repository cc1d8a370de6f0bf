"""Kaldi data folders: `utt2spk`, with `wav.scp` and perhaps `segments`, or with `feats.scp`."""

import re
from pathlib import Path

from spkframe.base.errors import SpkframeError
from spkframe.data.lists import (
    LineError,
    channel_number,
    check_span,
    local_path,
    located,
    read_lines,
)
from spkframe.data.recording import Recording
from spkframe.data.utterance import Utterance, labelled


def is_kaldi_folder(folder: Path) -> bool:
    return (folder / "wav.scp").is_file() or (folder / "feats.scp").is_file()


def read_kaldi_folder(folder: Path, features: bool) -> list[Utterance]:
    """Its audio or its `features`, whichever is asked for if both can be used."""
    if not (folder / "utt2spk").is_file():
        raise SpkframeError(f"{folder} has no utt2spk; add one, of lines 'utterance speaker'")
    recordings = _recordings(folder, features)
    speakers = read_entries(folder / "utt2spk")
    if unlabelled := recordings.keys() - speakers.keys():
        raise SpkframeError(f"{folder / 'utt2spk'} lacks {min(unlabelled)!r}; add its speaker")
    utterances = []
    for key, (line, speaker) in speakers.items():
        if key not in recordings:
            problem = f"{key!r} has no audio or features; list them, or drop the line"
            raise LineError(folder / "utt2spk", line, problem)
        utterances.append(labelled(recordings[key], {"utterance": key, "speaker": speaker}))
    return utterances


def _recordings(folder: Path, features: bool) -> dict[str, Recording]:
    has_features = (folder / "feats.scp").is_file()
    if (folder / "wav.scp").is_file() and not (features and has_features):
        listing = folder / "wav.scp"
        entries = read_entries(listing)
        try:
            files = {key: _locate(text, listing, line) for key, (line, text) in entries.items()}
        except LineError:  # commands or URLs
            if not has_features:
                raise
        else:
            if (folder / "segments").is_file():
                return _segments(folder / "segments", files)
            return {key: Recording(file) for key, file in files.items()}
    return _features(folder / "feats.scp")


def _segments(listing: Path, files: dict[str, Path]) -> dict[str, Recording]:
    recordings = {}
    for key, (line, text) in read_entries(listing).items():
        file, *times = text.split()
        if file not in files:
            raise LineError(listing, line, f"{file!r} is not in wav.scp; add it there")
        channel = channel_number(times.pop()) if len(times) == 3 else None
        try:
            start, end = map(float, times or (0, -1))
        except ValueError:
            problem = "expected 'utterance recording start end [channel]', with times like 1.5"
            raise LineError(listing, line, problem) from None
        stop = None if end == -1 else end  # -1 means the file's end
        check_span(start, stop, listing, line)
        recordings[key] = Recording(files[file], start, stop, channel=channel)
    return recordings


def _features(listing: Path) -> dict[str, Recording]:
    """Each matrix is one utterance already, so `segments` does not cut it again."""
    recordings, files = {}, {}
    for key, (line, text) in read_entries(listing).items():
        if text.endswith("]"):
            raise LineError(listing, line, "ranges are not read; write them out with copy-feats")
        place = re.fullmatch(r"(.+):([0-9]{1,18})", text)
        file, offset = (place[1], int(place[2])) if place else (text, None)
        if file not in files:  # an archive serves many lines
            files[file] = _locate(file, listing, line)
        recordings[key] = Recording(files[file], item=offset)
    return recordings


def _locate(text: str, listing: Path, line: int) -> Path:
    return located(local_path(text, listing, line), listing)


def read_entries(listing: Path) -> dict[str, tuple[int, str]]:
    """For each line's first word, the line's number and the rest of it."""
    entries: dict[str, tuple[int, str]] = {}
    for line, text in enumerate(read_lines(listing), 1):
        match text.strip().split(maxsplit=1):
            case [key]:
                raise LineError(listing, line, f"nothing follows {key!r}; complete or drop it")
            case [key, _] if key in entries:
                raise LineError(
                    listing, line, f"{key!r} is on line {entries[key][0]} too; drop one"
                )
            case [key, rest]:
                entries[key] = line, rest
    return entries
