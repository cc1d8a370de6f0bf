"""Files of feature vectors: NumPy, HTK and Kaldi, told apart by their content."""

import struct
from itertools import islice
from pathlib import Path
from tokenize import TokenError

import numpy as np

from spkframe.base.errors import UnreadableError
from spkframe.data.archives import is_archive, matrix_offsets, read_matrix

HTK_FLOAT_KINDS = {1, 2, 3, 4, 6, 7, 8, 9, 11}  # not WAVEFORM, IREFC or DISCRETE
HTK_COMPRESSED, HTK_CHECKSUM = 0o2000, 0o10000


def read_head(path: Path) -> bytes:
    """Enough of a file to tell what it is."""
    with path.open("rb") as file:
        return file.read(2048)


def read_vectors(path: Path, offset: int | None) -> np.ndarray:
    """The numbers in a feature file, or at `offset` in a Kaldi archive."""
    if offset is not None:
        return read_matrix(path, offset)
    head = read_head(path)
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        return _read_npy(path)
    if not is_archive(head):
        return _read_htk(path, head)
    offset, *more = islice(matrix_offsets(path), 2)
    if more:
        raise UnreadableError("the archive holds several matrices: list them in a feats.scp")
    return read_matrix(path, offset)


def as_frames(array: np.ndarray) -> np.ndarray:
    """Finite float32 or float64 frames × dimensions. One axis is one frame."""
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2):
        raise UnreadableError(
            f"an array of {array.dtype} of shape {array.shape} is not frames × dimensions"
        )
    if not array.size:
        raise UnreadableError("it is empty: no frames")
    wide = np.result_type(array.dtype, np.float32).itemsize > 4
    frames = np.atleast_2d(np.asarray(array, np.float64 if wide else np.float32))
    if not (np.isfinite(frames.min()) and np.isfinite(frames.max())):
        raise UnreadableError("some values are NaN or infinite")
    return frames


def _read_npy(path: Path) -> np.ndarray:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError):
        raise UnreadableError("the .npy file is truncated, or holds pickled objects") from None
    # Each map holds a descriptor, and a corpus has more small files than a process may open.
    return array if array.nbytes > 2**24 or not array.nbytes else np.array(array)


def _read_htk(path: Path, head: bytes) -> np.ndarray:
    """HTK has no magic number: a file is one if its header accounts for its exact size."""
    for order in "><":
        count, _, width, kind = struct.unpack_from(order + "IIHH", head.ljust(12, b"\0"))
        dtype = np.dtype(order + ("i2" if kind & HTK_COMPRESSED else "f4"))
        dims, odd = divmod(width, dtype.itemsize)
        size = 12 + count * width + (2 if kind & HTK_CHECKSUM else 0)
        if kind & 0o77 in HTK_FLOAT_KINDS and dims and not odd and size == path.stat().st_size:
            values = np.fromfile(path, dtype, count * dims, offset=12).reshape(count, dims)
            if not kind & HTK_COMPRESSED:
                return values
            if count >= 4:  # the first four rows' bytes hold a scale and an offset a dimension
                scale, shift = values[:4].reshape(2, -1).view(order + "f4")
                with np.errstate(all="ignore"):
                    return (values[4:] + shift) / scale
    raise UnreadableError(
        "not a whole .npy, HTK or Kaldi feature file; for audio use another front-end"
    )
