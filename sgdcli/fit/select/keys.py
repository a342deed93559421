"""Gives each row a fold key, so that rows that share their noise fall in one fold.

Those are neighbours, as in a log or the visits of one patient, and copies of a row.
"""

from collections.abc import Iterator

import numpy as np

from sgdcli.fit.load.rows import Rows
from sgdcli.fit.select.near import near_originals
from sgdcli.kernels.arrays import Codes, Doubles, Floats, Floats2, Ints, Keys
from sgdcli.kernels.order import FOLD_KEY, GOLDEN, block_keys, hash_rows
from sgdcli.store.sampler import permutation
from sgdcli.store.store import CHUNK_SLOTS, Packed, Store
from sgdcli.system.threads import shared_out

CYCLES = 20  # blocks in each fold. Longer ones would test extrapolation on a file that is merely sorted
FEWEST_SUBJECTS = 15  # three to a fold; fewer runs are the values of a category that the file was sorted by
MOST_COMPARED = 1 << 17  # rows whose hashes are held at once
MOST_COLUMNS, FIRST_ROWS = 64, 4096  # so many show well enough how rows resemble each other
MOST_LINES = 20_000  # of a table of counts; in a longer one, a line is too small a part to matter
SPLIT_ROWS = 50_000  # about the most that such a table is split into


def give_fold_keys(rows: Rows) -> None:
    if rows.keyed:
        return
    compared = rows.sample(MOST_COMPARED)
    originals, keys = _originals(compared), _by_block(rows)
    if compared is rows and (near := near_originals(rows)) is not None:
        originals = near
    rows.keyed, rows.has_copies = True, originals is not None
    if originals is not None:
        rows.original_share = float(np.mean(originals == np.arange(len(originals))))
    if compared is rows:
        every = np.concatenate(list(keys))[_run_starts(rows)]
        every = every if originals is None else every[originals]
        keys = iter(np.split(every, range(rows.store.chunk_rows, len(every), rows.store.chunk_rows)))
    elif originals is not None:  # too many to pair up, so neighbours are parted
        keys = (rows.keys_from(whole) for _, whole in _hashes(rows))
    for records, own in zip(rows.store.chunks(writing=True), keys, strict=True):
        records[:, FOLD_KEY] = own


def split_counts(rows: Rows) -> None:
    """Splits the lines of a table of counts, so that each can give a part of its weight to every fold."""
    store, layout = rows.store, rows.layout
    if not (layout.weight and rows.settings.weights_are_counts) or rows.keyed or rows.piles or store.rows > MOST_LINES:
        return
    weights = rows.sums.values(store.column(layout.weight), layout.weight)
    unit = max(weights.sum() / SPLIT_ROWS, min(weights.min(), 1))
    parts, (features, whole) = np.maximum(np.rint(weights / unit), 1).astype(np.int64), _all_hashes(rows)
    counted = not (weights % 1).any() or len(np.unique(whole)) == len(whole)  # rather than weighed one by one
    if parts.max() == 1 or not counted or not _repeat_by_chance(rows, features, whole, parts.astype(float)):
        return
    lines = np.repeat(np.arange(store.rows), parts)[permutation(int(parts.sum()), rows.settings.seed)]
    packed = store.packed(lines)
    packed.records[:, layout.weight] /= parts[lines]
    rows.added, rows.store = len(lines) - store.rows, Store.of([packed], layout)
    store.close()


