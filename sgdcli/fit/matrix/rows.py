"""A NumPy or SciPy matrix as rows to learn from: their terms, and blocks of them in any order."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from sgdcli.kernels import matrix
from sgdcli.kernels.arrays import Block, Doubles, Doubles2, Ints, aligned, aligned_zeros, in_vectors
from sgdcli.read.formats.vectors import MOST_COLUMNS
from sgdcli.settings.training import Settings
from sgdcli.store.decoder import Lister, SparseRows
from sgdcli.store.sums import only_rounding
from sgdcli.terms.design import Design
from sgdcli.terms.indexed import Indexed
from sgdcli.terms.number import Number

SPARSE_COLUMN = "x"  # the one column that a model knows a wide sparse matrix as


class NotFiniteError(Exception):
    """The matrix has a gap, an infinity or a value too large to square."""


def is_wide(x: Any) -> bool:
    """Whether it stays sparse. A narrow one is learned as columns, which are centred."""
    return not isinstance(x, np.ndarray) and x.shape[1] > MOST_COLUMNS


class MatrixRows(ABC):
    """`x` is a C-ordered array of floats, or a CSR matrix with no entry twice.

    It has the totals that a `Problem` asks of stored rows.
    """

    design: Design
    factors: Doubles  # [column] a feature is (value - centre) * factor
    centres: Doubles
    row_features: float
    weightless = 0

    def __init__(self, x: Any, weights: Doubles | None) -> None:
        self.count, self.cells = x.shape[0], _cells_of(x)
        self.mean_weight = 1.0 if weights is None else float(weights.mean())
        self.typical_weight = 1.0
        if weights is not None:
            self.typical_weight = min(float(np.sqrt(weights[weights > 0]).mean() ** 2) / self.mean_weight, 1.0)

    @staticmethod
    def of(x: Any, weights: Doubles | None, names: Sequence[str], settings: Settings) -> "MatrixRows":
        return WideRows(x, weights, settings) if is_wide(x) else ColumnRows(x, weights, names, settings)

    @abstractmethod
    def block(self, order: Ints, targets: Doubles, weights: Doubles, batch_rows: int) -> Block:
        """Of these rows, which have these targets and weights."""


class ColumnRows(MatrixRows):
    """Each column is a number, scaled as `fit/prepare.py` scales one."""

    def __init__(self, x: Any, weights: Doubles | None, names: Sequence[str], settings: Settings) -> None:
        super().__init__(x, weights)
        counted = weights is not None and settings.weights_are_counts
        means, spreads = self._moments(x, weights if counted and weights is not None else np.ones(self.count))
        spreads[only_rounding(spreads, means)] = 0
        self.centres = means * (settings.standardises and settings.intercept)
        scales = spreads if settings.intercept else np.where(spreads > 0, spreads, np.abs(means))
        scales = scales if settings.standardises else np.ones(len(scales))
        self.factors = np.divide(1, scales, out=np.zeros(len(scales)), where=scales > 0)
        columns = zip(names, means.tolist(), self.centres.tolist(), scales.tolist(), strict=True)
        self.design = Design([Number(*column, present=True) for column in columns])
        self.row_features = 1 + len(names)
        self._blank = np.zeros(in_vectors(1 + len(names)), np.float32)
        self._blank[0], self._blank[1 : 1 + len(names)] = settings.intercept, -self.centres * self.factors
        self._lister = Lister(np.empty(0, np.float32))

    @np.errstate(all="ignore")  # a value that is not finite is reported below
    def _moments(self, x: Any, weights: Doubles) -> tuple[Doubles, Doubles]:
        first, total = int(weights.argmax()), weights.sum()
        if isinstance(x, np.ndarray):
            origins, (sums, squares) = x[first].astype(float), np.zeros((2, x.shape[1]))
            matrix.add_column_sums(self.cells, weights, origins, sums, squares)
        else:
            origins, entries = np.zeros(x.shape[1]), slice(*x.indptr[first : first + 2])
            origins[x.indices[entries]] = x.data[entries]
            matrix.add_entry_sums(self.cells, weights, origins, parts := np.zeros((4, x.shape[1])))
            zeros = (total - parts[1]) * (parts[0] < self.count)
            sums, squares = parts[2] - zeros * origins, parts[3] + zeros * origins**2
        _need_finite(squares)
        return origins + sums / total, np.sqrt(np.maximum(squares / total - (sums / total) ** 2, 0))

    def block(self, order: Ints, targets: Doubles, weights: Doubles, batch_rows: int) -> Block:
        dense = aligned(len(order), len(self._blank))
        matrix.fill_rows(self.cells, order, self.centres, self.factors, self._blank, dense)
        sparse = self._lister.listed(None, len(order), batch_rows)
        return Block(targets, weights, targets[:0], dense, 1 + len(self.centres), batch_rows, *sparse)


class WideRows(MatrixRows):
    """All the columns are one sparse term."""

    def __init__(self, x: Any, weights: Doubles | None, settings: Settings) -> None:
        super().__init__(x, weights)
        self.centres, sums = np.zeros(x.shape[1]), np.zeros((4, x.shape[1]))
        matrix.add_entry_sums(self.cells, np.ones(self.count), self.centres, sums)
        _need_finite(sums[3])
        term = Indexed(SPARSE_COLUMN, known=x.shape[1], moments=sums[::3])
        term.settle(settings.scale)
        term.count(sums[0].astype(np.float32), self.count)
        self.design, self.factors, self.row_features = Design([], [term]), term.factors(), 1 + x.nnz / self.count
        self._lister = Lister(np.append(1, self.count / np.maximum(sums[0], 1)).astype(np.float32))
        self._intercept = settings.intercept

    def block(self, order: Ints, targets: Doubles, weights: Doubles, batch_rows: int) -> Block:
        starts, row_starts = self.cells.starts, np.zeros(len(order) + 1, np.int64)
        np.cumsum(starts[order + 1] - starts[order], out=row_starts[1:])
        features, values = np.empty(row_starts[-1], np.uint32), np.empty(row_starts[-1], np.float32)
        matrix.fill_entries(self.cells, order, self.factors, features, values)
        dense = aligned_zeros(len(order), in_vectors(1))
        dense[:, 0] = self._intercept
        sparse = self._lister.listed(SparseRows(row_starts, features, values), len(order), batch_rows)
        return Block(targets, weights, targets[:0], dense, 1, batch_rows, *sparse)


def _need_finite(squares: Doubles | Doubles2) -> None:
    if not np.isfinite(squares).all():
        raise NotFiniteError


def _cells_of(x: Any) -> matrix.Cells:
    cells = matrix.Cells(
        np.empty((0, 0)), np.empty((0, 0), np.float32), np.empty(0, np.int64), np.empty(0, np.uint32), np.empty(0)
    )
    if isinstance(x, np.ndarray):
        return cells._replace(singles=np.asarray(x)) if x.dtype == np.float32 else cells._replace(doubles=np.asarray(x))
    return cells._replace(
        starts=np.ascontiguousarray(x.indptr, np.int64),
        columns=np.ascontiguousarray(x.indices, np.int32).view(np.uint32),
        values=np.ascontiguousarray(x.data, float),
    )
