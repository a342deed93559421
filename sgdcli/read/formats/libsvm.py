"""LIBSVM text, `label index:value index:value ...`, as a column of labels and a column of lists of pairs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow import csv

from sgdcli.read import arrays
from sgdcli.read.batch import PAIRS, Chunk, Fault
from sgdcli.read.formats.layout import ROWS, Layout
from sgdcli.read.formats.parse import Parser, Slice
from sgdcli.read.formats.records import CR, LF, LINE, Record, Syntax
from sgdcli.settings.reading import Reading
from sgdcli.wording import quoted

MAX_INDEX = 50_000_000
MAX_VALUE = float(np.finfo(np.float32).max)
LAYOUT = Layout(Syntax(b" ", b""), 2, ["label", "features"], start=0, header=b"", index=[], notes=[])

_NUMBER = rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PAIR = re.compile(rb"(\d+):(%b)" % _NUMBER)
_LABEL = re.compile(rb"%b(?:,\d+)*" % _NUMBER)
_COMMENT, _QUERY = re.compile(rb"#[^\r\n]*"), re.compile(rb"qid:\d+")
_INDENT = re.compile(rb"(?<![^\r\n])[ \t]+")


def is_libsvm(data: bytes, end: int, reading: Reading, expected: Sequence[str]) -> bool:
    """Only a model of LIBSVM features takes rows without labels: they could be times of day."""
    if reading.format or reading.delimiter or reading.header is not None:
        return reading.format == "libsvm"
    lines = (_bare(line[1]).split(None, 8)[:8] for line in LINE.finditer(data, 0, end))
    awaited, labelled = "features" in expected and set(expected) <= set(LAYOUT.names), False
    for first, *others in islice(filter(None, lines), ROWS):
        labelled = bool(_LABEL.fullmatch(first))
        if not labelled and not (awaited and _PAIR.fullmatch(first)):
            return False
        if others or not labelled:
            return 2 * sum(bool(_PAIR.fullmatch(token)) for token in others) >= len(others)
    return awaited and labelled


class LibsvmParser(Parser):
    def rows(self, part: Slice) -> Iterator[Record]:
        return (record for record in self.syntax.records(part.data, part.end) if _bare(record.text).strip(b" \t"))

    def parse(self, part: Slice, names: Sequence[str], numbers: Mapping[str, str | None]) -> Chunk:
        faults: list[Fault] = []
        try:
            labels, features = _columns(_bare(part.data[: part.end]))
        except ValueError:
            self._check_utf8(part)
            text, faults = self._mended(part)
            labels, features = _columns(text)
        columns = {"label": labels, "features": features}
        return Chunk(len(labels), columns, partial(self._locate, part), part.size, faults)

    def _mended(self, part: Slice) -> tuple[bytes, list[Fault]]:
        """Each bad row becomes a gap for a label, with no features."""
        lines, faults = [], []
        for row, record in enumerate(self.rows(part)):
            tokens = re.findall(rb"[^ \t]+", _bare(record.text))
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
