import csv
import datetime
import pickle
import unicodedata
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spkframe.base.errors import SpkframeError
from spkframe.data.corpus import read_corpus, refuse_mixed_dimensions
from spkframe.data.manifests import read_manifest

quick = settings(derandomize=True, deadline=None, max_examples=60)
CLEAN = """path,speaker,session,start,end
a/1 (x).wav,007,s1,0,2.5
a/2.wav,NA,,1.125,
b/3.wav,José 王,s2,,4
"""
SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace("2.5", "2,5").replace("1.125", "1,125"),
    "quoted decimal commas": CLEAN.replace("2.5", '"2,5"').replace("1.125", '"1,125"'),
    "BOM": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "header case": CLEAN.replace("path,speaker", ' Path ,"SPEAKER"'),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "title": 'Speaker, list "A\nsep=,\n\n' + CLEAN,
    "comment": CLEAN + "# the end\n",
    "joined lists": CLEAN.replace("b/3", "path,speaker,session,start,end\nb/3"),
    "unnamed columns": "," + CLEAN.replace("\n", ",\n7,").removesuffix("7,"),
    "short rows": CLEAN.replace(",\n", "\n"),
    "backslashes": CLEAN.replace("/", "\\"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
}


def read(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_corpus(path)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_result(tmp_path, spelling):
    utterances = read(tmp_path / "list.csv", SPELLINGS[spelling])
    assert [
        (u.recording.path, u.speaker, u.session, u.recording.start, u.recording.end)
        for u in utterances
    ] == [
        (tmp_path / "a/1 (x).wav", "007", "s1", 0, 2.5),
        (tmp_path / "a/2.wav", "NA", None, 1.125, None),
        (tmp_path / "b/3.wav", "José 王", "s2", None, 4),
    ]
    assert list(utterances[0].columns) == ["path", "speaker", "session", "start", "end"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        ("a.wav,ann\n", "no header"),
        ("path,speaker\n", "no rows"),
        ('"path,speaker"\n"a.wav,ann"\n', "line 1: the header is one cell"),
        ("path,speaker\na.wav,Иван\n".encode("cp1251"), "line 2: .*UTF-8"),
        ("path,speaker\na.wav,山本\n".encode("gbk"), "line 2: .*UTF-8"),
        (b"\xd0\xcf\x11\xe0 an old workbook", "save it as .xlsx"),
        ('path,speaker,note\na.wav,ann,"x\nb.wav,bob,y"\n', "line 2: .*over the rows to line 3"),
        ("path,speaker,Speaker\na.wav,ann,bob\n", "line 1: 2 columns are named 'speaker'"),
        ("path,label,class\na.wav,ann,bob\n", "both label and class"),
        ("Title\npath,speaker\n\na.wav,\n", "line 4: the speaker is empty"),
        ("path,speaker\na.wav,Smith, Ann\n", "line 2: more cells"),
        ('path,speaker,note\na.wav,ann,"x\nb.wav,bob,y\n', "line 2: .*quotation marks"),
        ("path;speaker;end\na.wav;ann;1,250\n", "line 2: '1,250' .* thousands"),
        ("path;speaker;start;end\na.wav;ann;0,5;1.250\n", "line 2: '1.250' .* thousands"),
        ("path,speaker,end\na.wav,ann,1:30\n", "line 2: '1:30' .* not a plain number"),
        ("path,speaker,start,end\na.wav,ann,2,1\n", "line 2: start must"),
        ("path,speaker,Start (ms)\na.wav,ann,500\n", r"'start \(ms\)'; give times as"),
        ("path,speaker\nhttps://example.invalid/a.wav,ann\n", "line 2: .* is a URL"),
        ("clip,speaker,take\na.wav,ann,1\n", "rename 'clip' to path"),
        ("name,speaker\nx,ann\n", "neither a path column nor numeric"),
        ("x,y,label\n1,2,a\n?,3,b\n", r"line 3: '\?' in column 'x'"),
        ("x,y,label\n1,2 kg,a\n", "line 2: '2 kg' in column 'y'"),
        ("x,y,label\n1,2,a\n3,,b\n", "line 3: the y is empty"),
    ],
)
def test_ambiguous_tables_are_refused_in_one_line(tmp_path, content, message):
    with pytest.raises(SpkframeError, match=message) as caught:
        read(tmp_path / "list.csv", content)
    text = str(pickle.loads(pickle.dumps(caught.value)))  # as a launcher's worker sends it
    assert "list.csv" in text
    assert "\n" not in text


