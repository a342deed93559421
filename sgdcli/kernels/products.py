"""The two products of a batch X with a vector. The vector holds the dense features, then the batch's sparse ones."""

import numpy as np

from sgdcli.kernels.arrays import Block, Doubles, Doubles2, Floats, Floats2
from sgdcli.kernels.compiler.native import helper, kernel


@helper
def rows_in_cache(block: Block) -> int:
    """So many rows, in fours, take 16 KB: they stay in the nearest cache while each output has its turn with them."""
    return 4 * max(1024 // max(block.dense.shape[1], 1), 1)


@helper
def times(block: Block, first: int, end: int, vector: Floats, out: Doubles) -> None:
    """out = X @ vector, for the rows from `first` to `end`. `out` needs three spare places."""
    dense, width, last = block.dense, block.dense.shape[1], end - 1
    for row in range(first, end, 4):  # four rows at once share each load from the vector
        x0, x1, x2, x3 = dense[row], dense[min(row + 1, last)], dense[min(row + 2, last)], dense[min(row + 3, last)]
        s0 = s1 = s2 = s3 = np.float32(0)
        for j in range(width):
            s0 += x0[j] * vector[j]
            s1 += x1[j] * vector[j]
            s2 += x2[j] * vector[j]
            s3 += x3[j] * vector[j]
        at = row - first
        out[at], out[at + 1], out[at + 2], out[at + 3] = s0, s1, s2, s3
    if len(block.indices):
        tail = vector[width:]
        for row in range(first, end):
            total = np.float32(0)
            for entry in range(block.row_starts[row], block.row_starts[row + 1]):
                total += block.values[entry] * tail[block.indices[entry]]
            out[row - first] += total


@helper
def fill_scores(block: Block, first: int, end: int, weights: Floats, out: Doubles) -> None:
    """`times`, and each row's offset."""
    times(block, first, end, weights, out)
    for row in range(first, end if len(block.offsets) else first):
        out[row - first] += block.offsets[row]


@helper
def transposed_times(block: Block, first: int, end: int, slopes: Doubles, out: Floats) -> None:
    """out += slopes @ X. `slopes` needs three spare places."""
    dense, width, last = block.dense, block.dense.shape[1], end - 1
    for spare in range((first - end) & 3):
        slopes[end - first + spare] = 0
    for row in range(first, end, 4):
        x0, x1, x2, x3 = dense[row], dense[min(row + 1, last)], dense[min(row + 2, last)], dense[min(row + 3, last)]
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
            fill_scores(block, first, end, local, scores[output, first:])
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
