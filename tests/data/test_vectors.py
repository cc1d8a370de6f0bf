import io
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from spkframe.base.errors import UnreadableError
from spkframe.data.corpus import find_utterances
from spkframe.data.recording import Recording

quick = settings(derandomize=True, deadline=None, max_examples=40)
matrices = arrays(
    np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1e3, 1e3, width=32)
)
MATRIX = np.arange(12, dtype=np.float32).reshape(4, 3)


def find_recordings(paths):
    return [each.recording for path in paths for each in find_utterances(path)]


def npy(matrix):
    file = io.BytesIO()
    np.save(file, matrix)
    return file.getvalue()


def htk(matrix, order=">", checksum=b""):
    kind = 9 | (0o10000 if checksum else 0)
    header = struct.pack(order + "iihh", len(matrix), 100_000, 4 * matrix.shape[1], kind)
    return header + matrix.astype(order + "f4").tobytes() + checksum


def htk_compressed(matrix):
    low, high = matrix.min(0) - 1, matrix.max(0) + 1
    a, b = 2 * 32767 / (high - low), (high + low) * 32767 / (high - low)
    header = struct.pack(">iihh", len(matrix) + 4, 100_000, 2 * matrix.shape[1], 6 | 0o2000)
    return header + np.array([a, b], ">f4").tobytes() + (a * matrix - b).astype(">i2").tobytes()


def kaldi(matrix, kind=b"FM", dtype="<f4"):
    sizes = b"".join(struct.pack("<bi", 4, size) for size in matrix.shape)
    return b"key \0B" + kind + b" " + sizes + matrix.astype(dtype).tobytes()


def kaldi_text(matrix):
    rows = "".join("\n  " + " ".join(map(repr, row)) + " " for row in matrix.tolist())
    return f"key  [{rows}]\n".encode()


def kaldi_compressed(matrix, kind, dtype):
    codes = ((matrix + 1000) / 2000 * np.iinfo(dtype).max).round().astype(dtype)
    header = struct.pack("<ffii", -1000, 2000, *matrix.shape)
    return b"key \0B" + kind + b" " + header + codes.tobytes()


WRITERS = {  # and the error that each may make
    "npy": (npy, 0),
    "npy, big-endian columns": (lambda m: npy(np.asfortranarray(m, ">f8")), 0),
    "htk": (htk, 0),
    "htk, little-endian with checksum": (lambda m: htk(m, "<", b"cc"), 0),
    "htk, compressed": (htk_compressed, 0.1),
    "kaldi": (kaldi, 0),
    "kaldi, no key": (lambda m: kaldi(m, b"DM", "<f8")[4:], 0),
    "kaldi, text": (kaldi_text, 0),
    "kaldi, two bytes": (lambda m: kaldi_compressed(m, b"CM2", "<u2"), 0.02),
    "kaldi, one byte": (lambda m: kaldi_compressed(m, b"CM3", "u1"), 4),
}


def read(path, content):
    path.write_bytes(content)
    return Recording(path).vectors()


@pytest.mark.parametrize("form", WRITERS)
@settings(quick, max_examples=15)
@given(matrices)
def test_round_trip(scratch, form, matrix):
    write, error = WRITERS[form]
    vectors = read(scratch, write(matrix))
    assert vectors.shape == matrix.shape
    assert vectors.dtype in (np.float32, np.float64)
    np.testing.assert_allclose(vectors, matrix, rtol=0, atol=error)


@pytest.mark.parametrize("form", WRITERS)
@quick
@given(st.integers(0, 80), st.binary(max_size=8), st.booleans())
def test_damaged_files_are_finite_or_refused(scratch, form, at, damage, is_cut):
    content = WRITERS[form][0](MATRIX)
    scratch.write_bytes(content[:at] + damage + (b"" if is_cut else content[at + len(damage) :]))
    for recording in [Recording(scratch), *find_recordings([scratch])]:
        with suppress(UnreadableError):
            assert np.isfinite(recording.vectors()).all()


