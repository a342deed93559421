"""Which rows of its input a model has yet to learn, and the marks by which it will know them afterwards."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sgdcli.errors import DataError
from sgdcli.jobs.fingerprint import (
    HEAD_BYTES,
    Fingerprint,
    Mark,
    file_mark,
    files_mark,
    marks_at,
    timed_mark,
    whole_mark,
)
from sgdcli.jobs.texts import Text, take_from_stdin, text_in
from sgdcli.model.model import Model
from sgdcli.read.origins.paths import Input, Part

FILE = "file "  # before the mark of a file as it is stored. A mark with no such word and no colon is of format 1
STREAM = "stream "  # before the mark of a stream that was stopped among several files, or in one that is not text


class Intake:
    """A run's input. A text that cannot be probed, being compressed or piped, is marked as it is read."""

    def __init__(self, learned: Iterable[str] = (), taps: bool = True) -> None:
        """`taps` is whether the rows will be read in this process."""
        self.files: list[Input] = []  # to be read
        self.skipped: list[str] = []
        self.unfinished: list[str] = []  # the files whose last line is left for a later run
        self._marks, self._taps = dict.fromkeys(learned), taps  # in the order in which they came
        self._texts = [Mark.of(mark) for mark in self._marks if ":" in mark]
        self._of_format_1 = any(":" not in mark and not mark.startswith((FILE, STREAM)) for mark in self._marks)
        self._own: dict[str, Mark] = {}  # by path
        self._tapped: dict[str, Fingerprint] = {}  # by path
        self._tapped_openings: dict[bytes, Text] = {}
        self._stops: dict[str, Mark] = {}  # by path: where an earlier stream was stopped in it
        self._resumed: set[str] = set()  # the marks of stopped streams that this run takes further
        self._digests: dict[int, str] = {}  # of the first so many files

    @classmethod
    def of_all(cls, files: Sequence[Input], taps: bool = True) -> "Intake":
        """For a run that skips nothing."""
        intake = cls(taps=taps)
        intake.files = [intake._tap(file) if file.piped else intake._whole(Text(file)) for file in files]
        return intake

    @classmethod
    def of_new(cls, files: Sequence[Input], learned: Iterable[str], taps: bool = True) -> "Intake":
        """Only the rows that are neither learned, nor in another of the files too."""
        intake, new = cls(learned, taps), {}
        for place, file in sorted(enumerate(files), key=lambda pair: pair[1].bytes):  # a copy may be of fewer rows
            new[place] = intake._new_in_pipe(file) if file.piped else intake._new_in(Text(file))
        intake.files = [file for _, file in sorted(new.items()) if file]
        intake.skipped = sorted({file.label for file in files} - {file.label for file in intake.files})
        return intake

    def rows_to_skip(self, online: bool) -> int:
        """Of the first files, if a stream was stopped in them. Only a stream counts rows."""
        for place, file in enumerate(self.files):
            if file.path in self._stops and (place or not online):
                raise DataError(f"--online was stopped in {file.label}. Finish that alone, with --online --update.")
        for mark in (mark for mark in self._marks if mark.startswith(STREAM)):
            rows, count = map(int, mark.split()[1:3])
            if mark == self._stream_mark(rows, count):
                if not online:
                    raise DataError(f"--online was stopped in {self.files[0].label} or a later file. Add --online.")
                self._resumed.add(mark)
                return rows
        return sum(stop.rows for stop in self._stops.values())

    def note_in(self, model: Model) -> Model:
        """The model with the marks of all the files, once they are learned."""
        tapped = [str(mark) for each in self._tapped.values() if (mark := each.mark()).size]
        return self._noted(model, [*self._marks, *tapped])

    def note_stop_in(self, model: Model, rows: int) -> Model:
        """After so many rows of a stream. A lone text is known by its own mark, so it may grow before a restart."""
        file, *others = self.files
        mark = self._tapped[file.path].mark() if file.path in self._tapped else self._own.get(file.path)
        if not others and mark and mark.size:
            return self._noted(model, [str(mark._replace(start=file.text.start if file.text else 0, rows=rows))])
        stream = self._stream_mark(rows, len(self.files))
        return self._noted(model, [stream] if stream else [])

    def _stream_mark(self, rows: int, count: int) -> str | None:
        """Of so many rows into the first `count` files."""
        if any(file.piped for file in self.files[:count]):
            return None
        if count not in self._digests:
            self._digests[count] = files_mark(self.files[:count])
        return f"{STREAM}{rows} {count} {self._digests[count]}"

    def _noted(self, model: Model, marks: Iterable[str]) -> Model:
        passed = {*map(str, self._stops.values()), *self._resumed}
        learned = dict.fromkeys([*model.outcome.learned, *marks])
        return replace(model, outcome=replace(model.outcome, learned=[mark for mark in learned if mark not in passed]))

    def _whole(self, text: Text) -> Input:
        if text.binary or text.codec:
            self._marks[FILE + file_mark(text.file)] = None
            return text.file if text.binary else self._tap(text.file)
        self._note(text.file, text.mark())
        return text.file

    def _tap(self, file: Input, skipped: Sequence[Mark] = ()) -> Input:
        """The text must start with one of the `skipped` ones, if there are any. They are of one size."""
        if not self._taps:
            return file
        fingerprint = self._tapped.setdefault(file.path, Fingerprint(file))

        def tap(offset: int, data: bytes) -> None:
            if skipped and fingerprint.size < skipped[0].size <= offset + len(data):
                fingerprint.add(offset, data[: skipped[0].size - offset])
                if fingerprint.mark() not in skipped:
                    raise DataError(
                        f"{file.label} starts with rows that the model has learned, but then differs from them, so its"
                        " new rows cannot be told from the old. Send only the new rows, or train afresh."
                    )
            fingerprint.add(offset, data)

        return replace(file, tap=tap)

    def _note(self, file: Input, mark: Mark) -> None:
        self._marks[str(mark)], self._own[file.path] = None, mark
        self._texts.append(mark)

    def _new_in(self, text: Text) -> Input | None:
        file = text.file
        stored = FILE + file_mark(file) if text.binary or text.codec else None
        if stored in self._marks:
            return None
        if stored:
            self._marks[stored] = None
        if self._of_format_1 and (timed_mark(file) in self._marks or whole_mark(file) in self._marks):
            if not text.binary:
                self._note(text.file, text.mark())  # so that it is known when it grows
            return None
        return file if text.binary else self._new_in_text(text)

    def _new_in_text(self, text: Text) -> Input | None:
        file, opening, end = text.file, text.opening(), text.written()
        if twin := self._tapped_openings.pop(opening, None):  # its mark cannot wait
            self._note(twin.file, twin.mark())
        like = [mark for mark in self._texts if mark.opens(opening)]
        if text.codec and not like:  # so it need not be decompressed twice
            self._tapped_openings[opening] = text
            return self._tap(file)
        sizes = [mark.size for mark in like]
        own = {mark.size: mark for mark in marks_at(file, text.pieces(), sizes if text.codec else [*sizes, end])}
        start = self._start(file, [mark for mark in like if own.get(mark.size) == Mark(*mark[:4])])
        size = max(own) if text.codec else end
        self.unfinished += [file.label] * (start <= end < file.bytes)
        if start >= size:
            return None
        self._note(file, own[size])
        return replace(file, text=Part(start, size)) if start or size < max(own) else file

    def _new_in_pipe(self, file: Input) -> Input:
        """Only its head can be looked at before it is read. The rest of what is skipped is checked as it goes by."""
        skipped: list[Mark] = []
        if file.path == "-" and self._texts:
            taken = take_from_stdin(HEAD_BYTES, wait=False)
            head = text_in(taken)
            like = [mark for mark in self._texts if mark.opens(head)]
            if like and len(head) < (needed := min(max(mark.size for mark in like), HEAD_BYTES)):
                taken += take_from_stdin(needed - len(head), wait=True)
                head = text_in(taken)
            heads = {mark.head for mark in marks_at(file, [(0, head[:HEAD_BYTES])], [mark.size for mark in like])}
            start = self._start(file, like := [mark for mark in like if mark.head in heads])
            skipped = [mark for mark in like if mark.size == start and not mark.rows]
            file = replace(file, taken=taken, text=Part(start, sys.maxsize) if start else None)
        return self._tap(file, skipped)

    def _start(self, file: Input, marks: list[Mark]) -> int:
        """The byte to read from, in a text that starts with all these."""
        start = max((mark.size for mark in marks if not mark.rows), default=0)
        if stops := [mark for mark in marks if mark.rows and mark.start >= start]:
            self._stops[file.path] = stop = max(stops, key=lambda mark: (mark.start, mark.rows))
            return stop.start
        return start
