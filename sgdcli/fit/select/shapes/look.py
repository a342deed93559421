"""A quick look at what a linear model has left unexplained, to say whether curves and crosses would help."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from sgdcli.fit.loop.run import Fitted
from sgdcli.fit.objective.measure import scores_of
from sgdcli.fit.select.keys import give_fold_keys
from sgdcli.fit.select.shapes.backfit import Backfit, Key
from sgdcli.fit.select.shapes.sample import Drawn, keeps_its_loss, plain_terms
from sgdcli.metrics.losses import summed_loss

# These keep it to a few milliseconds.
USUAL_ROWS, MOST_ROWS, SHARE_OF_ROWS = 3000, 16_000, 1 / 64
MOST_SLOTS, MOST_SCORES = 1 << 18, 1 << 14
MOST_COLUMNS, MOST_LEADING = 12, 5  # that may bend; and that may also be crossed, or bend finely
FEWEST_ROWS = 200
CLEAR_GAIN, CLEAR_SHARE = 8.0, 0.02  # in nats, which chance does not give; and as a share of the loss


def curves_gain(fitted: Fitted) -> float:
    """The share of the loss that one step on a few coarse grids saves on held-out rows; or 0, unless that is clear."""
    problem, rows = fitted.problem, fitted.problem.data.rows
    slots = rows.store.size // rows.store.rows
    size = min(
        max(USUAL_ROWS, int(SHARE_OF_ROWS * rows.count)),
        MOST_ROWS,
        MOST_SLOTS // slots,
        MOST_SCORES // problem.target.outputs,
        rows.store.rows,
    )
    if size < FEWEST_ROWS or not plain_terms(problem) or not keeps_its_loss(problem):
        return 0.0
    fit = _on_sample(fitted, size)
    loss = summed_loss(fit.loss, fit.scores, fit.sample.targets, fit.sample.weights)[0] / fit.dispersion
    columns = fit.sample.columns

    def key(*places: int, level: int) -> Key:
        return tuple((at, min(level, len(columns[at].levels) - 1) * columns[at].smooth) for at in places)

    bendable = [at for at, column in enumerate(columns) if column.smooth and column.levels[1:]]
    curves = [key(at, level=2) for at in bendable] + [key(at, level=3) for at in bendable[:MOST_LEADING]]
    pairs = [key(*pair, level=1) for pair in combinations(range(len(columns))[:MOST_LEADING], 2)]
    gain = sum(_stepped(fit, each) for each in curves + pairs)
    return round(min(gain / loss, 0.99), 2) if gain > max(CLEAR_GAIN, CLEAR_SHARE * loss) and loss else 0.0


def _on_sample(fitted: Fitted, size: int) -> Backfit:
    """The model on some rows, with the columns that it leans on most, in that order."""
    problem, weights = fitted.problem, np.ascontiguousarray(fitted.weights, np.float32)
    sample = problem.data.rows.sample(size)
    if sample.has_copies:
        give_fold_keys(sample)
    drawn = Drawn(problem, sample)
    in_order = replace(drawn.sampler, store=sample.store, shuffled=False)
    scores = np.hstack(list(in_order.each(lambda block: scores_of(block, weights)[:, : len(block.targets)], 1)))
    plain, coef = set(map(id, plain_terms(problem))), problem.in_target_units(weights)
    sizes = [
        (float(np.square(coef[:, features] * (term.factors() * term.spreads())).sum()), term)
        for term, features in problem.design.placed()
        if id(term) in plain
    ]
    leading = [term for _, term in sorted(sizes, key=lambda pair: -pair[0])[:MOST_COLUMNS]]
    return Backfit(drawn.columns(leading)[1], problem.loss, np.ascontiguousarray(scores[:, drawn.order]))


def _stepped(fit: Backfit, key: Key) -> float:
    """Adds the grid if it helps on held-out rows. Returns what it gained there."""
    if not fit.is_small(key):
        return 0.0
    folded = fit.folded(grid := fit.new_grid(key))
    if (gain := folded.held_out_gain(grid.penalty)) < 1:
        return 0.0
    fit.step(grid, folded.sums)
    return gain
