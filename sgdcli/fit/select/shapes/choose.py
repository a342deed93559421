"""From a problem to one with the terms and the penalties that the search finds."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from sgdcli.fit.learners import learner_class
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.prepare import with_design
from sgdcli.fit.select.alpha import with_chosen_alpha
from sgdcli.fit.select.folds import NO_FOLD, Fold, Split
from sgdcli.fit.select.keys import give_fold_keys
from sgdcli.fit.select.shapes.backfit import Backfit, Grid, Sample
from sgdcli.fit.select.shapes.balance import balanced_sample
from sgdcli.fit.select.shapes.sample import Drawn, keeps_its_loss, plain_terms
from sgdcli.fit.select.shapes.search import Search, Wishes
from sgdcli.kernels.arrays import Ints
from sgdcli.metrics.losses import best_constant
from sgdcli.progress import Progress
from sgdcli.store.sampler import EVERY_ROW
from sgdcli.terms.base import Term
from sgdcli.terms.design import Design
from sgdcli.terms.number import Number
from sgdcli.terms.shape import Curve, Shape, Values, size_of

MOST_COLUMNS = 100  # that the search takes. Its numbers' joint step costs their square
SAMPLE = 250_000  # rows, over the root of the columns: 56,000 for 20 of them. It keeps the search under a second
MOST_SCORES, MOST_SLOTS = 1 << 19, 1 << 23  # of a sample; these bound its memory
FEWEST_ROWS = 4000  # whatever those bounds say. So many are also enough to rank the columns of a wide table
# alpha x rows / dispersion. Features are scaled to suit it, and SGD was quickest with weights of this size.
PRIOR = 16.0
ROWS_FOR_A_NODE = 2000  # with so many, a grid's own penalty does as well as a coarser grid beside it
COSTLY_ROWS = 2_500_000  # among so many, a row's entry takes so long to learn that it must gain a nat on the sample
MOST_PRICE = 1.5  # nats, lest a larger file get a worse model
WEAKEST = 0.01  # times alpha's penalty. The feature of a weaker one would be too large for a learner's first steps
MEANS_ROWS = 10_000  # they measure a term's mean to 1% of its spread
CAUTION = 1.4  # a grid was picked for looking strong, so its penalty came out too weak. Best on 35 real tables


def sample_size(problem: Problem) -> int:
    columns, slots = min(len(plain_terms(problem)), MOST_COLUMNS), problem.data.rows.store.slots
    bounds = SAMPLE / math.sqrt(columns or 1), MOST_SCORES / problem.target.outputs, MOST_SLOTS / slots
    return max(int(min(bounds)), FEWEST_ROWS)


def with_shapes(problem: Problem, fold: Fold = NO_FOLD) -> Problem:
    """With the terms that the search finds, and with its alpha. The rows of the fold have no say in the terms."""
    return with_alpha(with_terms(problem, fold))


def with_terms(problem: Problem, fold: Fold = NO_FOLD) -> Problem:
    """Alpha is still `auto` if the search's own penalties do not suit the loss, the penalty or the schedule."""
    rows, subset, count = problem.data.rows, EVERY_ROW, problem.data.rows.count
    if fold != NO_FOLD:
        split = Split(problem, fold)
        subset, count = split.sampler.subset, split.rows
    sample, shares = balanced_sample(problem, sample_size(problem))
    give_fold_keys(sample)
    rows.has_copies |= sample.has_copies
    drawn = Drawn(problem, sample, subset, shares)
    terms, columns = drawn.columns(_narrowed(problem, drawn))
    if not terms:
        return problem
    search = Search(_constant(problem, columns), _wishes(problem, terms))
    search.run()
    for grid in search.grids.values():
        for axis, term in enumerate(terms[at] for at in grid.columns):
            if isinstance(term, Number):
                grid.points[axis] = rows.sums.as_written(grid.points[axis], rows.layout.slot(term))
    return _with_findings(problem, terms, search, count, drawn.usual[:MEANS_ROWS])


def _with_findings(problem: Problem, terms: Sequence[Term], search: Search, rows: int, usual: Ints) -> Problem:
    """`terms` are those of the search's columns. Its penalties become multiples of the one that alpha gives.

    The shapes' means are taken over the `usual` rows of its sample.
    """
    penalties = {_key(terms[at]): penalty for at, penalty in search.penalties().items()}
    # Numbers keep one penalty if it is to be on their raw weights, or if a few were picked for looking strong.
    if not problem.settings.scale or len(plain_terms(problem)) > MOST_COLUMNS:
        penalties = {key: own for key, own in penalties.items() if key not in map(_key, problem.design.numbers)}
    unit = PRIOR * search.fit.dispersion
    if _suits_alpha(problem):
        if any(_key(term) not in penalties and term.factors().any() for term in problem.design.terms):
            problem = with_alpha(problem)  # for the terms that the search knows nothing of, such as words
        else:
            problem = problem.with_alpha(float(f"{unit / rows / problem.strengths(1.0)[1]:.2g}"))
        unit = problem.l2 * rows
    values = [column.values for column in search.fit.sample.columns]
    shapes = _shapes(
        search.grids.values(), terms, [own[usual] for own in values], unit / CAUTION, rows / problem.target.outputs
    )
    bent = {_key(terms[grid.columns[0]]): values[grid.columns[0]] for grid in search.grids.values() if not grid.key[1:]}
    own = [
        _adjusted(term, penalties.get(_key(term), unit) / unit, bent.get(_key(term))) for term in problem.design.terms
    ]
    return with_design(problem, Design.of([*own, *shapes], problem.design.left_out))


