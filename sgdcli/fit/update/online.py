"""Learning from an endless stream: each segment of rows is stored, folded into the model, and dropped."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import NamedTuple

from sgdcli.fit.load.data import data_of, empty_rows
from sgdcli.fit.load.recurring import PREFIX
from sgdcli.fit.prepare import problem_for
from sgdcli.fit.select.columns import settle_columns
from sgdcli.fit.select.columns.moved import carry_limits
from sgdcli.fit.train import Trainer
from sgdcli.fit.update.start import Start
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.read.batch import Batch
from sgdcli.read.inputs import Inputs, open_source
from sgdcli.read.source import Source
from sgdcli.settings.training import Settings
from sgdcli.system.signals import Stopped, uninterrupted

FEWEST_FIRST_ROWS = 100  # they settle what the columns become
MOST_ROWS = 1 << 17  # in a segment
COUNTS = ("rows", "rows_without_target", "bad_rows")  # of an outcome, which are those of the whole stream


class Due(NamedTuple):
    """A model to save."""

    model: Model
    taken: int  # the input's rows that it has been through, usable or not


class Stream:
    """`models` gives the model every `every` rows, at the end of the input, and when a signal ends the run."""

    def __init__(self, source: Source, settings: Settings, start: Start, every: int) -> None:
        self._source, self._settings, self._start, self._every = source, settings, start, every
        self._surveys = source.survey()
        self._rows = empty_rows(source, self._surveys, settings, start.model)
        self._requests = self._rows.requests  # later segments may need only some
        self._counts = dict.fromkeys(COUNTS, 0)
        self._given = self._taken = 0  # rows learned from when the last model was given; and rows read

    @property
    def _seen(self) -> int:
        return self._counts["rows"]

    def models(self, skip: int, progress: Progress) -> Iterator[Due]:
        progress.stage("learning", None, "rows")
        try:
            for batch in self._source.batches(self._requests, lambda batch: batch):
                done = min(max(skip - self._taken, 0), batch.rows)
                self._taken += done
                while done < batch.rows:
                    with uninterrupted():
                        done += self._add(batch.part(done, max(self._room(), 1)))
                        if self._room() <= 0 and self._can_start():
                            self._learn()
                            if self._seen // self._every > self._given // self._every:
                                yield self._give()
                progress.advance(batch.rows)
        except Stopped:
            if self._start.model or (self._rows.store.rows and self._can_start()):
                yield from self._finish()
            raise
        if self._taken > skip and not (self._seen or self._rows.store.rows):
            raise self._rows.target.absent(self._source.label)
        yield from self._finish()

    def _add(self, batch: Batch) -> int:
        rows, columns = self._rows, dict(zip(self._requests, batch.columns, strict=True))
        rows.add(rows.prepare(replace(batch, columns=[columns[request] for request in rows.requests])))
        self._taken += batch.rows
        return batch.rows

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

    def _finish(self) -> Iterator[Due]:
        with uninterrupted():
            if self._rows.store.rows:
                self._learn()
            if self._seen > self._given:
                yield self._give()

    def _give(self) -> Due:
        assert self._start.model
        self._given = self._seen
        return Due(self._start.model, self._taken)

    def _learn(self) -> None:
        start = self._start
        data = data_of(self._rows, self._surveys, self._source, start.model)
        if start.model:
            carry_limits(data, start.model.design)
        else:
            settle_columns(data)
        model = Trainer(start, progressive=True).fit(problem_for(data, replace(data.settings, epochs=1), start.model))
        data.rows.store.close()
        self._counts = {name: count + getattr(model.outcome, name) for name, count in self._counts.items()}
        model.outcome = replace(model.outcome, **self._counts)  # type: ignore[arg-type]
        self._start = Start(model, forget=0.0)
        # The surveys are of the stream's first rows, whose ids must not be taken to have come again.
        planned = replace(
            model, state={name: each for name, each in model.state.items() if not name.startswith(PREFIX)}
        )
        settings = replace(model.settings, typed=self._settings.typed & {"loss"})
        self._rows = empty_rows(self._source, self._surveys, settings, planned)


def learn_online(
    inputs: Inputs, settings: Settings, start: Start, every: int, progress: Progress, skip: int = 0
) -> Generator[Due, None, None]:
    """The first `skip` rows were learned by an earlier run."""
    settings = replace(start.settings(settings), new_classes=True, live=True)
    with open_source(inputs, settings, start.model.columns if start.model else ()) as source:
        yield from Stream(source, settings, start, every).models(skip, progress)
