"""The outer loop. Any number of runs share each pass over a deck, and the threads."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from sgdcli.fit.measure import Tally, tallies
from sgdcli.fit.run import Run
from sgdcli.fit.sample import Sample
from sgdcli.kernels.arrays import Block
from sgdcli.model.history import Epoch
from sgdcli.spool.deck import Deck, Window
from sgdcli.threads import relay

DEALERS = 3  # threads that keep any one stage of learning busy


def epochs(
    runs: Sequence[Run],
    deck: Deck,
    sample: Sample,
    validation: Sample | None = None,
    epochs_before: int = 0,
    progress: Callable[[int], None] = lambda rows: None,
    elsewhere: Callable[[int], int] | None = None,
) -> Iterator[None]:
    """Yields after each epoch, until every run has stopped.

    `elsewhere(epoch)` makes the pass in place of the deck, and returns how many rows that had.
    """
    number = epochs_before
    while active := [run for run in runs if not run.stop_reason]:
        started = time.perf_counter()
        rows = elsewhere(number) if elsewhere else _one_pass(active, deck, number, sample, progress)
        number += 1
        met = [run.learner.end_epoch() for run in active]
        now = [(run.problem, run.learner.weights()) for run in active]
        training = tallies(sample, now)
        validated: Sequence[Tally | None] = tallies(validation, now) if validation else [None] * len(now)
        record = Epoch(number, rows, seconds=time.perf_counter() - started)
        for place, run in enumerate(active):
            run.end_epoch(record, now[place][1], training[place], met[place], validated[place])
        yield


def _one_pass(runs: Sequence[Run], deck: Deck, epoch: int, sample: Sample, progress: Callable[[int], None]) -> int:
    """Returns how many rows it had."""
    windows, half = iter(deck.windows(epoch)), deck.window_count // 2
    rows = 0
    if half >= 4 and (curious := [run for run in runs if run.may_stop_after_one_epoch]):
        rows += _learn(runs, deck, islice(windows, half), progress)
        now = [(run.problem, run.learner.weights()) for run in curious]
        for run, (_, weights), tally in zip(curious, now, tallies(sample, now), strict=True):
            run.halfway(weights, tally)
    return rows + _learn(runs, deck, windows, progress)


def _learn(runs: Sequence[Run], deck: Deck, windows: Iterable[Window], progress: Callable[[int], None]) -> int:
    cores = runs[0].settings.cores
    stages = [stage for run in runs for stage in run.learner.stages(-(-cores // len(runs)))]
    rows = 0

    def count(block: Block) -> None:
        nonlocal rows
        rows += len(block.targets)
        progress(len(block.targets))

    relay(deck.deal, [*stages, count], windows, min(cores, len(stages) + DEALERS, deck.window_count))
    return rows