def test_an_archive_gives_each_entry_and_its_damaged_end(tmp_path):
    entries = kaldi(MATRIX), kaldi_text(MATRIX + 1), kaldi(MATRIX[0], b"FV"), kaldi(MATRIX)[:-5]
    (tmp_path / "a").write_bytes(b"".join(entries))
    *whole, cut = find_recordings([tmp_path / "a"])
    expected = MATRIX, MATRIX + 1, MATRIX[:1]
    assert [each.vectors().tolist() for each in whole] == [each.tolist() for each in expected]
    assert whole[0].name == f"{tmp_path / 'a'}:4"
    with pytest.raises(UnreadableError, match="truncated"):
        cut.vectors()


def test_kaldi_s_own_archives_agree(formats):
    def archive(name):
        return [each.vectors() for each in find_recordings([formats / "kaldi-io" / name])]

    text = (formats / "kaldi-io/feats_ascii.ark").read_text()
    expected = [np.loadtxt(io.StringIO(e.split("[")[1])) for e in text.split("]")[:-1]]
    binary, compressed = archive("feats.ark"), archive("feats_compressed.ark")
    assert len(binary) == len(compressed) >= len(expected) == 2
    for index, matrix in enumerate(expected):
        np.testing.assert_array_equal(archive("feats_ascii.ark")[index], matrix)
        np.testing.assert_allclose(binary[index], matrix, rtol=1e-5, atol=1e-5)
    for exact, rough in zip(binary, compressed, strict=True):
        assert (abs(exact - rough) <= 0.01 * np.ptp(exact, axis=0)).all()
    for exact, printed in zip(archive("conf.ark"), archive("conf_ascii.ark"), strict=True):
        np.testing.assert_allclose(exact, printed, rtol=1e-5)


@pytest.mark.parametrize("name", ["file.htk", "8k/file8k.htk"])
def test_htk_s_own_files(formats, name):
    path = formats / "pyhtk" / name
    expected = np.fromfile(path, ">f4", offset=12).reshape(-1, 39)
    np.testing.assert_array_equal(Recording(path).vectors(), expected)


def test_precision_is_kept_and_one_axis_is_one_frame(tmp_path):
    assert read(tmp_path / "a", npy(np.array([1e9 + 0.5, 2]))).tolist() == [[1e9 + 0.5, 2]]
    assert Recording(array=MATRIX).vectors().dtype == np.float32


def test_only_large_npy_files_stay_mapped(tmp_path):
    np.lib.format.open_memmap(tmp_path / "large", "w+", np.float32, (2**20, 5))
    assert isinstance(Recording(tmp_path / "large").vectors().base, np.memmap)
    assert read(tmp_path / "small", npy(MATRIX)).base is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy(np.array([{}])), "pickled"),
        (npy(MATRIX).replace(b"(4, 3), }" + 10 * b" ", b"(40000000000, 3), }"), "truncated"),
        (npy(MATRIX[None]), "not frames × dimensions"),
        (npy(MATRIX[:0]), "empty"),
        (npy(MATRIX + np.nan), "NaN"),
        (b"key \0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1), "truncated"),
        (b"key [ 1 2\n 3 ]", "damaged"),
        (kaldi(MATRIX) * 2, "several matrices"),
        (htk(MATRIX)[:-4], "not a whole"),
    ],
    ids=range(9),
)
def test_bad_files_give_their_cause(tmp_path, content, cause):
    with pytest.raises(UnreadableError, match=cause):
        read(tmp_path / "a", content)


def test_a_span_of_features_is_refused_not_ignored(tmp_path):
    np.save(tmp_path / "a.npy", MATRIX)
    with pytest.raises(UnreadableError, match="start and end"):
        Recording(tmp_path / "a.npy", 0, 1).vectors()
