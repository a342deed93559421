"""Objects in S3, or in a store that speaks its protocol. Imported only for an s3:// address."""

import configparser
import os
from collections.abc import Generator
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path

from pyarrow import fs

from sgdcli.errors import DataError
from sgdcli.system.threads import in_order

FIRST_BLOCK = 1 << 18  # as much as a text reader asks for at first
BLOCK = 4 << 20  # takes longer to arrive than a request takes to start
REQUESTS = 3  # under way at once, since each mostly waits


def settings() -> tuple[str | None, str | None]:
    """The endpoint and the region: from the environment or else the profile, as for the `aws` command."""
    config = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error, UnicodeError, RuntimeError):  # the AWS library overlooks such a file too
        config.read(Path(os.environ.get("AWS_CONFIG_FILE") or "~/.aws/config").expanduser(), "utf-8")
    name = os.environ.get("AWS_PROFILE") or os.environ.get("AWS_DEFAULT_PROFILE") or "default"
    section = name if name == "default" and config.has_section(name) else f"profile {name}"
    profile = dict(config[section]) if config.has_section(section) else {}
    for_s3 = config.get(f"services {profile.get('services')}", "s3", fallback="") or profile.get("s3", "")
    nested = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in for_s3.splitlines())}
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return endpoint or nested.get("endpoint_url") or profile.get("endpoint_url"), region or profile.get("region")


@cache
def _connect(bucket: str, endpoint: str | None, region: str | None) -> fs.S3FileSystem:
    """The AWS library finds the credentials, so they never pass through this program."""
    region = region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket))
    return fs.S3FileSystem(endpoint_override=endpoint, region=region, connect_timeout=10, request_timeout=60)


def _store(key: str) -> fs.S3FileSystem:
    return _connect(key.partition("/")[0], *settings())


def object_at(key: str) -> fs.FileInfo | None:
    """`key` is `bucket/key`."""
    found = _store(key).get_file_info(key)
    return found if found.is_file else None


def objects_below(key: str) -> list[fs.FileInfo]:
    found = _store(key).get_file_info(fs.FileSelector(key, allow_not_found=True, recursive=True))
    return [entry for entry in found if entry.is_file]


def modified(entry: fs.FileInfo) -> int:
    """In whole seconds, for only a listing tells fractions."""
    return (entry.mtime_ns or 0) // 10**9


class Object:
    """Each request fetches whatever is stored at that moment, so the parts of two versions could be mixed."""

    def __init__(self, address: str, size: int | None, when: int | None) -> None:
        """`size` and `when` are as they were listed."""
        self.address, self._key = address, address.removeprefix("s3://")
        self.file = _store(self._key).open_input_file(self._key)
        self._version = self.file.metadata().get("ETag")
        stamp = self.file.metadata().get("Last-Modified", b"").decode()
        if self.file.size() != size or (when and stamp and int(datetime.fromisoformat(stamp).timestamp()) != when):
            raise self._changed()

    def check_unchanged(self) -> None:
        with _store(self._key).open_input_file(self._key) as now:
            if now.metadata().get("ETag") != self._version:
                raise self._changed()

    def _changed(self) -> DataError:
        return DataError(f"{self.address} changed while it was being read. Run again once it is written.")

    def blocks(self, start: int, end: int) -> Generator[bytes, None, None]:
        """Reads ahead only after the first block, which is often all that is wanted."""
        yield self._block(start, min(FIRST_BLOCK, end - start))
        starts = range(start + FIRST_BLOCK, end, BLOCK)
        yield from in_order(lambda at: self._block(at, min(BLOCK, end - at)), starts, REQUESTS, spare=-1)

    def _block(self, start: int, size: int) -> bytes:
        """Checked before it is used, so that no prediction is made from the wrong rows."""
        try:
            return self.file.read_at(size, start)
        finally:
            self.check_unchanged()
