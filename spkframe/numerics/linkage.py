"""Average linkage on cosines, without the table of all pairs.

The mean cosine between two clusters' members is the dot product of their mean vectors. So a
cluster is just its mean and its weight, and memory grows only with the number of vectors.
"""

import heapq

import numpy as np

BLOCK = 1024
"""Most vectors that are linked in one go before their clusters are."""
ROWS_AT_ONCE = 256


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each row at length one. A row of zeros stays so."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def sums_by(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Labels × columns: the sum of the rows that have each label, counted from zero."""
    sums = np.zeros((labels.max() + 1, *rows.shape[1:]), rows.dtype)
    np.add.at(sums, labels, rows)
    return sums


def renumbered(labels: np.ndarray) -> np.ndarray:
    """The same clusters, numbered from zero in order of first appearance."""
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[inverse]


def nearest(
    vectors: np.ndarray, others: np.ndarray, barred: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each vector, the row of `others` with the highest dot product, and that product.

    `barred` has, for each vector, a row that does not count.
    """
    rows, products = np.empty(len(vectors), int), np.empty(len(vectors), np.float32)
    for first in range(0, len(vectors), ROWS_AT_ONCE):
        some = slice(first, first + ROWS_AT_ONCE)
        table = vectors[some] @ others.T
        if barred is not None:
            table[np.arange(len(table)), barred[some]] = -np.inf
        rows[some], products[some] = table.argmax(1), table.max(1)
    return rows, products


def link(vectors: np.ndarray, weights: np.ndarray, threshold: float, fewest: int = 1) -> np.ndarray:
    """The cluster of each of some unit vectors, or means of them.

    The two clusters with the highest weighted mean cosine are joined, until that is under
    `threshold` or `fewest` are left. This is exact up to `BLOCK` vectors. More are first linked
    in blocks of similar ones, so that the time for a given number of clusters is linear.
    """
    vectors, weights = np.asarray(vectors, np.float32), np.asarray(weights, np.float32)
    if len(vectors) <= BLOCK:
        return _link_exactly(vectors, weights, threshold, fewest)
    labels, count = np.empty(len(vectors), int), 0
    for rows in _blocks(vectors, np.arange(len(vectors))):
        # Leaving each block a share of clusters keeps joins that are in doubt for the next round.
        share = max(fewest, len(rows) // 8)
        labels[rows] = count + _link_exactly(vectors[rows], weights[rows], threshold, share)
        count = labels[rows].max() + 1
    totals = sums_by(labels, weights)
    means = sums_by(labels, vectors * weights[:, None]) / totals[:, None]
    rest = link if count <= len(vectors) * 3 // 4 else _link_exactly
    return renumbered(rest(means, totals, threshold, fewest)[labels])


def _blocks(vectors: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """The rows, halved along their principal axis until each part fits in a block."""
    if len(rows) <= BLOCK:
        return [rows]
    axis = np.linalg.eigh(np.cov(vectors[rows].T, dtype=np.float32))[1][:, -1]
    halves = np.array_split(rows[np.argsort(vectors[rows] @ axis)], 2)
    return [block for half in halves for block in _blocks(vectors, half)]


def _link_exactly(
    vectors: np.ndarray, weights: np.ndarray, threshold: float, fewest: int
) -> np.ndarray:
    """No join raises a cluster's best cosine, so an old one is a bound, renewed only when top."""
    means, weights = vectors.copy(), weights.copy()
    owners, joined = np.arange(len(means)), np.zeros(len(means), np.float32)
    _, bounds = nearest(means, means, owners)
    queue = [(-cosine, row) for row, cosine in enumerate(bounds.tolist())]
    heapq.heapify(queue)
    count = len(means)
    while count > fewest and -queue[0][0] >= threshold:
        row = heapq.heappop(queue)[1]
        if owners[row] != row:
            continue
        cosines = means @ means[row] + joined
        cosines[row] = -np.inf
        other = cosines.argmax()
        best = float(cosines[other])
        if best >= max(threshold, -queue[0][0] - 1e-6):
            weights[row] += weights[other]
            means[row] += (means[other] - means[row]) * (weights[other] / weights[row])
            owners[other], joined[other], count = row, -np.inf, count - 1
        heapq.heappush(queue, (-best, row))
    while not np.array_equal(roots := owners[owners], owners):
        owners = roots
    return renumbered(owners)
