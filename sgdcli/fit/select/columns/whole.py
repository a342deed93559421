"""Whole numbers that are not amounts: ids and row counters are left out, and codes become categories."""

import re
from functools import partial

import numpy as np

from sgdcli.fit.load.data import AN_ID, DISTINCT, FEWEST_IDS
from sgdcli.fit.select.columns.pilot import Pilot, goes_on
from sgdcli.fit.select.columns.table import Table
from sgdcli.kernels.arrays import Doubles, Doubles2, Floats2
from sgdcli.store.sums import Sums
from sgdcli.terms.code import EXACT_RANGE, Code, are_whole, hashed_numbers
from sgdcli.terms.number import Number
from sgdcli.terms.roles import may_change
from sgdcli.terms.task import ID_NAME

A_COUNTER = "a row counter"
CODE_NAME = re.compile(r"(?i:(.*[\W_])?(id|code|zip|zipcode|postcode|sku))|.*[a-z](I[Dd]|Code)")
AMOUNT_NAME = re.compile(r"(?i:(.*[\W_])?(age|year|yr)s?([\W_].*)?)")
MOST_TRIED = 100  # columns of whole numbers; more are counts or pixels, and only those named like codes are tried


def settle_whole_numbers(table: Table) -> Table:
    """Returns the table of the rows as they then are."""
    design, settings = table.data.design, table.data.settings
    crossed = {name for term in design.terms if term.heading == "crosses" for name in term.columns}
    twins = {term.name: term for term in design.sparse if isinstance(term, Code)}
    whole = [
        number
        for number in design.numbers
        if number.kind == "number" and number.name not in {*settings.numeric, *crossed} and _is_whole(table, number)
    ]
    if len(whole) > MOST_TRIED:
        whole = [
            number
            for number in whole
            if number is whole[0] or ID_NAME.fullmatch(number.name) or CODE_NAME.fullmatch(number.name)
        ]
    repeating = []
    for number in whole:
        distinct = (
            len(np.unique(table.codes(twins[number.name])))
            if number.name in twins
            else _distinct(table.ordered(number))
        )
        if distinct < DISTINCT * len(table.ordered(number)):
            repeating += [number] * (distinct > 2 and may_change(number.name, settings))
        elif why := _why_left_out(table, number):
            design.numbers.remove(number)
            design.left_out[number.name] = why
    pilot = Pilot(table) if repeating else None
    codes = [number for number in repeating if pilot and _is_code(pilot, number, twins.get(number.name))]
    design.sparse[:] = [
        term for term in design.sparse if not isinstance(term, Code) or any(term.name == each.name for each in codes)
    ]
    for number in codes:
        design.numbers.remove(number)
        if number.name not in twins:
            _recode(table, number)
    return Table.of(table.data) if codes else table


