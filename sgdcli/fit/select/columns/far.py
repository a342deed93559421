"""Values far from all the others of their column, such as a slip of the hand or -999 for a gap.

They would set the column's scale, and so erase its ordinary values. They are taken as gaps, or held at the nearest
ordinary value, unless the line through the other rows predicts theirs as well.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sgdcli.fit.select.columns.bulk import FEW_VALUES, bulk_of, fence, shows_a_scale
from sgdcli.fit.select.columns.pilot import Pilot
from sgdcli.fit.select.columns.table import Table
from sgdcli.kernels.arrays import Doubles, Floats2, Ints
from sgdcli.read.batch import Doubt
from sgdcli.terms.date import Trend
from sgdcli.terms.limits import LARGEST, NO_LIMITS, limited
from sgdcli.terms.number import Number
from sgdcli.terms.roles import may_change
from sgdcli.wording import quoted

MOST_FAR_ROWS = 64  # of each chunk, that join the sample
CLEAR = 9.0  # rows' worth of noise by which one reading must beat another: three deviations


def limit_far_values(table: Table, usual_targets: tuple[float, float] | None = None) -> Table:
    """Returns the table of the rows as they then are. `usual_targets` serve where the rows show no range."""
    data = table.data
    _doubt_the_target(table, usual_targets)
    numbers = [number for number in data.design.numbers if may_change(number.name, data.settings)]
    wider = _with_farthest_rows(table, numbers)
    found = [(number, bulk) for number in numbers if (bulk := _ordinary(number, wider.ordered(number)))]
    if not found:
        return table
    pilot = Pilot(_limited(wider, [(number, (low, high, -LARGEST, LARGEST)) for number, (low, high) in found]))
    chosen = [(number, limits) for number, bulk in found if (limits := _best_limits(pilot, wider, number, *bulk))]
    for number, limits in chosen:
        if isinstance(number, Trend):
            kept = limited(wider.ordered(number), limits)
            number.earliest, number.latest = np.array([np.nanmin(kept), np.nanmax(kept)]).tolist()
    return set_limits(table, chosen) if chosen else table


def set_limits(table: Table, chosen: Sequence[tuple[Number, Sequence[float]]]) -> Table:
    """On the numbers, within any that they have, and on the stored rows. Returns the table as it then is."""
    data = table.data
    for number, limits in chosen:
        pairs = zip((max, min, max, min), limits, number.limits or NO_LIMITS, strict=True)
        number.limits = [tighter(new, old) for tighter, new, old in pairs]
    slots, rows = np.array([data.rows.layout.slot(number) for number, _ in chosen]), data.rows
    rows.rewrite(_limiter(table, chosen))
    rows.sums.replace(slots, np.sum(list(rows.gather(partial(rows.sums.of_slots, slots))), axis=0))
    return Table.of(data)


def _with_farthest_rows(table: Table, numbers: Sequence[Number]) -> Table:
    """A number whose spread over all the rows is far above the sample's has wild values that the sample missed."""
    rows = table.data.rows
    if table.sample is rows and not rows.piles:
        return table
    missed = [
        (rows.layout.slot(number), ordered[0], ordered[-1])
        for number in numbers
        if shows_a_scale(ordered := table.ordered(number)) and rows.moments(number).spread > 1.4 * ordered.std()
    ]
    if not missed:
        return table
    slots, low, high = map(np.array, zip(*missed, strict=True))
    beyond = rows.gather(partial(_farthest, slots, rows.sums.stored(low, slots), rows.sums.stored(high, slots)))
    records = table.records[:0]
    for more in beyond:
        records = _farthest(
            slots, rows.sums.stored(low, slots), rows.sums.stored(high, slots), np.vstack([records, more])
        )
    return replace(table, records=np.vstack([table.records, records]))


def _farthest(slots: Ints, low: Doubles, high: Doubles, records: Floats2) -> Floats2:
    values = records[:, slots]
    excess = np.nan_to_num(np.maximum(low - values, values - high))
    beyond = np.flatnonzero((excess > 0).any(axis=1))
    return records[np.unique(beyond[np.argsort(-excess[beyond], axis=0, kind="stable")[:MOST_FAR_ROWS]])]


def _ordinary(number: Number, ordered: Doubles) -> tuple[float, float] | None:
    """Like `bulk_of`, but no value is far that lies among those that the number has already learned."""
    if not (bulk := bulk_of(ordered)):
        return None
    low, high = min([bulk[0], *number.quantiles]), max([bulk[1], *number.quantiles])
    return (low, high) if ordered[0] < low or ordered[-1] > high else None


def _best_limits(pilot: Pilot, table: Table, number: Number, low: float, high: float) -> tuple[float, ...] | None:
    values = table.values(number)
    far = (values < low) | (values > high)
    rest = pilot.predictions[far] - pilot.gap_effect(number)
    kept, held = (
        pilot.error(rest + pilot.effect(number, each), far) for each in (values[far], values[far].clip(low, high))
    )
    as_gaps, count = pilot.error(rest, far), int(far.sum())
    if count > 2:  # gaps get a weight of their own, and each is judged by the others'
        as_gaps = min(
            as_gaps,
            pilot.error(rest + (pilot.table.targets[far] - rest).mean(axis=0), far) * (count / (count - 1)) ** 2,
        )
    # A class can be no more than sure, so there a line is not proved by fitting rows that are very far out.
    drowns = table.data.target.classes and np.nanstd(values) > 5 * np.nanstd(values[~far])
    if kept <= min(held, as_gaps) + CLEAR * pilot.noise and not drowns:
        return None
    below, above = values[values < low].max(initial=-LARGEST), values[values > high].min(initial=LARGEST)
    if held < as_gaps - (CLEAR * pilot.noise if count > 2 else 0):
        return -LARGEST, LARGEST, low if below > -LARGEST else below, high if above < LARGEST else above
    return -fence(-high, -low, -below), fence(low, high, above), -LARGEST, LARGEST


def _limiter(table: Table, limits: Sequence[tuple[Number, Sequence[float]]]) -> partial[None]:
    layout, sums = table.sample.layout, table.sample.sums
    with np.errstate(over="ignore"):
        stored = {slot: sums.stored(np.array(own), slot) for number, own in limits for slot in [layout.slot(number)]}
    return partial(_limit, stored)


def _limit(limits: dict[int, Doubles], records: Floats2) -> None:
    for slot, own in limits.items():
        records[:, slot] = limited(records[:, slot].astype(float), own.tolist())


def _limited(table: Table, limits: Sequence[tuple[Number, Sequence[float]]]) -> Table:
    records = table.records.copy()
    _limiter(table, limits)(records)
    return replace(table, records=records)


def _doubt_the_target(table: Table, usual: tuple[float, float] | None) -> None:
    """Its far values may be just what is to be predicted, so only the user can tell."""
    data = table.data
    if data.target.classes or not data.settings.loss_info.steep:
        return
    values = np.sort(table.targets[:, 0])
    if not (bulk := bulk_of(values) or (usual if len(values) <= FEW_VALUES or values[0] == values[-1] else None)):
        return
    low, high = bulk
    far = values[0] if low - values[0] > values[-1] - high else values[-1]
    if far and max(low - far, far - high) > 3 * (high - low):
        data.notes.append(
            Doubt(
                f"the target {quoted(data.target.name)} has {far:.7g}, far from its other values."
                f" If that means a gap, add --na={far:.7g}; if it is a slip, --loss huber resists it"
            )
        )
