"""The types that kernels take. Annotations made of these are the compiled signatures."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sgdcli.kernels.compiler.native import address_of

# C-contiguous arrays, annotated with their dtype and number of dimensions.
Bytes = Annotated[NDArray[np.uint8], "uint8", 1]
Codes = Annotated[NDArray[np.uint32], "uint32", 1]
Codes2 = Annotated[NDArray[np.uint32], "uint32", 2]
Keys = Annotated[NDArray[np.uint64], "uint64", 1]
Keys2 = Annotated[NDArray[np.uint64], "uint64", 2]
Ints = Annotated[NDArray[np.int64], "int64", 1]
Ints2 = Annotated[NDArray[np.int64], "int64", 2]
Floats = Annotated[NDArray[np.float32], "float32", 1]
Floats2 = Annotated[NDArray[np.float32], "float32", 2]
Floats3 = Annotated[NDArray[np.float32], "float32", 3]
Doubles = Annotated[NDArray[np.float64], "float64", 1]
Doubles2 = Annotated[NDArray[np.float64], "float64", 2]
Doubles3 = Annotated[NDArray[np.float64], "float64", 3]

UNSEEN = 0xFFFFFFFF  # the code of a value that has no weight
VECTOR = 16  # float32 values: a cache line, and the widest register


def in_vectors(length: int) -> int:
    return -(-length // VECTOR) * VECTOR


def aligned(*shape: int) -> NDArray[np.float32]:
    """Empty, and starting on a cache line. A vector that lies across two takes twice as long to load."""
    memory = np.empty(math.prod(shape) + VECTOR, np.float32)
    return memory[-address_of(memory) // 4 % VECTOR :][: len(memory) - VECTOR].reshape(shape)


def aligned_zeros(*shape: int) -> NDArray[np.float32]:
    (array := aligned(*shape)).fill(0)
    return array


class Block(NamedTuple):
    """Scaled rows, ready to learn from: a dense part and a sparse tail, cut into batches.

    Each batch lists its sparse features once, so that a step gathers their weights once.
    """

    targets: Doubles  # [rows] class numbers, or scaled values
    weights: Doubles  # [rows]
    offsets: Doubles  # [rows] a part of each score that is not learned; empty if there is none
    dense: Floats2  # [rows, dense_features padded with zeros to whole vectors]; feature 0 is the intercept
    dense_features: int
    batch_rows: int
    row_starts: Ints  # [rows + 1] into indices and values
    indices: Codes  # a place in the batch's list of features
    values: Floats
    batch_starts: Ints  # [batches + 1] into features and shares
    features: Codes
    shares: Floats  # how many rows' worth of penalty the feature pays in this batch

    @property
    def places(self) -> int:
        """Room for the dense features, and for the sparse ones of the busiest batch."""
        return self.dense.shape[1] + (int(np.diff(self.batch_starts).max(initial=0)) if len(self.indices) else 0)
