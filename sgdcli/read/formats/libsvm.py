"""LIBSVM text, `label index:value index:value ...`, as a column of labels and a column of lists of pairs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow import csv

from sgdcli.read import arrays
from sgdcli.read.batch import MAX_INDEX, MAX_VALUE, PAIRS, Chunk, Fault
from sgdcli.read.formats.reader import File
from sgdcli.read.formats.text import Slice, TextReader
from sgdcli.read.origins.lines import CR, LF, LINE
from sgdcli.wording import quoted

ROWS = 40  # that are searched for a pair, since a row may have none

_NUMBER = rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PAIR = re.compile(rb"(\d+):(%b)" % _NUMBER)
_LABEL = re.compile(rb"%b(?:,\d+)*" % _NUMBER)
_COMMENT, _QUERY = re.compile(rb"#[^\r\n]*"), re.compile(rb"qid:\d+")
_INDENT = re.compile(rb"(?<![^\r\n])[ \t]+")


class LibsvmReader(TextReader):
    names = ["label", "features"]  # noqa: RUF012

    @staticmethod
    def recognises(file: File) -> bool:
        """Only a model of LIBSVM features takes rows without labels: they could be times of day."""
        lines, expected = file.lines, file.expected
        if file.reading.delimiter or file.reading.header is not None:
            return False
        while lines.may_read_on() and not any(_rows(lines.pending, lines.end)):
            lines.read()
        lines.fill(ROWS, wait=not expected)
        awaited, labelled = "features" in expected and set(expected) <= {"label", "features"}, False
        for row in islice(_rows(lines.pending, lines.end), ROWS):
            first, *others = _bare(row[1]).split(None, 8)[:8] or [b""]
            labelled = bool(_LABEL.fullmatch(first))
            if not labelled and not (awaited and _PAIR.fullmatch(first)):
                return False
            if others or not labelled:
                return 2 * sum(bool(_PAIR.fullmatch(token)) for token in others) >= len(others)
        return awaited and labelled

    def parse(self, part: Slice, names: Sequence[str], numbers: Mapping[str, str | None]) -> Chunk:
        faults: list[Fault] = []
        try:
            labels, features = _columns(_bare(part.data[: part.end]))
        except ValueError:
            part.check_utf8()
            text, faults = _mended(part)
            labels, features = _columns(text)
        columns = {"label": labels, "features": features}
        return part.chunk(len(labels), columns, lambda: (row.start() for row in _rows(part.data, part.end)), faults)


def _rows(data: bytes, end: int) -> Iterator[re.Match[bytes]]:
    return (line for line in LINE.finditer(data, 0, end) if _bare(line[1]).strip(b" \t"))


def _mended(part: Slice) -> tuple[bytes, list[Fault]]:
    """Each bad row becomes a gap for a label, with no features."""
    lines, faults = [], []
    for row, line in enumerate(_rows(part.data, part.end)):
        tokens = re.findall(rb"[^ \t]+", _bare(line[1]))
        if found := _flaw(tokens):
            token, flaw, skippable = found
            faults.append(Fault(np.array([row]), f"{quoted(token.decode())} {flaw}", skippable))
        lines.append(b"?" if found else b" ".join(tokens))
    return b"\n".join(lines), faults


def _bare(text: bytes) -> bytes:
    """Without comments and query ids."""
    text = _COMMENT.sub(b"", text) if b"#" in text else text
    return _QUERY.sub(b"", text) if b"q" in text else text


def _flaw(tokens: list[bytes]) -> tuple[bytes, str, bool] | None:
    """A row's first bad token, what is wrong with it, and whether the row may be skipped."""
    labelled = b":" not in tokens[0]
    if labelled and b"," in tokens[0]:
        return tokens[0], "is several labels, but a row can have only one", False
    for token in tokens[labelled:]:
        if not (pair := _PAIR.fullmatch(token)):
            return token, "is not INDEX:VALUE, with a whole number and a finite number", True
        if float(pair[1]) > MAX_INDEX:
            return token, f"has an index above the limit of {MAX_INDEX:,}. Hash the features into fewer.", False
        if abs(float(pair[2])) > MAX_VALUE:
            return token, f"has a value beyond the limit of {MAX_VALUE:.1e}", True
    return None


def _columns(text: bytes) -> tuple[pa.Array, pa.Array]:
    """Raises ValueError if any row is bad. With labels blanked and a pair on each line, the text is plain CSV."""
    codes = np.frombuffer(bytearray(text + b"\n"), np.uint8)
    gaps = np.flatnonzero(codes <= ord(" "))
    marks = codes[gaps]
    breaks = (marks == LF) | (marks == CR)
    gaps = gaps if (real := breaks | (marks == ord(" ")) | (marks == ord("\t"))).all() else gaps[real]
    lines = np.flatnonzero(breaks[real])  # each line's last gap
    starts, ends = np.append(0, gaps[lines[:-1]] + 1), gaps[np.append(0, lines[:-1] + 1)]  # of its first token
    if ((starts == ends) & (ends != gaps[lines])).any():
        return _columns(_INDENT.sub(b"", text))
    starts, ends = starts[starts < ends], ends[starts < ends]

    colons = np.append(np.flatnonzero(codes == ord(":")), len(codes))
    offsets = np.searchsorted(colons, np.append(starts, len(codes))).astype(np.int32)
    lengths = np.where(colons[offsets[:-1]] < ends, 0, ends - starts)  # a row may start with a pair
    bounds = np.append(0, np.cumsum(lengths)).astype(np.int32)
    in_labels = np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])
    labels = pa.StringArray.from_buffers(len(starts), pa.py_buffer(bounds), pa.py_buffer(codes[in_labels]))
    labels.validate(full=True)
    if arrays.holds(labels, ","):
        raise ValueError
    codes[in_labels] = codes[gaps] = LF
    return labels, pa.ListArray.from_arrays(arrays.from_numpy(offsets), _pairs(codes))


def _pairs(lines: np.ndarray) -> pa.Array:
    fields = list(PAIRS.value_type)
    table = csv.read_csv(
        pa.BufferReader(pa.py_buffer(lines)),
        csv.ReadOptions(use_threads=False, block_size=len(lines) + 1, column_names=[field.name for field in fields]),
        csv.ParseOptions(delimiter=":", quote_char=False),
        csv.ConvertOptions(column_types=pa.schema(fields), null_values=[]),
    )
    indices, values = map(arrays.whole, table.columns)
    if len(indices):
        largest = np.from_dlpack(indices).view(np.uint32).max()  # a negative index looks huge
        if largest > MAX_INDEX or not np.abs(np.from_dlpack(values)).max() <= MAX_VALUE:
            raise ValueError
    return pa.StructArray.from_arrays([indices, values], fields=fields)
