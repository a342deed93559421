"""Learning from an endless stream: each segment of rows is stored, folded into the model, and dropped."""

import copy
from collections.abc import Generator, Iterator
from dataclasses import replace

from sgdcli.fit.load.data import data_of, empty_rows
from sgdcli.fit.prepare import problem_for
from sgdcli.fit.train import Trainer
from sgdcli.fit.update.start import Start
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.read.inputs import Inputs, open_source
from sgdcli.read.source import Source
from sgdcli.settings.training import Settings
from sgdcli.system.signals import Stopped, uninterrupted

FEWEST_FIRST_ROWS = 100  # they settle what the columns become, and their scales
MOST_ROWS = 1 << 17  # in a segment


class Stream:
    """`models` gives the model every `every` rows, at the end of the input, and when a signal ends the run."""

    def __init__(self, source: Source, settings: Settings, start: Start, every: int) -> None:
        self._source, self._start, self._every = source, start, every
        self._surveys = source.survey()
        self._rows = empty_rows(source, self._surveys, settings, start.model)
        self._seen = self._given = 0  # rows learned from; and how many that was when the last model was given

    def models(self, progress: Progress) -> Iterator[Model]:
        rows = self._rows
        progress.stage("learning", None, "rows")
        try:
            for batch in self._source.batches(rows.requests, lambda batch: batch):
                done = 0
                while done < batch.rows:
                    with uninterrupted():
                        part = batch.part(done, max(self._room(), 1))
                        rows.add(rows.prepare(part))
                        done += part.rows
                        if self._room() <= 0 and self._can_start():
                            self._learn()
                            if self._seen // self._every > self._given // self._every:
                                yield from self._give()
                progress.advance(batch.rows)
        except Stopped:
            if self._start.model or (rows.store.rows and self._can_start()):
                yield from self._finish()
            raise
        if not (self._start.model or rows.store.rows):
            raise rows.target.absent(self._source.label)
        yield from self._finish()

    def _room(self) -> int:
        """How many more rows the segment takes. It stays in memory, and ends where a model is due."""
        store = self._rows.store
        due = self._every - self._seen % self._every if self._start.model else max(self._every, FEWEST_FIRST_ROWS)
        if not self._can_start():
            due = MOST_ROWS
        fits = store.room // 2 // max(store.size // store.rows if store.rows else 1024, store.slots)
        return min(due, MOST_ROWS, max(fits, FEWEST_FIRST_ROWS)) - store.rows

    def _can_start(self) -> bool:
        """A new classifier waits for a second class, for as long as the rows fit."""
        rows = self._rows
        waiting = not self._start.model and len(rows.labels) == 1 and rows.store.rows < MOST_ROWS
        return not waiting or rows.store.size * 2 >= rows.store.room

    def _finish(self) -> Iterator[Model]:
        with uninterrupted():
            if self._rows.store.rows:
                self._learn()
            if self._seen > self._given:
                yield from self._give()

    def _give(self) -> Iterator[Model]:
        assert self._start.model
        self._given = self._seen
        yield self._start.model

    def _learn(self) -> None:
        rows, start = self._rows, self._start
        data = data_of(rows, self._surveys, self._source, start.model)
        model = Trainer(start, progressive=True).fit(problem_for(data, replace(data.settings, epochs=1), start.model))
        self._seen += rows.store.rows
        model.outcome = replace(model.outcome, rows=self._seen, epochs=1)
        # The next segment grows the design in place, so the model keeps a copy.
        rows.design.numbers[:] = [
            replace(new, dormant=old.dormant)
            for old, new in zip(rows.design.numbers, model.design.numbers, strict=True)
        ]
        model.design = copy.deepcopy(model.design)
        rows.settings, rows.target = replace(model.settings, typed=frozenset()), model.target
        rows.clear()
        self._start = Start(model, forget=0.0)


def learn_online(
    inputs: Inputs, settings: Settings, start: Start, every: int, progress: Progress
) -> Generator[Model, None, None]:
    settings = replace(start.settings(settings), new_classes=True, live=True)
    with open_source(inputs, settings, start.model.columns if start.model else ()) as source:
        yield from Stream(source, settings, start, every).models(progress)
