"""What becomes of rows that cannot be read: the first stops the run, or all are marked to be skipped."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError
from sgdcli.read import arrays
from sgdcli.read.batch import Batch, Chunk, Fault, Kind, Request
from sgdcli.settings.reading import Reading


def refuse(chunk: Chunk, faults: Sequence[Fault], reading: Reading) -> None:
    skipping = reading.on_bad_rows == "skip"
    if fatal := [fault for fault in faults if not (skipping and fault.skippable)]:
        first = min(fatal, key=lambda fault: fault.rows[0])
        # To skip a fault of every row, or nearly, would leave nothing.
        worth_skipping = first.skippable and _mask(chunk, fatal).mean() <= 0.5
        mend = ". To leave out such rows, set --on-bad-rows skip." if worth_skipping else ""
        raise DataError(f"{chunk.locate(int(first.rows[0]))}, {first.reason}{mend}")


def with_bad_rows(chunk: Chunk, columns: list[pa.Array], requests: Sequence[Request], faults: Sequence[Fault]) -> Batch:
    bad = arrays.from_numpy(_mask(chunk, faults))
    columns = [
        column if kind is Kind.RAW else arrays.blanked(arrays.decoded(column), bad)
        for column, (_, kind) in zip(columns, requests, strict=True)
    ]
    return Batch(chunk.rows, columns, chunk.locate, chunk.size, bad)


def _mask(chunk: Chunk, faults: Sequence[Fault]) -> np.ndarray:
    mask = np.zeros(chunk.rows, bool)
    mask[np.concatenate([fault.rows for fault in faults])] = True
    return mask
