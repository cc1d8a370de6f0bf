from html.parser import HTMLParser

import av
import pytest
from pyannote.database.util import load_rttm

from spkframe import SpkframeError
from spkframe.data.rttm import Turn
from spkframe.recognition.timelines.timeline import WRITERS, Timeline, clock

MARKUP = '<script>"x"</script> & {\\an8} -->'
TALK = Timeline(
    "folder/day one.wav",
    3700.0,
    (Turn(0.5, 2.25, "Zoë"), Turn(3, 3659.9996, "Speaker 1"), Turn(3661, 3662, "Zoë")),
)


def named(*names):
    turns = tuple(Turn(number, number + 1, name) for number, name in enumerate(names))
    return Timeline(f"{MARKUP.replace('/', '')}.wav", len(names), turns)


def test_talk_time_adds_up_the_turns_and_clocks_carry():
    assert list(TALK.talk_time.items()) == [("Speaker 1", 3657), ("Zoë", 2.75)]
    assert clock(3599.96) == "01:00:00.0"
    assert "00:00:00.5 - 00:00:02.2  Zoë\n" in str(TALK)
    assert "01:00:57.0  100%  Speaker 1\n" in str(TALK)


def test_pyannote_reads_the_rttm(tmp_path):
    TALK.save(tmp_path / "a.rttm")
    tracks = load_rttm(tmp_path / "a.rttm")["day_one"].itertracks(yield_label=True)
    assert [(span.start, span.end, name) for span, _, name in tracks] == [
        (0.5, 2.25, "Zoë"),
        (3, 3660, "Speaker_1"),
        (3661, 3662, "Zoë"),
    ]
    assert {line.split()[2] for line in TALK.format("rttm").splitlines()} == {"1"}


def test_names_stay_apart_in_rttm():
    lines = named("A B", "A_B", "A B").format("rttm").splitlines()
    assert [line.split()[7] for line in lines] == ["A_B", "A_B_", "A_B"]


@pytest.mark.parametrize("ending", ["srt", "vtt"])
def test_ffmpeg_reads_the_subtitles(tmp_path, ending):
    TALK.save(tmp_path / f"a.{ending}")
    with av.open(tmp_path / f"a.{ending}") as file:
        cues = [(cue.pts, cue.duration, bytes(cue).decode()) for cue in file.demux() if cue.size]
    assert cues == [(500, 1750, "Zoë"), (3000, 3657000, "Speaker 1"), (3661000, 1000, "Zoë")]


def test_names_are_no_markup_in_subtitles():
    assert not set(named(MARKUP).format("srt").splitlines()[2]) & set("<>{}\\")
    cue = '&lt;script&gt;"x"&lt;/script&gt; &amp; {\\an8} --&gt;'
    assert named(MARKUP).format("vtt").splitlines()[3] == cue


def test_audacitys_labels_are_three_fields(tmp_path):
    named("a\tb", "می\u200cنا").save(tmp_path / "a.txt")
    text = "0.000000\t1.000000\ta b\n1.000000\t2.000000\tمی\u200cنا\n"
    assert (tmp_path / "a.txt").read_text("utf-8") == text


@pytest.mark.parametrize("format", WRITERS)
def test_a_name_adds_no_lines_and_commands_no_terminal(format):
    text = named("a\n\nb\u2028c\x1b[2J").format(format)
    assert len(text.splitlines()) == len(named("a").format(format).splitlines())
    assert "\x1b" not in text
    assert "Speaker 1" not in Timeline("silence.wav", 3, ()).format(format)


def test_the_page_shows_names_as_text_and_loads_nothing():
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(named(MARKUP, "Zoë", MARKUP, "Zoë").format("html"))
    assert {MARKUP, "Zoë"} <= set(texts)
    assert not any(tag == "script" or {"src", "href"} & set(own) for tag, own in tags)
    bars = [(own["x"], own["width"]) for tag, own in tags if tag == "rect"]
    assert bars == [(f"{x}.000%", "25.000%") for x in (0, 50, 25, 75)]
    assert len({own["fill"] for _, own in tags if "fill" in own}) == 2


def test_unknown_formats_and_missing_folders_are_refused(tmp_path):
    for path, format, message in [
        ("a.wav", None, r"end it in \.rttm"),
        ("a.srt", "pdf", "choose from text, rttm"),
        ("none/a.srt", None, "cannot write"),
    ]:
        with pytest.raises(SpkframeError, match=message):
            TALK.save(tmp_path / path, format)
    assert not list(tmp_path.iterdir())
