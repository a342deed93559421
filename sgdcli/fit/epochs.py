"""The outer loop. Any number of runs share each pass over a deck, and the threads."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from sgdcli.fit.learners import Learner
from sgdcli.fit.measure import Tally, tallies
from sgdcli.fit.problem import BATCH_ROWS, SAMPLE_ROWS, Problem
from sgdcli.fit.run import Run
from sgdcli.fit.stopping import CHEAP_WORK
from sgdcli.kernels.arrays import Block
from sgdcli.model.history import Epoch
from sgdcli.spool.deck import Deck

SMALL_WORK = 1 << 20  # products: fewer are done sooner than another thread wakes
KEPT_WORDS = 1 << 22

Blocks = Callable[[], Iterator[Block]]


def repeatable(deck: Deck, threads: int) -> Blocks:
    """The same blocks, time after time. If they are few, they are dealt only once."""
    if min(deck.store.rows, deck.most_rows or deck.store.rows) * deck.row_words > KEPT_WORDS:
        return lambda: deck.blocks(0, threads)
    blocks = list(deck.blocks(0, threads))
    return lambda: iter(blocks)


def sample_of(problem: Problem, deck: Deck) -> Blocks:
    """The rows that the training loss is measured on: all of them, if they are few."""
    rows = deck.most_rows or deck.store.rows
    if rows > SAMPLE_ROWS:
        rows = SAMPLE_ROWS // (4 if SAMPLE_ROWS * problem.row_work > CHEAP_WORK / 16 else 1)
    return repeatable(replace(deck, most_rows=rows, batch_rows=BATCH_ROWS), problem.settings.cores)


def epochs(
    runs: Sequence[Run],
    deck: Deck,
    sample: Blocks,
    validation: Blocks | None = None,
    epochs_before: int = 0,
    progress: Callable[[int], None] = lambda rows: None,
    elsewhere: Callable[[int], int] | None = None,
) -> Iterator[None]:
    """Yields after each epoch, until every run has stopped.

    `elsewhere(epoch)` makes the pass in place of the deck, and returns how many rows that had.
    """
    threads, number = runs[0].settings.cores, epochs_before
    halfway = deck.window_count // 2
    with ThreadPoolExecutor(threads) as pool:
        while active := [run for run in runs if not run.stop_reason]:
            started = time.perf_counter()
            rows, blocks = (elsewhere(number), ()) if elsewhere else (0, deck.blocks(number, threads))
            for done, block in enumerate(blocks, start=1):
                learn([run.learner for run in active], block, pool, threads)
                rows += len(block.targets)
                progress(len(block.targets))
                if done == halfway >= 4:  # so that one epoch can prove to be enough
                    curious = [run for run in active if run.may_stop_after_one_epoch]
                    now = [(run.problem, run.learner.weights()) for run in curious]
                    for run, (_, weights), tally in zip(curious, now, tallies(sample, now), strict=True):
                        run.halfway(weights, tally)
            number += 1
            met = [run.learner.end_epoch() for run in active]
            now = [(run.problem, run.learner.weights()) for run in active]
            training = tallies(sample, now)
            validated: Sequence[Tally | None] = tallies(validation, now) if validation else [None] * len(now)
            record = Epoch(number, rows, seconds=time.perf_counter() - started)
            for place, run in enumerate(active):
                run.end_epoch(record, now[place][1], training[place], met[place], validated[place])
            yield


def learn(learners: Sequence[Learner], block: Block, pool: ThreadPoolExecutor, threads: int) -> None:
    """Lanes are independent, so how they are shared out cannot change the result."""
    tasks = []
    for learner in learners:
        lanes = learner.problem.target.lanes
        parts = min(lanes, -(-threads // len(learners))) if learner.separable else 1
        tasks += [(learner, slice(lanes * part // parts, lanes * (part + 1) // parts)) for part in range(parts)]
    work = len(block.targets) * sum(learner.problem.row_work for learner in learners)
    hands = 1 if work < SMALL_WORK else min(threads, len(tasks))

    def take_share(hand: int) -> None:
        for learner, share in tasks[hand::hands]:
            learner.learn(block, share)

    others = [pool.submit(take_share, hand) for hand in range(1, hands)]
    take_share(0)
    for other in others:
        other.result()
    for learner in learners:
        learner.passed(block)
