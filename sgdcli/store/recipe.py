"""Tells the decoding kernel how stored records become scaled rows."""

import numpy as np

from sgdcli.kernels.arrays import Codes, Codes2, Doubles, Floats2, Ints, Ints2, aligned_zeros, in_vectors
from sgdcli.kernels.decode import CENTRE, FILL, DenseRecipe, GridRecipe, SparseRecipe
from sgdcli.store.decoder import OffsetRecipe
from sgdcli.store.layout import Layout
from sgdcli.store.sums import Sums
from sgdcli.terms.bins import Bins
from sgdcli.terms.design import Design
from sgdcli.terms.shape import Shape, grid_table, joined, node_table
from sgdcli.terms.target import Target


def dense_recipe(
    layout: Layout,
    sums: Sums,
    design: Design,
    target: Target,
    *,
    intercept: bool,
    class_of_label: Ints,
    class_weights: Doubles,
    mean_weight: float,
) -> DenseRecipe:
    slots = np.array([layout.slot(number) for number in design.numbers], np.uint32)
    mean, centre, factor = design.scaling()
    scaling = aligned_zeros(3, in_vectors(design.dense_features))
    scaling[CENTRE], scaling[FILL, 0] = np.nan, intercept
    scaling[:, 1 : 1 + len(mean)] = sums.stored(centre, slots), factor * sums.units[slots], (mean - centre) * factor
    return DenseRecipe(
        target_at=layout.label if target.classes else layout.value,
        weight_at=layout.weight,
        runs=_runs(slots, scaling.shape[1]),
        class_of_label=class_of_label.astype(float),
        weight_of_label=class_weights[class_of_label],
        target_centre=sums.stored(target.centre, layout.value),
        target_factor=sums.units[layout.value] / target.scale,
        weight_factor=sums.units[layout.weight] / mean_weight,
        features=design.dense_features,
        scaling=scaling,
        gapped=slots[design.gapped],
    )


def offset_recipe(layout: Layout, sums: Sums, design: Design, unit: float) -> OffsetRecipe | None:
    """For scores that are measured in `unit`."""
    if not (terms := design.offsets.values()):
        return None
    slots = np.array([layout.slot(term) for term in terms])
    shift = sums.offsets[slots].sum() - sum(term.centre for term in terms)
    return OffsetRecipe(slots, sums.units[slots] / unit, float(shift / unit))


def sparse_recipe(layout: Layout, sums: Sums, design: Design) -> SparseRecipe:
    factors = (
        design.factors()
        if any(term.stored_as in ("pairs", "grids") or term.penalty != 1 for term in design.sparse)
        else np.ones(0)
    )
    slots, first_features = _places(layout, design, "code").T
    runs = np.split(slots, np.flatnonzero(np.diff(slots) != 1) + 1)
    return SparseRecipe(
        sparse_at=layout.numeric,
        tail_at=layout.tail,
        coded=first_features.copy(),
        runs=np.array([(run[0], len(run)) for run in runs if len(run)], np.int64).reshape(-1, 2),
        binned=_places(layout, design, "edges"),
        paired=_places(layout, design, "pairs"),
        edges=_edges(layout, sums, design),
        factors=(factors if (factors[design.dense_features :] != 1).any() else factors[:0]).astype(np.float32),
        gridded=_grid_recipe(layout, sums, design),
    )


def _runs(slots: Codes, width: int) -> Ints2:
    """There is more than one where a number was left out after it was stored. They overlap, to be whole vectors."""
    shifts = np.append(slots[:1].astype(np.int64) - 1 if len(slots) else 0, slots - np.arange(1, len(slots) + 1))
    firsts = [0, *(np.flatnonzero(np.diff(shifts)) + 1).tolist()]
    bounds = zip(firsts, [*firsts[1:], width], strict=True)
    return np.array([(first, min(first + in_vectors(end - first), width), shifts[first]) for first, end in bounds])


def _places(layout: Layout, design: Design, stored_as: str) -> Codes2:
    """The slot and the first feature of each term that is stored so."""
    spans = zip(design.sparse, design.spans(), strict=True)
    table = [(layout.slot(term), span.start) for term, span in spans if term.stored_as == stored_as]
    return np.array(table, np.uint32).reshape(-1, 2)


def _edges(layout: Layout, sums: Sums, design: Design) -> Floats2:
    binned = [term for term in design.sparse if isinstance(term, Bins)]
    edges = np.full((len(binned), in_vectors(max((len(bins.edges) for bins in binned), default=0))), np.inf, np.float32)
    for own, bins in zip(edges, binned, strict=True):
        own[: len(bins.edges)] = sums.stored(np.array(bins.edges), layout.slot(bins))
    return edges


def _grid_recipe(layout: Layout, sums: Sums, design: Design) -> GridRecipe:
    """Grids that have the same points on a column share that axis, so a row is placed on it once."""
    numbers: dict[tuple[int, tuple[float, ...]], int] = {}
    tables, first_features, corners = [], [], 0
    for term, span in zip(design.sparse, design.spans(), strict=True):
        if isinstance(term, Shape):
            slots = [layout.slot(source) for source in term.sources]
            for grid in term.grids:
                own = [numbers.setdefault(axis, len(numbers)) for axis in zip(slots, map(tuple, grid), strict=True)]
                tables.append(grid_table(own, grid, term.smooth))
            first_features += [span.start + start for start in term.starts[:-1]]
            corners += term.row_entries
    axes: list[tuple[int, int, int, bool]] = []
    all_points = []
    for slot, points in numbers:
        smooth = slot < layout.numeric
        stored = sums.stored(np.array(points), slot) if smooth else node_table(list(points))
        axes.append((slot, start := axes[-1][2] if axes else 0, start + len(stored), smooth))
        all_points.append(stored)
    return GridRecipe(
        axes=np.array(axes, np.int64).reshape(-1, 4),
        points=np.concatenate([[], *all_points]).astype(np.float32),
        grids=joined(tables, first_features),
        corners=corners,
    )
