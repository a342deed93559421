"""Tells the decoding kernel how stored records become scaled rows."""

import numpy as np

from sgdcli.fit.load.rows import Rows
from sgdcli.kernels.arrays import Codes2, Doubles, Floats2
from sgdcli.kernels.decode import CENTRE, FILL, DenseRecipe, SparseRecipe
from sgdcli.terms.design import Design
from sgdcli.terms.sparse import Bins
from sgdcli.terms.target import Target

VECTOR = 8  # float32 values


def dense_recipe(
    rows: Rows, design: Design, target: Target, intercept: bool, class_weights: Doubles, mean_weight: float
) -> DenseRecipe:
    classes = np.array(target.class_numbers(rows.labels.names()) if target.classes else [], int)
    value, weight = rows.slot("value"), rows.slot("weight")
    return DenseRecipe(
        target_at=rows.slot("label") if target.classes else value,
        weight_at=weight,
        numbers_at=len(rows.head),
        class_of_label=classes.astype(float),
        weight_of_label=class_weights[classes],
        target_centre=(target.centre - rows.sums.offsets[value]) / rows.sums.units[value],
        target_factor=rows.sums.units[value] / target.scale,
        weight_factor=rows.sums.units[weight] / mean_weight,
        features=design.dense_features,
        scaling=_scaling(rows, design, intercept),
        gapped=np.array(design.gapped, np.uint32) + np.uint32(len(rows.head)),
    )


def sparse_recipe(rows: Rows, design: Design) -> SparseRecipe:
    factors = design.factors() if rows.store.tail_at else np.ones(0)
    slots, first_features = _groups(rows, design, "code").T
    runs = np.split(slots, np.flatnonzero(np.diff(slots) != 1) + 1)
    return SparseRecipe(
        groups_at=len(rows.names),
        tail_at=rows.store.tail_at,
        coded=first_features.copy(),
        runs=np.array([(run[0], len(run)) for run in runs if len(run)], np.int64).reshape(-1, 2),
        binned=_groups(rows, design, "nothing"),
        paired=_groups(rows, design, "pairs"),
        edges=_edges(rows, [group for group in design.groups if isinstance(group, Bins)]),
        factors=(factors if (factors[design.dense_features :] != 1).any() else factors[:0]).astype(np.float32),
    )


def _scaling(rows: Rows, design: Design, intercept: bool) -> Floats2:
    scaling = np.zeros((3, -(-design.dense_features // VECTOR) * VECTOR))
    scaling[CENTRE], scaling[FILL, 0] = np.nan, intercept
    mean, centre, factor = design.scaling()
    offsets, units = rows.sums.offsets[len(rows.head) :], rows.sums.units[len(rows.head) :]
    scaling[:, 1 : 1 + len(mean)] = (centre - offsets) / units, factor * units, (mean - centre) * factor
    return scaling.astype(np.float32)


def _groups(rows: Rows, design: Design, stored_as: str) -> Codes2:
    spans = zip(design.groups, design.spans(), strict=True)
    table = [(rows.slot_of(group), span.start) for group, span in spans if group.stored_as == stored_as]
    return np.array(table, np.uint32).reshape(-1, 2)


def _edges(rows: Rows, binned: list[Bins]) -> Floats2:
    width = -(-max((len(bins.edges) for bins in binned), default=0) // VECTOR) * VECTOR
    edges = np.full((len(binned), width), np.inf, np.float32)
    for own, bins in zip(edges, binned, strict=True):
        slot = rows.slot_of(bins)
        own[: len(bins.edges)] = (np.array(bins.edges) - rows.sums.offsets[slot]) / rows.sums.units[slot]
    return edges
