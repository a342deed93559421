"""Turns chosen records into a block. The loops are in `kernels/decode.py`."""

import threading
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sgdcli.kernels import decode
from sgdcli.kernels.arrays import Block, Codes, Doubles, Floats, Floats2, Ints, aligned


class Chosen(NamedTuple):
    records: Floats
    tails: Floats
    starts: Ints  # of the chosen records, in stored order


class OffsetRecipe(NamedTuple):
    """A row's offset is record[slots] @ factors + shift."""

    slots: Ints
    factors: Doubles
    shift: float


class SparseRows(NamedTuple):
    row_starts: Ints
    features: Codes
    values: Floats


class Lister:
    """Lists the sparse features of each batch. Threads may share one."""

    def __init__(self, rarity: Floats) -> None:
        self._rarity, self._thread = rarity, threading.local()

    def listed(
        self, entries: SparseRows | None, rows: int, batch_rows: int
    ) -> tuple[Ints, Codes, Floats, Ints, Codes, Floats]:
        """The sparse fields of a `Block`."""
        batch_starts = np.zeros(-(-rows // batch_rows) + 1, np.int64)
        row_starts, indices, values = entries or (
            np.zeros(rows + 1, np.int64),
            np.empty(0, np.uint32),
            np.empty(0, np.float32),
        )
        features, shares = np.empty(len(indices), np.uint32), np.empty(len(indices), np.float32)
        if entries:
            bounds = np.append(row_starts[:-1:batch_rows], len(indices))
            decode.list_features(indices, bounds, self._notes(len(indices)), batch_starts, features, shares)
        return row_starts, indices, values, batch_starts, features, shares

    def _notes(self, entries: int) -> Codes:
        """This thread's, with enough tickets left."""
        if not hasattr(self._thread, "notes") or int(self._thread.notes[-1]) + entries >= 2**32:
            self._thread.notes = np.zeros(2 * len(self._rarity) + 1, np.uint32)
            self._thread.notes[decode.RARITY :: 2] = self._rarity.view(np.uint32)
        return self._thread.notes


@dataclass(frozen=True)
class Decoder:
    dense: decode.DenseRecipe
    sparse: decode.SparseRecipe
    rarity: Floats  # [features] rows / the rows that have it
    turn: Floats2 | None = None  # the features after the intercept are multiplied by this matrix
    ceiling: tuple[int, float] | None = None  # a dense feature, and the value that it is held at or below
    offset: OffsetRecipe | None = None
    _lister: Lister = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_lister", Lister(self.rarity))

    def __reduce__(self) -> tuple[Any, ...]:
        return Decoder, (self.dense, self.sparse, self.rarity, self.turn, self.ceiling, self.offset)

    @property
    def has_sparse(self) -> bool:
        return len(self.rarity) > self.dense.features

    def block(self, chosen: Chosen, order: Ints, batch_rows: int) -> Block:
        """Chosen record i becomes row order[i]."""
        rows = len(order)
        targets, weights = np.empty(rows), np.empty(rows)
        dense = aligned(rows, self.dense.scaling.shape[1])
        decode.fill_dense(chosen.records, chosen.starts, order, self.dense, targets, weights, dense)
        if self.ceiling:
            feature, most = self.ceiling
            dense[:, feature] = np.minimum(dense[:, feature], most)
        if self.turn is not None:
            numbers = dense[:, 1 : 1 + len(self.turn)]
            numbers[:] = numbers @ self.turn

        entries = None
        if self.has_sparse:
            starts = np.empty_like(order)
            starts[order] = chosen.starts
            entries = self.sparse_rows(chosen._replace(starts=starts))
        sparse = self._lister.listed(entries, rows, batch_rows)
        offsets = self.offsets(chosen.records, chosen.starts)
        if self.offset:
            offsets[order] = offsets.copy()
        return Block(targets, weights, offsets, dense, self.dense.features, batch_rows, *sparse)

    def offsets(self, records: Floats, starts: Ints) -> Doubles:
        if not self.offset:
            return np.empty(0)
        slots, factors, shift = self.offset
        return (records[starts[:, None] + slots] * factors).sum(axis=1) + shift

    def targets(self, records: Floats2, rows: Ints) -> tuple[Doubles, Doubles]:
        """Of these records, with their weights."""
        targets, weights = np.empty((2, len(rows)))
        recipe, no_features = (
            self.dense._replace(runs=self.dense.runs[:0], gapped=self.dense.gapped[:0]),
            records[rows, :0],
        )
        decode.fill_dense(
            records.ravel(), rows * records.shape[1], np.arange(len(rows)), recipe, targets, weights, no_features
        )
        return targets, weights

    def sparse_rows(self, chosen: Chosen) -> SparseRows:
        (records, tails, starts), recipe = chosen, self.sparse
        stored = decode.Stored(records, records.view(np.uint32), tails, tails.view(np.uint32))
        room = len(starts) * (len(recipe.coded) + len(recipe.binned) + recipe.gridded.corners)
        if recipe.tail_at:
            room += int(stored.codes[starts + recipe.tail_at + 2].sum()) // 2
        row_starts = np.zeros(len(starts) + 1, np.int64)
        features, values = np.empty(room, np.uint32), np.empty(room, np.float32)
        scratch = decode.GridScratch.of(recipe.gridded)
        entries = int(decode.fill_sparse(stored, starts, recipe, scratch, row_starts, features, values))
        return SparseRows(row_starts, features[:entries], values[:entries])