def _is_whole(table: Table, number: Number) -> bool:
    ordered = table.ordered(number)
    return len(ordered) >= FEWEST_IDS and are_whole(ordered[:: len(ordered) // 16]) and are_whole(ordered)


def _distinct(ordered: Doubles) -> int:
    """Neighbours that are too far out for a float32 to tell apart are taken to differ."""
    far_out = np.abs(ordered[1:] - ordered[len(ordered) // 2]) > EXACT_RANGE / 2
    return 1 + int(np.count_nonzero((np.diff(ordered) > 0) | far_out))


def _why_left_out(table: Table, number: Number) -> str | None:
    """Of a number in which no value comes twice."""
    data, ordered = table.data, table.ordered(number)
    if ID_NAME.fullmatch(number.name):
        return AN_ID
    step = (ordered[-1] - ordered[0]) / data.rows.count
    counts_rows = step < 2  # also after some rows were split off
    never_meets = step < min(10, len(ordered) / 40)  # amounts that lay so close would agree, in 20 rows and in 5%
    years = 1700 < ordered[0] < ordered[-1] < 2200 and len(ordered) < 300
    if years or AMOUNT_NAME.fullmatch(number.name) or not may_change(number.name, data.settings):
        return None
    if len(data.design.terms) == 1:
        return None
    if not counts_rows:  # it may be a counter of which many rows were dropped
        return A_COUNTER if never_meets and _sorts_the_target(table, number) else None
    dated = any(each.kind == "trend" for each in data.design.numbers)
    return A_COUNTER if dated or _sorts_the_target(table, number) or not goes_on(table, number) else None


def _sorts_the_target(table: Table, number: Number) -> bool:
    """Then it only tells how the file was sorted. A short or straight series may well rise at every step."""
    values = table.values(number)
    targets = table.targets[np.argsort(values)]
    steps = np.diff(targets, axis=0)
    if table.data.target.classes:
        return bool(np.abs(steps).mean() < 0.1 * targets.var(axis=0).mean())
    sorted_by_it = min(np.mean(steps > 0), np.mean(steps < 0)) < 0.01
    return bool(sorted_by_it and len(values) > 200 and steps.std() > np.abs(steps.mean()))


def _is_code(pilot: Pilot, number: Number, twin: Code | None) -> bool:
    """Whether each value has an effect of its own, which its neighbours' effects do not foretell.

    An effect is measured twice, on two halves of the rows. The product of the two is its square without the noise.
    """
    table, values = pilot.table, pilot.table.values(number)
    if AMOUNT_NAME.fullmatch(number.name) or not (twin or np.ptp(table.ordered(number)) < EXACT_RANGE):
        return False
    known = ~np.isnan(values)
    _, firsts, places = np.unique(
        (table.codes(twin) if twin else values)[known], return_index=True, return_inverse=True
    )
    order, halves = np.argsort(values[known][firsts], kind="stable"), table.halves[known]
    counts = np.array([np.bincount(places[half], minlength=len(order)) for half in (halves, ~halves)])
    order = order[counts.min(axis=0)[order] > 0]
    named, spread = bool(CODE_NAME.fullmatch(number.name)), pilot.noise**0.5
    if len(order) < 5:
        return named
    errors, counts = pilot.residuals[known].clip(-3 * spread, 3 * spread), counts[:, order]
    sums = [
        [np.bincount(places[half], each[half], len(firsts))[order] for each in errors.T] for half in (halves, ~halves)
    ]
    effects = np.array(sums) / counts[:, None]  # [half, output, value], beyond the number's straight line

    rough, rough_error = _mean_square(_kinks(effects), _kinks(1 / counts, 0.25), pilot.noise)
    line = pilot.effect(number, values[known][firsts][order]).T
    whole = effects + line - (effects + line).mean(axis=(0, 2), keepdims=True)
    total, total_error = _mean_square(whole, 1 / counts, pilot.noise)
    rough, rough_error = rough / 1.5, rough_error / 1.5  # a kink has the variance of 1 + 1/4 + 1/4 effects
    if named:  # it is a code unless its order clearly matters
        return not (total > 4 * total_error and rough + 2 * rough_error < total / 4)
    matters = rough * counts.sum() > 0.02 * pilot.noise * len(values)
    mostly_zero = np.mean(values == 0) >= 0.5  # as an amount may be, and a code is not
    return matters and not mostly_zero and rough > 5 * rough_error and rough > total / 2


def _kinks(effects: np.ndarray, share: float = -0.5) -> np.ndarray:
    """Each less the mean of its two neighbours."""
    return effects[..., 1:-1] + share * (effects[..., :-2] + effects[..., 2:])


def _mean_square(effects: np.ndarray, variances: Doubles2, noise: float) -> tuple[float, float]:
    """Of effects[half, output, value], whose noise is variances[half, value] rows'; and its standard error."""
    weights = 1 / (variances.sum(axis=0) + 0.1) ** 2  # so that no common value decides alone
    weights /= weights.sum()
    square = float((effects[0] * effects[1]).sum(axis=0) @ weights)
    return square, noise * float(2 * weights**2 @ variances.prod(axis=0)) ** 0.5


def _recode(table: Table, number: Number) -> None:
    """The number's slot gets its code."""
    rows, term = table.data.rows, Code(number.name, table.data.settings.max_categories)
    slot = rows.layout.slot(number)
    for distinct in rows.gather(partial(_distinct_at, slot)):
        term.codes(hashed_numbers(np.rint(rows.sums.values(distinct, slot))), learning=True)
    rows.rewrite(partial(_write_codes, term, rows.sums, slot))
    rows.layout.hand_over(number, term)
    table.data.design.sparse.append(term)


def _distinct_at(slot: int, records: Floats2) -> np.ndarray:
    return np.unique(records[:, slot])


def _write_codes(term: Code, sums: Sums, slot: int, records: Floats2) -> None:
    values = hashed_numbers(np.rint(sums.values(records[:, slot], slot)))
    records.view(np.uint32)[:, slot] = term.codes(values, learning=False)