def test_excels_plain_csv_is_read_even_joined_to_utf8(tmp_path, caplog):
    content = "path;speaker\r\nó.wav;José O’Neil\r\n".encode("cp1252") + "b.wav;Zoë\n".encode()
    found = read(tmp_path / "list.csv", content)
    assert [(u.recording.path.name, u.speaker) for u in found] == [
        ("ó.wav", "José O’Neil"),
        ("b.wav", "Zoë"),
    ]
    assert "Windows-1252" in caplog.text


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "on the next sheet"])
    sheet = book.create_sheet("clips")
    for row in [
        ["Our recordings"],
        ["Path", "Speaker", "Session", "start", "end"],
        ["a.wav", 7, datetime.datetime(2024, 1, 2), 0, 1.125],
        [],
        ["b.wav", " José 王", None, 2],
    ]:
        sheet.append(row)
    sheet["B3"].number_format = "000"
    book.save(tmp_path / "list.xlsx")
    assert [
        (u.recording.path.name, u.speaker, u.session, u.recording.start, u.recording.end)
        for u in read_corpus(tmp_path / "list.xlsx")
    ] == [("a.wav", "007", "2024-01-02", 0, 1.125), ("b.wav", "José 王", None, 2, None)]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "list.xlsx")
    with pytest.raises(SpkframeError, match="sheets clips, clips Copy"):
        read_corpus(tmp_path / "list.xlsx")


free_text = st.text('ab ",', max_size=5)


@settings(quick, max_examples=200)
@given(st.lists(st.tuples(free_text, free_text), min_size=1, max_size=4), st.sampled_from("\t|"))
def test_unquoted_free_text_loses_no_row(scratch, texts, delimiter):
    rows = [(first, f"{n}.wav", last, f"s{n}", last) for n, (first, last) in enumerate(texts)]
    lines = map(delimiter.join, [("sentence", "path", "accent", "speaker", "note"), *rows])
    found = read(scratch, "\n".join(lines))
    assert [(u.recording.path.name, u.speaker) for u in found] == [row[1:4:2] for row in rows]


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("note", ["two\nlines, with, commas", 'a "word"', "a\ttab"])
def test_quoted_free_text_is_one_cell(tmp_path, delimiter, note):
    with (tmp_path / "list").open("w", newline="") as file:
        rows = [("path", "speaker", "note"), ("a.wav", "ann", note), ("b.wav", "bob", "")]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert [u.columns["note"] for u in read_corpus(tmp_path / "list")] == [note, ""]


def test_labelled_vectors_leave_out_what_describes_the_row(tmp_path):
    table = ",Id,x,y,site,fold,Class\n0,1,1.5,-2e3,north,1,7\n\n1,2,0,4,south,2,07\n"
    first, second = read(tmp_path / "v.csv", table)
    assert (first.speaker, first.recording.vectors().tolist()) == ("7", [[1.5, -2000]])
    assert (second.speaker, second.recording.name) == ("07", f"{tmp_path / 'v.csv'}:4")
    assert (second.columns["site"], second.columns["fold"]) == ("south", "2")


def test_tables_of_vectors_must_agree_on_their_columns(tmp_path):
    train = read(tmp_path / "train.csv", "y,x,label\n1,2,a\n")
    refuse_mixed_dimensions(train + read(tmp_path / "same.csv", "label,Y,X\na,1,2\n"))
    with pytest.raises(SpkframeError, match=r"train.csv has y, x but .*test.csv has x, y"):
        refuse_mixed_dimensions(train + read(tmp_path / "test.csv", "x,y,label\n2,1,a\n"))


names = st.text(st.characters(categories="LNP") | st.sampled_from(' ,;"'), min_size=1, max_size=8)
rows = st.tuples(names.filter(str.strip), st.floats(allow_nan=False, allow_infinity=False))


@quick
@given(st.lists(rows, min_size=1, max_size=4), st.sampled_from(",;\t|"), st.sampled_from(".,"))
def test_round_trip(scratch, rows, delimiter, mark):
    with scratch.open("w", encoding="utf-8-sig", newline="") as file:
        cells = [(f"{value:.17e}".replace(".", mark), name) for name, value in rows]
        csv.writer(file, delimiter=delimiter).writerows([("x", "speaker"), *cells])
    assert [(u.speaker, u.recording.vectors().item()) for u in read_manifest(scratch)] == [
        (unicodedata.normalize("NFC", name.strip()), value) for name, value in rows
    ]


@settings(quick, max_examples=200)
@given(
    st.sampled_from([b"", b"path,speaker,start,end\n", b"x;label\n", b'"speaker",', b'{"wav": ']),
    st.binary(max_size=30) | st.text('a1e.,;{}[]:\t"\n\r~/-|#²', max_size=30).map(str.encode),
)
def test_any_bytes_are_read_or_refused(scratch, header, body):
    with suppress(SpkframeError):
        assert all(utterance.speaker for utterance in read(scratch, header + body))