def _by_block(rows: Rows) -> Iterator[Floats]:
    def classes(records: Floats2) -> Codes:
        by_class = rows.layout.label and rows.settings.task != "regress"
        return records[:, rows.layout.label].astype(np.uint32) if by_class else np.zeros(len(records), np.uint32)

    totals, seen = np.zeros((2, len(rows.labels.counts)))
    for records in rows.store.chunks():
        totals += np.bincount(classes(records), minlength=len(totals))
    # A class of few rows must still reach every fold; and a block is 20 times as long as a run of rows that are alike.
    cycles = np.clip(totals // max(10, 100 * (_alike_rows(rows) - 1)), 1, CYCLES)
    shifts = (rows.settings.seed * 0.7548776662466927 + (cycles == 1) * np.arange(len(totals)) * GOLDEN) % 1
    for records in rows.store.chunks():
        block_keys(classes(records), totals, cycles, shifts, seen, keys := np.empty(len(records), np.float32))
        yield keys


def _alike_rows(rows: Rows) -> float:
    """For how many rows most numbers stay much the same: 1 if the rows are independent, and hundreds in a log."""
    slots = [rows.layout.slot(number) for number in rows.design.numbers[:MOST_COLUMNS]]
    values = np.nan_to_num(next(rows.store.chunks())[:FIRST_ROWS, slots].astype(float))
    steps = np.square(np.diff(values, axis=0)).sum(axis=0) / len(values)
    lengths = np.sort(2 * values.var(axis=0)[steps > 0] / steps[steps > 0])
    return float(lengths[(len(lengths) - 1) // 2]) if len(lengths) > 1 else 1.0


def _run_starts(rows: Rows) -> Ints:
    """For each row, the first of its subject: of the longest runs of a value that then comes no more."""
    slots, starts = _slots(rows)[1:], np.arange(rows.store.rows)
    slots = np.union1d(slots[: MOST_COLUMNS // 2], slots[-MOST_COLUMNS // 2 :])  # the categories come last
    first = next(rows.store.chunks())[:FIRST_ROWS, slots].view(np.uint32)
    changes = np.mean(first[1:] != first[:-1], axis=0) if len(first) > 1 else np.ones(len(slots))
    for place in np.argsort(changes, kind="stable").tolist():
        if 0 < changes[place] <= 0.7 and len(_openings(first[:, place])):
            opens = _openings(rows.store.column(slots[place]).view(np.uint32))
            if len(opens) >= FEWEST_SUBJECTS:
                return np.repeat(opens, np.diff(opens, append=len(starts)))
    return starts


def _openings(values: Codes) -> Ints:
    """Where each run starts; or nothing, if many a value has several runs."""
    opens = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    return opens if np.count_nonzero(np.diff(np.sort(values[opens]))) + 1 > 0.9 * len(opens) else opens[:0]


def _originals(rows: Rows) -> Ints | None:
    """For each row, the first that it is a copy of, or itself. None if there are too few copies to matter."""
    features, whole = _all_hashes(rows)
    if np.count_nonzero(np.diff(np.sort(whole)) == 0) <= len(whole) / 100:
        return None
    if _repeat_by_chance(rows, features, whole, np.ones(len(whole))):
        return None
    _, firsts, copies = np.unique(whole, return_index=True, return_inverse=True)
    return firsts[copies]


def _repeat_by_chance(rows: Rows, features: Keys, whole: Keys, weights: Doubles) -> bool:
    """Whether equal rows are independent ones that agree, as they must if the columns have few values.

    Then equal features also come with other targets, or the columns' shares alone make the repeats likely.
    """
    _, firsts, copies = np.unique(whole, return_index=True, return_inverse=True)
    counts = np.bincount(copies, weights)
    alike = np.unique(features[firsts], return_inverse=True)[1]
    if np.average((np.bincount(alike) > 1)[alike], weights=counts * (counts > 1)) > 0.25:
        return True
    if rows.store.pairs:
        return False
    repeated, slots = firsts[counts > 1], _slots(rows)[1:]
    log_expected = np.log(weights.sum() / counts[counts > 1])
    for slot in slots[:: -(-len(slots) // MOST_COLUMNS)]:
        values = np.unique(rows.store.column(slot).view(np.uint32), return_inverse=True)[1]
        log_expected += np.log(np.bincount(values, weights)[values[repeated]] / weights.sum())
    return bool(np.average(log_expected > np.log(0.05), weights=counts[counts > 1]) > 0.5)


def _slots(rows: Rows) -> Ints:
    """The target's, then the terms'."""
    layout = rows.layout
    return np.array(
        [layout.value or layout.label, *map(layout.slot, [*rows.design.numbers, *rows.design.stored_sparse])]
    )


def _hashes(rows: Rows) -> Iterator[tuple[Keys, Keys]]:
    """Of each row's features, and of those with its target; a chunk at a time."""
    slots = _slots(rows)

    def of_chunk(packed: Packed) -> tuple[Keys, Keys]:
        records, tails, starts = packed.records.view(np.uint32), packed.tails.view(np.uint32), np.empty(0, np.int64)
        if rows.layout.tail:
            starts = np.append(0, np.cumsum(rows.layout.tails(packed.records)[:, 2], dtype=np.int64))
        features, target = np.empty((2, len(records)), np.uint64)
        hash_rows(records, slots[1:], tails, starts, features)
        hash_rows(records, slots[:1], tails, starts[:0], target)
        return features, features + target

    return shared_out(of_chunk, rows.store.packed_chunks(), rows.settings.cores if rows.store.size > CHUNK_SLOTS else 1)


def _all_hashes(rows: Rows) -> tuple[Keys, Keys]:
    features, whole = zip(*_hashes(rows), strict=True)
    return np.concatenate(features), np.concatenate(whole)
