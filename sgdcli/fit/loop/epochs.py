"""The outer loop. Any number of runs share each pass over a sampler, and the threads."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import islice

from sgdcli.fit.learners import Learner
from sgdcli.fit.learners.auto import Auto
from sgdcli.fit.loop import rounds
from sgdcli.fit.loop.run import Run
from sgdcli.fit.objective.eval_set import EvalSet
from sgdcli.fit.objective.measure import Tally, tallies
from sgdcli.kernels.arrays import Block
from sgdcli.model.history import Epoch
from sgdcli.store.sampler import Sampler, Window
from sgdcli.system.threads import relay

DECODERS = 3  # threads that keep any one stage of learning busy
PREVIEWED_ROWS = 30_000  # they measure a loss to about 1%


def epochs(
    runs: Sequence[Run],
    sampler: Sampler,
    eval_set: EvalSet,
    validation: EvalSet | None = None,
    epochs_before: int = 0,
    progress: Callable[[int], None] = lambda rows: None,
    remote_pass: Callable[[int], int] | None = None,
) -> Iterator[None]:
    """Yields after each epoch, until every run has stopped.

    `remote_pass(epoch)` makes the pass in place of the sampler, and returns how many rows that had.
    """
    number = epochs_before
    while active := [run for run in runs if not run.stop_reason]:
        started = time.perf_counter()
        rows = remote_pass(number) if remote_pass else _one_pass(active, sampler, number, eval_set, progress)
        number += 1
        met = [run.learner.end_epoch() for run in active]
        now = [(run.problem, run.learner.weights()) for run in active]
        training = tallies(eval_set, now)
        validated: Sequence[Tally | None] = tallies(validation, now) if validation else [None] * len(now)
        record = Epoch(number, rows, seconds=time.perf_counter() - started)
        for place, run in enumerate(active):
            run.end_epoch(record, now[place][1], training[place], met[place], validated[place])
        yield


def _one_pass(
    runs: Sequence[Run], sampler: Sampler, epoch: int, eval_set: EvalSet, progress: Callable[[int], None]
) -> int:
    """Returns how many rows it had.

    The first may pause to be measured. A pause ends a round of lanes, and so moves the weights a little. So a run
    with lanes makes these pauses whether it needs them or not.
    """
    windows, count, run = iter(sampler.windows(epoch)), sampler.window_count, runs[0]
    learn, rows, done = partial(_learn, runs, sampler, progress), 0, 0
    checking, previews = [run for run in runs if run.may_stop_after_one_epoch], run.previews and not run.epochs
    pauses = run.may_use_lanes and epoch == 0
    if count >= 8 and (checking or pauses):
        rows += learn(islice(windows, done := count // 2))
        now = [(each.problem, each.learner.weights()) for each in checking]
        for each, (_, weights), tally in zip(checking, now, tallies(eval_set, now), strict=True):
            each.halfway(weights, tally)
    if count >= 4 and (previews or pauses):
        last = min(-(-PREVIEWED_ROWS // sampler.window_rows), count // 4)
        rows += learn(islice(windows, count - last - done))
        windows = iter(coming := list(windows))
        if previews:
            run.preview(sampler, coming)
    return rows + learn(windows)


def _learn(runs: Sequence[Run], sampler: Sampler, progress: Callable[[int], None], windows: Iterator[Window]) -> int:
    learner, rows = runs[0].learner, 0
    if not (runs[0].may_use_lanes and isinstance(learner, Auto)):
        return _relay([[run.learner for run in runs]], sampler, windows, progress)
    for count, own in rounds.planned(learner, sampler, windows):
        if count == 1:
            rows += _relay([[learner]], sampler, own, progress)
            continue
        lanes = [rounds.Lane(learner, 1 / count) for _ in range(count)]
        rows += _relay([[lane.learner] for lane in lanes], sampler, own, progress)
        rounds.combine(learner, reduce(rounds.add, map(rounds.Lane.change, lanes)))
    return rows


def _relay(
    lanes: Sequence[Sequence[Learner]], sampler: Sampler, windows: Iterable[Window], progress: Callable[[int], None]
) -> int:
    """The windows are dealt to the lanes, and each learner of a lane learns from all of that lane's."""
    cores, sizes = lanes[0][0].problem.settings.cores, []
    cores_each = -(-cores // (len(lanes) * len(lanes[0])))
    stages = [[stage for learner in learners for stage in learner.stages(cores_each)] for learners in lanes]

    def count(block: Block) -> None:
        sizes.append(len(block.targets))
        progress(len(block.targets))

    threads = min(cores, len(lanes) * (len(stages[0]) + DECODERS), sampler.window_count)
    relay(sampler.decode, [[*own, count] for own in stages], windows, threads)
    return sum(sizes)
