"""Kaldi archives: keys, each followed by a binary, compressed or text matrix or vector."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path

import numpy as np

from spkframe.base.errors import UnreadableError

_MATRIX = rb"\0B(?P<kind>[FD][MV]|CM[23]?) |\s*\[(?=\s+[-+.\d\]])"
_ENTRY = re.compile(rb"\s*(?:[^\0- ]{1,1000} )??(?=" + _MATRIX + rb")")
_START = re.compile(_MATRIX)
_KEY = re.compile(rb"\s*[^\0- ]+ ?")


def is_archive(head: bytes) -> bool:
    """Whether a file that begins with `head` is an archive, or one matrix without a key."""
    return bool(_ENTRY.match(head))


def matrix_offsets(path: Path) -> Iterator[int]:
    """Where each matrix starts. A damaged one comes last, and fails when it is read."""
    data = _mapped(path)
    entry = _ENTRY.match(data)
    with suppress(UnreadableError):
        while entry:
            yield entry.end()
            entry = _KEY.match(data, _parse(data, entry.end())[1])


def read_matrix(path: Path, offset: int) -> np.ndarray:
    """The matrix at a byte offset, as `feats.scp` gives it. A vector is one row."""
    return np.array(_parse(_mapped(path), offset)[0])


def read_archive(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each key, and its matrix."""
    data, end = _mapped(path), 0
    while key := _KEY.match(data, end):
        matrix, end = _parse(data, key.end())
        yield key[0].strip().decode(errors="replace"), matrix


def _mapped(path: Path) -> mmap:
    with path.open("rb") as file:
        return mmap(file.fileno(), 0, access=ACCESS_READ)


def _parse(data: mmap, offset: int) -> tuple[np.ndarray, int]:
    """The matrix at `offset`, and where it ends."""
    start = _START.match(data, min(offset, len(data)))
    if not start:
        raise UnreadableError(f"there is no Kaldi matrix at byte {offset}")
    try:
        if start["kind"] is None:
            return _text(data, start.end())
        parse = _compressed if start["kind"].startswith(b"C") else _binary
        return parse(data, start.end(), start["kind"])
    except (ValueError, struct.error):
        raise UnreadableError(f"the matrix at byte {offset} is truncated or damaged") from None


def _view(data: mmap, at: int, dtype: str, rows: int, columns: int) -> tuple[np.ndarray, int]:
    """A view, so that a header's claim is checked against the file and allocates nothing."""
    if not (rows >= 0 and columns >= 0 and rows * columns <= len(data)):
        raise ValueError
    values = np.frombuffer(data, dtype, rows * columns, at)
    return values.reshape(rows, columns), at + values.nbytes


def _text(data: mmap, at: int) -> tuple[np.ndarray, int]:
    end = data.find(b"]", at)
    if end < 0:
        raise ValueError
    rows = [line.split() for line in data[at:end].splitlines() if line.strip()]
    return np.array(rows, dtype=float, ndmin=2), end + 1


def _binary(data: mmap, at: int, kind: bytes) -> tuple[np.ndarray, int]:
    sizes = struct.Struct("<xixi" if kind.endswith(b"M") else "<xi")
    rows, columns = (1, *sizes.unpack_from(data, at))[-2:]
    return _view(data, at + sizes.size, "<f4" if kind.startswith(b"F") else "<f8", rows, columns)


@np.errstate(all="ignore")  # a damaged range gives non-finite values, which callers refuse
def _compressed(data: mmap, at: int, kind: bytes) -> tuple[np.ndarray, int]:
    least, extent, rows, columns = struct.unpack_from("<ffii", data, at)

    def scaled(codes: np.ndarray) -> np.ndarray:
        return least + codes * np.float32(extent / np.iinfo(codes.dtype).max)

    if kind != b"CM":
        codes, end = _view(data, at + 16, "<u2" if kind == b"CM2" else "u1", rows, columns)
        return scaled(codes), end
    # Each column has its own 0th, 25th, 75th and 100th percentiles, and is linear between them.
    percentiles, at = _view(data, at + 16, "<u2", columns, 4)
    codes, end = _view(data, at, "u1", columns, rows)
    matrix = np.empty((rows, columns), np.float32)
    for column, knots in enumerate(scaled(percentiles)):
        matrix[:, column] = np.interp(codes[column], [0, 64, 192, 255], knots)
    return matrix, end
