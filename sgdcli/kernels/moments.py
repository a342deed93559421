"""Weighted sums of a block's sparse features, and of their products with other features."""

from sgdcli.kernels.arrays import UNSEEN, Block, Codes, Doubles, Doubles2
from sgdcli.kernels.compiler.native import kernel

COUNT, SUM, SQUARES = range(3)


@kernel
def add_sparse_moments(
    block: Block,
    weights: Doubles,
    places: Codes,
    dense: int,
    sums: Doubles2,
    products: Doubles2,
    totals: Doubles,
    present: Codes,
) -> float:
    """Adds to sums[part, feature], and to the rows of products[place, place] that are sparse features'.

    places[feature] is UNSEEN for a feature whose products are not wanted. The first `dense` features are their own.
    `totals` and `present` are scratch, by place. A long text has a word many times, so each is added up first.
    """
    for row in range(len(weights)):
        features = block.features[block.batch_starts[row // block.batch_rows] :]
        for place in range(len(totals)):
            totals[place] = 0
        for entry in range(block.row_starts[row], block.row_starts[row + 1]):
            feature, weighted = features[block.indices[entry]], weights[row] * block.values[entry]
            sums[COUNT, feature] += 1
            sums[SUM, feature] += weighted
            sums[SQUARES, feature] += weighted * block.values[entry]
            if places[feature] != UNSEEN:
                totals[places[feature]] += block.values[entry]
        count = 0
        for place in range(len(totals)):
            present[count] = place
            count += totals[place] != 0
        for i in range(count):
            own, weighted = products[present[i]], weights[row] * totals[present[i]]
            for j in range(dense):
                own[j] += weighted * block.dense[row, j]
            for j in range(count):
                own[present[j]] += weighted * totals[present[j]]
    return 0.0
