"""The text of a file or of stdin, as far as it is needed to recognise it."""

import os
import select
import time
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from sgdcli.jobs.fingerprint import HEAD_BYTES, OPENING_BYTES, TEXT_PROBES, Mark, bytes_of, marks_at
from sgdcli.read.origins.lines import codec_of, last_line_end, unpacking
from sgdcli.read.origins.paths import Input, Part, read_errors
from sgdcli.read.origins.stream import Bytes

BINARY = (b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")  # Parquet and Arrow, which cannot grow at their end
FINISHED_AFTER = 24 * 3600  # seconds. A log's buffer may hold half a line for hours, and a late row does no harm
PATIENCE = 0.5  # seconds that stdin gets to show what it starts with


class Text:
    """The text of a file that can be read twice, unlike a pipe."""

    def __init__(self, file: Input) -> None:
        self.file = file
        self._first = first = bytes_of(file, Part(0, min(file.bytes, OPENING_BYTES)))
        self.codec, self.binary = codec_of(first), first.startswith(BINARY)

    def opening(self) -> bytes:
        return next(self._unpacked(OPENING_BYTES), (0, b""))[1] if self.codec else self._first

    def mark(self) -> Mark:
        return next(marks_at(self.file, self.pieces(), ()))

    def pieces(self) -> Iterator[tuple[int, bytes]]:
        """What a fingerprint needs of a plain file; or all of a compressed one."""
        end = self.file.bytes
        if self.codec:
            yield from self._unpacked(HEAD_BYTES)
            return
        for start, stop in [Part(0, HEAD_BYTES), *TEXT_PROBES]:
            if start < end:
                yield start, bytes_of(self.file, Part(start, min(stop, end)))
        yield end, b""

    def _unpacked(self, size: int) -> Iterator[tuple[int, bytes]]:
        with read_errors(self.file.label), Bytes.of(self.file) as raw:
            read, offset = unpacking(raw, str(self.codec)), 0
            while data := read(size):
                yield offset, data
                offset += len(data)

    def written(self) -> int:
        """The file's size, less a last line that has no end and may still be being written."""
        file = self.file
        wide = b"\0" in self._first  # in UTF-16, a line does not end at the byte of a line feed
        with read_errors(file.label):
            if self.codec or wide or file.remote or time.time() - Path(file.path).stat().st_mtime > FINISHED_AFTER:
                return file.bytes
        if bytes_of(file, Part(max(file.bytes - 1, 0), file.bytes)) in b"\r\n":
            return file.bytes
        start = max(file.bytes - HEAD_BYTES, 0)
        end = last_line_end(bytes_of(file, Part(start, file.bytes)), file.bytes - start)
        return start + end if end else file.bytes


def take_from_stdin(size: int, wait: bool) -> bytes:
    """Up to `size` bytes. Unless `wait`, only those that come soon after the first."""
    data, deadline = bytearray(), 0.0
    with read_errors("stdin"):
        while len(data) < size:
            patience = max(deadline - time.monotonic(), 0) if deadline and not wait else None
            if not (select.select([0], [], [], patience)[0] and (more := os.read(0, size - len(data)))):
                break
            data += more
            deadline = deadline or time.monotonic() + PATIENCE
    return bytes(data)


def text_in(first: bytes) -> bytes:
    """The head of the text of a stream that starts with these bytes."""
    if not (codec := codec_of(first)):
        return first
    stream, text = pa.CompressedInputStream(pa.BufferReader(first), codec), bytearray()
    try:
        while len(text) < HEAD_BYTES and (more := stream.read(OPENING_BYTES)):
            text += more
    except OSError:  # they end in the middle of it
        pass
    return bytes(text)
