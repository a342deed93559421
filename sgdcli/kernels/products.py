"""The two products of a batch X with a vector. The vector holds the dense features, then the batch's sparse ones."""

import numpy as np

from sgdcli.kernels.arrays import Block, Doubles, Doubles2, Floats, Floats2, Floats3
from sgdcli.kernels.compiler.native import helper, kernel

Four = tuple[Floats, Floats, Floats, Floats]


@helper
def four_rows(block: Block, row: int, end: int) -> Four:
    """At once, they share each load from a vector. The last row stands in for any that are missing."""
    dense, last = block.dense, end - 1
    return dense[row], dense[min(row + 1, last)], dense[min(row + 2, last)], dense[min(row + 3, last)]


@helper
def dense_times(rows: Four, u: Floats, out: Doubles) -> None:
    x0, x1, x2, x3 = rows
    s0 = s1 = s2 = s3 = np.float32(0)
    for j in range(len(x0)):
        s0, s1, s2, s3 = s0 + x0[j] * u[j], s1 + x1[j] * u[j], s2 + x2[j] * u[j], s3 + x3[j] * u[j]
    out[0], out[1], out[2], out[3] = s0, s1, s2, s3


@helper
def dense_times_two(rows: Four, u: Floats, v: Floats, out_u: Doubles, out_v: Doubles) -> None:
    """Eight sums keep the multipliers busy, where four leave them waiting half the time."""
    x0, x1, x2, x3 = rows
    s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = np.float32(0)
    for j in range(len(x0)):
        s0, s1, s2, s3 = s0 + x0[j] * u[j], s1 + x1[j] * u[j], s2 + x2[j] * u[j], s3 + x3[j] * u[j]
        t0, t1, t2, t3 = t0 + x0[j] * v[j], t1 + x1[j] * v[j], t2 + x2[j] * v[j], t3 + x3[j] * v[j]
    out_u[0], out_u[1], out_u[2], out_u[3] = s0, s1, s2, s3
    out_v[0], out_v[1], out_v[2], out_v[3] = t0, t1, t2, t3


@helper
def add_sparse_times(block: Block, first: int, end: int, vector: Floats, out: Doubles) -> None:
    tail = vector[block.dense.shape[1] :]
    for row in range(first, end if len(block.indices) else first):
        total = np.float32(0)
        for entry in range(block.row_starts[row], block.row_starts[row + 1]):
            total += block.values[entry] * tail[block.indices[entry]]
        out[row - first] += total


@helper
def add_offsets(block: Block, first: int, end: int, out: Doubles) -> None:
    for row in range(first, end if len(block.offsets) else first):
        out[row - first] += block.offsets[row]


@helper
def times(block: Block, first: int, end: int, vector: Floats, out: Doubles) -> None:
    """out = X @ vector, for the rows from `first` to `end`. `out` needs three spare places."""
    for row in range(first, end, 4):
        dense_times(four_rows(block, row, end), vector, out[row - first :])
    add_sparse_times(block, first, end, vector, out)


@helper
def times_each(block: Block, first: int, end: int, vectors: Floats3, part: int, out: Doubles2) -> None:
    """`times` for each vectors[k, part], into out[k]. Rows stay in the nearest cache while each has its turn."""
    paired = len(vectors) // 2 * 2
    for row in range(first, end if paired else first, 4):
        rows, at = four_rows(block, row, end), row - first
        for k in range(0, paired, 2):
            dense_times_two(rows, vectors[k, part], vectors[k + 1, part], out[k, at:], out[k + 1, at:])
    for k in range(paired):
        add_sparse_times(block, first, end, vectors[k, part], out[k])
    for k in range(paired, len(vectors)):
        times(block, first, end, vectors[k, part], out[k])


@helper
def transposed_times(block: Block, first: int, end: int, slopes: Doubles, out: Floats) -> None:
    """out += slopes @ X. `slopes` needs three spare places."""
    width = block.dense.shape[1]
    for spare in range((first - end) & 3):
        slopes[end - first + spare] = 0
    for row in range(first, end, 4):
        x0, x1, x2, x3 = four_rows(block, row, end)
        g = slopes[row - first :]
        g0, g1, g2, g3 = np.float32(g[0]), np.float32(g[1]), np.float32(g[2]), np.float32(g[3])
        for j in range(width):
            out[j] += g0 * x0[j] + g1 * x1[j] + g2 * x2[j] + g3 * x3[j]
    if len(block.indices):
        tail = out[width:]
        for row in range(first, end):
            slope = np.float32(slopes[row - first])
            for entry in range(block.row_starts[row], block.row_starts[row + 1]):
                tail[block.indices[entry]] += slope * block.values[entry]


@kernel
def score_block(block: Block, weights: Floats2, local: Floats, scores: Doubles2) -> float:
    """scores[output, row] = the row times weights[output]. `local` starts as zeros. See `times` for spare room."""
    width = block.dense.shape[1]
    for batch in range(len(block.batch_starts) - 1):
        first = batch * block.batch_rows
        end = min(first + block.batch_rows, len(block.targets))
        features = block.features[block.batch_starts[batch] : block.batch_starts[batch + 1]]
        for output in range(len(weights)):
            for j in range(block.dense_features):
                local[j] = weights[output, j]
            for j in range(len(features)):
                local[width + j] = weights[output, features[j]]
            times(block, first, end, local, scores[output, first:])
            add_offsets(block, first, end, scores[output, first:])
    return 0.0


@kernel
def add_gradient(block: Block, slopes: Doubles2, local: Floats, part: Doubles, gradient: Doubles2) -> float:
    """gradient[output] += slopes[output] @ the block. `part` has room for a batch and three more."""
    width = block.dense.shape[1]
    for batch in range(len(block.batch_starts) - 1):
        first = batch * block.batch_rows
        end = min(first + block.batch_rows, len(block.targets))
        features = block.features[block.batch_starts[batch] : block.batch_starts[batch + 1]]
        for output in range(len(gradient)):
            for row in range(end - first):
                part[row] = slopes[output, first + row]
            for j in range(width + len(features)):
                local[j] = 0
            transposed_times(block, first, end, part, local)
            for j in range(block.dense_features):
                gradient[output, j] += local[j]
            for j in range(len(features)):
                gradient[output, features[j]] += local[width + j]
    return 0.0