def _key(term: Term) -> tuple[str, str]:
    return term.kind, term.name


def _constant(problem: Problem, sample: Sample) -> Backfit:
    return Backfit(sample, problem.loss, np.tile(sample.offsets, (problem.target.outputs, 1)))


def _narrowed(problem: Problem, drawn: Drawn) -> list[Term]:
    """Of many columns, those that say most about the target on their own."""
    terms = plain_terms(problem)
    if len(terms) <= MOST_COLUMNS:
        return terms
    fit = _constant(problem, drawn.columns([], FEWEST_ROWS)[1])
    fit.scores += best_constant(fit.loss, fit.sample.targets, fit.sample.weights)[0][:, None]
    fit.calibrate(0.0)

    def gain(term: Term) -> float:
        varying, fit.sample = drawn.columns([term], FEWEST_ROWS)
        return fit.tried(((0, min(len(fit.sample.columns[0].levels) - 1, 2)),)).gain if varying else -math.inf

    best = np.argsort([-gain(term) for term in terms], kind="stable")[:MOST_COLUMNS]
    return [terms[at] for at in sorted(best)]


def _wishes(problem: Problem, terms: Sequence[Term]) -> Wishes:
    settings = problem.settings
    pairs = None
    if "auto" not in settings.cross:
        names = {f"{one.name}:{other.name}": (a, b) for a, one in enumerate(terms) for b, other in enumerate(terms)}
        pairs = [names[cross] for cross in settings.cross if cross in names]
    luck = math.log(max(len(plain_terms(problem)) / MOST_COLUMNS, 1))  # of columns that were picked from many more
    price = min(problem.data.rows.count / COSTLY_ROWS, MOST_PRICE) + luck
    return Wishes(settings.curves, pairs, price, settings.cores)


def _suits_alpha(problem: Problem) -> bool:
    """Whether alpha is ours to set, and the search minimised what training will."""
    settings = problem.settings
    free = settings.alpha == "auto" and settings.penalty == "l2" and not learner_class(settings).least_alpha(problem)
    return free and keeps_its_loss(problem)


def with_alpha(problem: Problem) -> Problem:
    if problem.settings.alpha != "auto":
        return problem
    return with_chosen_alpha(problem, Progress())[0]


def _adjusted(term: Term, penalty: float, bent_values: np.ndarray | None) -> Term:
    """The straight part of a number that bends says nothing of values beyond those of training, so it stops there."""
    term = replace(term, penalty=_tidied(penalty))
    if isinstance(term, Number) and term.kind == "number" and bent_values is not None:
        ends = np.append(bent_values, term.quantiles)
        term.reach = [float(np.nanmin(ends)), float(np.nanmax(ends))]
    return term


def _tidied(penalty: float) -> float:
    return float(f"{max(penalty, WEAKEST):.3g}")


def _shapes(grids: Iterable[Grid], terms: Sequence[Term], values: Values, unit: float, rows: float) -> list[Shape]:
    """The curves, then the crosses, each with the most useful first."""
    by_columns = defaultdict(list)
    for grid in grids:
        by_columns[grid.columns].append(grid)
    shapes = []
    for columns in sorted(by_columns, key=lambda own: (len(own) > 1, -sum(grid.gain for grid in by_columns[own]))):
        merged, kind = _merged(by_columns[columns], rows), Curve if len(columns) == 1 else Shape
        points, penalties = [grid.points for grid in merged], [_tidied(grid.penalty / unit) for grid in merged]
        shapes.append(kind.over([terms[at] for at in columns], points, penalties, [values[at] for at in columns]))
    return shapes


def _merged(grids: list[Grid], rows: float) -> list[Grid]:
    """From coarse to fine. A grid that has rows enough takes the place of coarser ones, and adds their variance."""
    kept: list[Grid] = []
    for grid in sorted(grids, key=lambda grid: -size_of(grid.points)):
        for finer in kept:
            if size_of(finer.points) * ROWS_FOR_A_NODE < rows and all(map(tuple.__le__, grid.key, finer.key)):
                finer.penalty = 1 / (1 / finer.penalty + 1 / grid.penalty)
                break
        else:
            kept.append(replace(grid))
    return kept[::-1]
