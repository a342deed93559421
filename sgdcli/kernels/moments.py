"""Weighted sums of a block's sparse features, and of their products with other features."""

from sgdcli.kernels.arrays import UNSEEN, Block, Codes, Doubles, Doubles2
from sgdcli.kernels.compiler.native import kernel

COUNT, SUM, SQUARES = range(3)


@kernel
def add_sparse_moments(
    block: Block, weights: Doubles, places: Codes, dense: int, sums: Doubles2, products: Doubles2
) -> float:
    """Adds to sums[part, feature], and to the rows of products[place, place] that are sparse features'.

    places[feature] is UNSEEN for a feature whose products are not wanted. The first `dense` features are their own.
    """
    for row in range(len(weights)):
        features = block.features[block.batch_starts[row // block.batch_rows] :]
        first, end = block.row_starts[row], block.row_starts[row + 1]
        for entry in range(first, end):
            feature, weighted = features[block.indices[entry]], weights[row] * block.values[entry]
            sums[COUNT, feature] += 1
            sums[SUM, feature] += weighted
            sums[SQUARES, feature] += weighted * block.values[entry]
            if places[feature] != UNSEEN:
                own = products[places[feature]]
                for j in range(dense):
                    own[j] += weighted * block.dense[row, j]
                for other in range(first, end):
                    place = places[features[block.indices[other]]]
                    if place != UNSEEN:
                        own[place] += weighted * block.values[other]
    return 0.0
