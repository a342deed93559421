"""Picks a few things out of a batch: sample rows, to watch for drift, and each row's weightiest words."""

from sgdcli.kernels.arrays import UNSEEN, Codes, Codes2, Doubles, Doubles2, Ints, Ints2
from sgdcli.kernels.columns import load
from sgdcli.kernels.compiler.native import kernel


@kernel
def pick_rows(columns: Ints2, rows: Ints, out: Doubles2) -> float:
    """out[j, k] = the value of column j in rows[k], or NaN for a gap."""
    for j in range(len(columns)):
        for k in range(len(rows)):
            load(columns[j], rows[k], out[j, k : k + 1])
    return 0.0


@kernel
def pick_largest(codes: Codes, starts: Ints, amounts: Doubles, sums: Doubles, top: Codes2, sizes: Doubles2) -> float:
    """top[rank, row] = the codes whose amounts in that row add up to most, up or down, and `sizes` those sums.

    `sizes` starts as zeros. So does `sums`, which is scratch space for each code.
    """
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            if codes[entry] != UNSEEN:
                sums[codes[entry]] += amounts[entry]
        for entry in range(starts[row], starts[row + 1]):
            if codes[entry] == UNSEEN:
                continue
            code, size = codes[entry], sums[codes[entry]]
            sums[code] = 0  # so a second copy has nothing to add
            for rank in range(len(top)):
                if abs(size) > abs(sizes[rank, row]):
                    code, top[rank, row] = top[rank, row], code
                    size, sizes[rank, row] = sizes[rank, row], size
    return 0.0
