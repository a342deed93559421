"""Objects in S3, or in a store that speaks its protocol. Imported only for an s3:// address."""

import os
from collections.abc import Generator
from functools import cache

import pyarrow as pa
from pyarrow import fs

from sgdcli.system.threads import in_order

FIRST_BLOCK = 1 << 18  # as much as a text reader asks for at first
BLOCK = 4 << 20  # takes longer to arrive than a request takes to start
REQUESTS = 3  # under way at once, since each mostly waits


@cache
def _connect(bucket: str, endpoint: str | None, region: str | None) -> fs.S3FileSystem:
    """The AWS library finds the credentials, so they never pass through this program."""
    region = region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket))
    return fs.S3FileSystem(endpoint_override=endpoint, region=region, connect_timeout=10, request_timeout=60)


def _store(key: str) -> fs.S3FileSystem:
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return _connect(key.partition("/")[0], endpoint or None, region)


def sizes(key: str) -> dict[str, int]:
    """Of the object `bucket/key`, or else of all the objects below it."""
    store = _store(key)
    found = [store.get_file_info(key)]
    if not found[0].is_file:
        found = store.get_file_info(fs.FileSelector(key, allow_not_found=True, recursive=True))
    return {entry.path: entry.size for entry in found if entry.is_file}


def seekable(address: str) -> pa.NativeFile:
    key = address.removeprefix("s3://")
    return _store(key).open_input_file(key)


def blocks(address: str, start: int, end: int) -> Generator[bytes, None, None]:
    """Reads ahead only after the first block, which is often all that is wanted."""
    with seekable(address) as file:
        yield file.read_at(min(FIRST_BLOCK, end - start), start)
        starts = range(start + FIRST_BLOCK, end, BLOCK)
        yield from in_order(lambda at: file.read_at(min(BLOCK, end - at), at), starts, REQUESTS, spare=-1)
