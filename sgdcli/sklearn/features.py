"""The X of an estimator: a matrix of numbers, or a data frame that has other columns too."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.utils.validation import validate_data

from sgdcli.fit.matrix.rows import SPARSE_COLUMN, is_wide
from sgdcli.read.inputs import table_of
from sgdcli.terms.indexed import DIRECT

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


@dataclass(frozen=True)
class Features:
    names: list[str]  # of the columns; none for a wide sparse matrix
    matrix: Any = None  # C-ordered floats, or CSR
    mixed: pa.Table | None = None

    @classmethod
    def of(cls, estimator: Any, x: Any, reset: bool) -> "Features":
        """With `reset`, the estimator takes note of the columns. Else they must be those that it noted."""
        if _is_plain(estimator, x, reset):  # scikit-learn's checks take as long as a small fit
            estimator.n_features_in_ = x.shape[1]
            return cls(_names(estimator, x), np.ascontiguousarray(x))
        if _is_frame(x) and (_has_other_columns(x) or (not reset and estimator._mixed)):
            validate_data(estimator, x, reset=reset, skip_check_array=True)
            names = _names(estimator, x)
            return cls(
                names, mixed=table_of(x.reset_index(drop=True) if hasattr(x, "iloc") else x).rename_columns(names)
            )
        options = {"dtype": FLOATS, "order": "C", "ensure_all_finite": False}
        x = validate_data(estimator, x, reset=reset, accept_sparse="csr", **options)
        if sparse.issparse(x) and not x.has_canonical_format:
            x = x.copy()
            x.sum_duplicates()
        return cls([] if is_wide(x) else _names(estimator, x), x)

    def __len__(self) -> int:
        return self.matrix.shape[0] if self.mixed is None else len(self.mixed)

    @property
    def is_vast(self) -> bool:
        """As hashed words are. As a table, only the columns that occur get weights, which keeps updates quick."""
        return sparse.issparse(self.matrix) and self.matrix.shape[1] > DIRECT

    def table(self) -> pa.Table:
        if self.mixed is not None:
            return self.mixed
        if is_wide(self.matrix):
            return pa.table({SPARSE_COLUMN: _vectors(self.matrix)})
        columns = self.matrix.T.toarray(order="C") if sparse.issparse(self.matrix) else self.matrix.T
        return table_of(dict(zip(self.names, columns, strict=True)))


def _is_plain(estimator: Any, x: Any, reset: bool) -> bool:
    plain = type(x) is np.ndarray and x.ndim == 2 and x.size and x.dtype in FLOATS
    return bool(
        plain and not hasattr(estimator, "feature_names_in_") and (reset or x.shape[1] == estimator.n_features_in_)
    )


def _is_frame(x: Any) -> bool:
    return hasattr(x, "columns") and len(getattr(x, "shape", ())) == 2 and all(x.shape)


def _has_other_columns(frame: Any) -> bool:
    if hasattr(frame, "iloc"):
        return any(dtype.kind not in "biufc" for dtype in frame.dtypes)
    return not all(map(is_number, table_of(frame).schema.types))


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def _names(estimator: Any, x: Any) -> list[str]:
    if hasattr(estimator, "feature_names_in_"):
        return estimator.feature_names_in_.tolist()
    return [f"x{column}" for column in range(x.shape[1])]


def _vectors(matrix: Any) -> pa.Array:
    """In Spark's form, which is how a table holds sparse rows."""
    rows, offsets = matrix.shape[0], pa.array(matrix.indptr.astype(np.int64))
    parts = {
        "type": pa.array(np.zeros(rows, np.int8)),
        "size": pa.array(np.full(rows, matrix.shape[1], np.int32)),
        "indices": pa.LargeListArray.from_arrays(offsets, matrix.indices.astype(np.int32)),
        "values": pa.LargeListArray.from_arrays(offsets, matrix.data.astype(float)),
    }
    return pa.StructArray.from_arrays(list(parts.values()), list(parts))
