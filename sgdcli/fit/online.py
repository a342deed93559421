"""Learning from an endless stream: each stretch of rows is stored, folded into the model, and dropped."""

import copy
from collections.abc import Generator, Iterator
from dataclasses import replace

from sgdcli import threads
from sgdcli.errors import Stopped
from sgdcli.fit.prepare import empty_rows, settled
from sgdcli.fit.problem import Problem
from sgdcli.fit.train import Continuation, fit
from sgdcli.model.model import Inputs, Model, open_source
from sgdcli.progress import Progress
from sgdcli.read.batch import Batch
from sgdcli.read.source import Source
from sgdcli.settings.training import Settings

FEWEST_FIRST_ROWS = 100  # they settle what the columns become, and their scales
MOST_ROWS = 1 << 17  # in a stretch


class Stream:
    """`models` gives the model every `every` rows, at the end of the input, and when a signal ends the run."""

    def __init__(self, source: Source, settings: Settings, start: Continuation | None, every: int) -> None:
        self._source, self._start, self._every = source, start, every
        self._surveys = source.survey()
        self._rows = empty_rows(source, self._surveys, settings, start.model if start else None)
        self._seen = self._given = 0  # rows learned from; and how many that was when the last model was given

    def models(self, progress: Progress) -> Iterator[Model]:
        rows = self._rows
        progress.stage("learning", None, "rows")
        try:
            for batch in self._source.batches(rows.requests, lambda batch: batch):
                done = 0
                while done < batch.rows:
                    with threads.uninterrupted():
                        part = _part(batch, done, max(self._room(), 1))
                        rows.add(rows.prepare(part))
                        done += part.rows
                        if self._room() <= 0 and self._can_start():
                            self._learn()
                            if self._seen // self._every > self._given // self._every:
                                yield from self._give()
                progress.advance(batch.rows)
        except Stopped:
            if self._start or (rows.store.rows and self._can_start()):
                yield from self._finish()
            raise
        if not (self._start or rows.store.rows):
            raise rows.target.absent(self._source.label)
        yield from self._finish()

    def _room(self) -> int:
        """How many more rows the stretch takes. It stays in memory, and ends where a model is due."""
        store = self._rows.store
        due = self._every - self._seen % self._every if self._start else max(self._every, FEWEST_FIRST_ROWS)
        if not self._can_start():
            due = MOST_ROWS
        fits = store.room // 2 // max(store.size // store.rows if store.rows else 1024, store.words)
        return min(due, MOST_ROWS, max(fits, FEWEST_FIRST_ROWS)) - store.rows

    def _can_start(self) -> bool:
        """A new classifier waits for a second class, for as long as the rows fit."""
        rows = self._rows
        waiting = not self._start and rows.labels.size == 1 and rows.store.rows < MOST_ROWS
        return not waiting or rows.store.size * 2 >= rows.store.room

    def _finish(self) -> Iterator[Model]:
        with threads.uninterrupted():
            if self._rows.store.rows:
                self._learn()
            if self._seen > self._given:
                yield from self._give()

    def _give(self) -> Iterator[Model]:
        assert self._start
        self._given = self._seen
        yield self._start.model

    def _learn(self) -> None:
        rows, start = self._rows, self._start
        before = start.model if start else None
        data = settled(rows, self._surveys, self._source, before)
        problem = Problem.of(data, replace(data.settings, epochs=1), before)
        model = fit(problem, start, Progress(), lambda epoch: None, progressive=True)
        self._seen += rows.store.rows
        model.outcome = replace(model.outcome, rows=self._seen, epochs=1)
        # The next stretch grows the encoder in place, so the model keeps a copy.
        rows.encoder.numbers[:] = [
            replace(new, dormant=old.dormant)
            for old, new in zip(rows.encoder.numbers, model.encoder.numbers, strict=True)
        ]
        model.encoder = copy.deepcopy(model.encoder)
        rows.settings, rows.target = replace(model.settings, typed=frozenset()), model.target
        rows.clear()
        self._start = Continuation(model, forget=0.0)


def _part(batch: Batch, first: int, rows: int) -> Batch:
    bad = None if batch.bad is None else batch.bad.slice(first, rows)
    columns = [column.slice(first, rows) for column in batch.columns]
    return Batch(min(rows, batch.rows - first), columns, lambda row: batch.locate(first + row), 0, bad)


def learn_online(
    inputs: Inputs, settings: Settings, start: Continuation | None, every: int, progress: Progress
) -> Generator[Model, None, None]:
    settings = settings.continuing(start.model.settings) if start else settings.checked()
    settings = replace(settings, new_classes=True, live=True)
    with open_source(inputs, settings, start.model.columns if start else ()) as source:
        yield from Stream(source, settings, start, every).models(progress)
