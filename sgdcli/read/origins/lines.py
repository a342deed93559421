"""The text of a file: decompressed, in UTF-8, and read as far as it is needed."""

import codecs
import re
import sys
from collections.abc import Callable
from itertools import islice

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError
from sgdcli.read.origins.paths import Part
from sgdcli.read.origins.stream import Bytes
from sgdcli.read.process import keep_no_freed_memory
from sgdcli.settings.reading import Reading

FIRST_READ = 1 << 18  # usually holds all the rows that decide a layout
MAX_HEAD_BYTES = 24 << 20  # so that a survey of long rows fits in memory
MAX_ROW_BYTES = 16 << 20  # a longer row is taken for a file without line ends
HUGE_ROW_BYTES = 96 << 10  # tens of thousands of columns, or a book
CACHED_BYTES = 1 << 18  # fits a core's second-level cache
LINE = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n|\Z)")
LF, CR = b"\n\r"
COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", **{b"BZh%d" % level: "bz2" for level in range(1, 10)}}


def count_lines(data: bytes, end: int) -> int:
    lines, text = np.intp(0), np.frombuffer(data, np.uint8, end)
    for start in range(0, end, CACHED_BYTES):
        stop = min(start + CACHED_BYTES, end)
        if data.find(b"\r", start, stop) >= 0:  # it ends a line, unless LF follows
            returns, following = text[start:stop] == CR, text[start + 1 : stop + 1]
            lines += np.count_nonzero(returns) - np.count_nonzero(returns[: len(following)] & (following == LF))
        lines += np.count_nonzero(text[start:stop] == LF)
    return int(lines)


def last_line_end(data: bytes, limit: int) -> int:
    end = data.rfind(b"\n", 0, limit) + 1
    # A CR in the last place may be the first half of a CRLF.
    return max(end, data.rfind(b"\r", end, max(limit - 1, 0)) + 1)


def line_end_after(data: bytes, start: int, end: int) -> int:
    line = LINE.match(data, min(start, end), end)
    return line.end() if line else end


def codec_of(first: bytes) -> str | None:
    """The compression of a file that starts with these bytes."""
    return next((name for magic, name in COMPRESSIONS.items() if first.startswith(magic)), None)


def unpacking(raw: Bytes, codec: str) -> Callable[[int], bytes]:
    """What reads so many bytes of the text. It runs on one thread, so gzip gets a library twice as fast as Arrow's."""
    if codec != "gzip":
        return pa.CompressedInputStream(pa.PythonFile(raw, "r"), codec).read
    from zlib_ng import gzip_ng, zlib_ng

    file = gzip_ng.GzipNGFile(fileobj=raw, mode="rb")

    def read(size: int) -> bytes:
        try:
            return file.read(size)
        except (EOFError, zlib_ng.error) as error:  # type: ignore[misc]  # its stub is wrong
            raise OSError(error) from None

    return read


class Lines:
    """`pending` is the text that has been read and not yet dropped, and `line` is the number of its first line."""

    def __init__(self, raw: Bytes, reading: Reading, span: Part | None = None) -> None:
        """Only lines that start within `span` are given, if there is one."""
        start, encoding = raw.source.part.start if raw.source.part else 0, reading.encoding
        self.raw, self.label = raw, raw.source.label + (f" from byte {start:,}" if start else "")
        self.pending, self.line = b"", 1
        self.offset, self._limit = start, span.end if span else sys.maxsize  # in the text, before it is recoded
        self.ended = self.idle = False  # idle: a pipe had no more to give at the last read
        # Only plain text is cut, and a row may start like anything.
        codec = None if start else codec_of(raw.peek())
        self.plain = not codec and (not encoding or "\n".encode(encoding) == b"\n")  # so it can be read from the middle
        self._unpacked = unpacking(raw, codec) if codec else None
        self._encoding, self._decoder = encoding, codecs.getincrementaldecoder(encoding)() if encoding else None
        if span and span.start:
            self._go_to(span.start)
            return
        self.fill(1)
        if not start:
            self.pending = self.pending.removeprefix(codecs.BOM_UTF8)
            hint = re.match(rb"sep=.[\r\n]", self.pending)  # for Excel
            self.skip(bool(hint) if reading.skip_rows is None else reading.skip_rows)

    @property
    def end(self) -> int:
        """Of the last whole line that is pending."""
        return len(self.pending) if self.ended else last_line_end(self.pending, len(self.pending))

    def read(self, size: int = FIRST_READ) -> None:
        kept = b"" if self._unpacked or self._decoder else self.pending
        size = max(min(size, self._limit - self.offset), 0)
        data = self._unpacked(size) if self._unpacked else self.raw.extended(kept, size) if size else kept
        if self.raw.source.tap:
            self.raw.source.tap(self.offset, data[len(kept) :])
        self.offset += len(data) - len(kept)
        fell_short = len(data) - len(kept) < size
        self.ended = (fell_short if self._unpacked else self.raw.ended) or self.offset >= self._limit
        self.idle = not (self.ended or self._unpacked) and (fell_short or self.raw.silent())
        if self.ended:
            self.raw.close()
        try:
            data = self._decoder.decode(data, self.ended).encode() if self._decoder else data
        except UnicodeError:
            raise DataError(f"{self.label} is not {self._encoding} text. Check --encoding.") from None
        self.pending = data if kept else self.pending + data
        end = last_line_end(self.pending, len(self.pending))
        if len(self.pending) - last_line_end(self.pending, max(end - 1, 0)) > HUGE_ROW_BYTES:
            keep_no_freed_memory()
        if len(self.pending) - end > MAX_ROW_BYTES:
            line = self.line + count_lines(self.pending, len(self.pending))
            raise DataError(f"{self.label}, line {line} is longer than the limit of {MAX_ROW_BYTES >> 20} MB")

    def drop(self, end: int) -> None:
        self.line += count_lines(self.pending, end)
        self.pending = self.pending[end:]

    def may_read_on(self, wait: bool = True) -> bool:
        return not self.ended and len(self.pending) < MAX_HEAD_BYTES and (wait or not self.idle)

    def fill(self, lines: int, wait: bool = True) -> None:
        while self.may_read_on(wait) and count_lines(self.pending, self.end) < lines:
            self.read(max(FIRST_READ, min(len(self.pending), MAX_HEAD_BYTES - len(self.pending))))

    def _go_to(self, offset: int) -> None:
        """To the first line that starts at or after it."""
        while self.offset < offset and not self.ended:
            self.read(min(offset - self.offset, 4 * FIRST_READ))
            self.drop(self.end)
        self.skip(1 if self.pending else 0)

    def skip(self, lines: int) -> None:
        while lines > 0 and (self.pending or not self.ended):
            self.fill(1)
            ends = [line.end() for line in islice(LINE.finditer(self.pending, 0, self.end), lines) if line[0]]
            lines -= len(ends)
            self.drop(max(ends, default=0))
