"""fsspec, with retries, and with its many kinds of failure reduced to ours."""

import datetime
import functools
import os
import time
from collections.abc import Callable
from typing import Any, TypeVar

from recordkit.core.errors import MissingFileError, RecordkitError, StorageError, UsageError, import_extra
from recordkit.core.sample import StoredFile
from recordkit.storage.paths import is_zip_member, split_url

T = TypeVar("T")

_EXTRAS = {"s3": ("s3fs", "s3"), "s3a": ("s3fs", "s3"), "gs": ("gcsfs", "gcs"), "gcs": ("gcsfs", "gcs")}
_PAUSES_SECONDS = (0.2, 1.0)  # On top of the retries that s3fs and gcsfs make for the faults they know.

_processes_with_threads: set[int] = set()


class ForbiddenError(StorageError, PermissionError):
    """A server refuses access."""


def scheme_of(url: str) -> str:
    """The protocol of the URL's path, such as "s3" for `simplecache::s3://bucket/key`."""
    return url.partition("://")[0].rpartition("::")[2]


def is_object_store(url: str) -> bool:
    return scheme_of(url) in _EXTRAS


def is_web(url: str) -> bool:
    return scheme_of(url) in ("http", "https")


def locate(url: str) -> tuple[Any, str]:
    """The client for `url`, and the path by which that client knows it."""
    parts = split_url(url)
    if is_web(url):
        return _client(parts.root, os.getpid()), url[url.index(f"{scheme_of(url)}://") :]
    if is_zip_member(url):
        from recordkit.storage.zips import client_for  # It reads the archive through this module.

        return client_for(url), parts.path
    archive = parts.tail.removeprefix("::")
    stamp = os.stat(archive).st_mtime_ns if os.path.isfile(archive) else 0  # A client remembers an archive's listing.
    client = _client(parts.root + parts.tail, os.getpid(), stamp)
    return client, client._strip_protocol(parts.root.rpartition("::")[2] + parts.path)


@functools.lru_cache(maxsize=32)
def _client(root: str, process: int, stamp: int = 0) -> Any:
    """The process id is part of the key, so that no client is carried across a fork."""
    # gcsfs would otherwise start gRPC, whose threads hang the forked workers of a DataLoader.
    os.environ.setdefault("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
    import fsspec

    schemes = [layer.partition("://")[0] for layer in root.split("::")]
    for scheme in schemes:
        if scheme in _EXTRAS:
            import_extra(*_EXTRAS[scheme])
    options = {scheme: {"use_listings_cache": False} for scheme in schemes if scheme in _EXTRAS}
    try:
        _processes_with_threads.update(process for scheme in schemes if fsspec.get_filesystem_class(scheme).async_impl)
        return fsspec.core.url_to_fs(root, **options)[0]
    except (ImportError, TypeError, ValueError) as error:
        raise UsageError(f"{root}: {error}") from error
    except Exception as error:  # An archive is opened here, and may be absent or damaged.
        raise failure(root, error) from error


def has_threads() -> bool:
    """Whether this process has made a client that works in a thread of its own, as those for networks do."""
    return os.getpid() in _processes_with_threads


def call(url: str, operation: Callable[[Any, str], T]) -> T:
    """Run `operation(client, path)`, and again if the fault may pass."""
    client, path = locate(url)
    pauses = list(_PAUSES_SECONDS)
    while True:
        try:
            return operation(client, path)
        except RecordkitError:
            raise
        except Exception as error:  # Each backend has its own exception classes.
            ours = failure(url, error)
            if isinstance(ours, MissingFileError | ForbiddenError) or not pauses:
                raise ours from error
            time.sleep(pauses.pop(0))


def failure(url: str, error: BaseException) -> StorageError:
    if is_web(url) and isinstance(error, FileNotFoundError) and error.__cause__:
        error = error.__cause__  # fsspec calls every failed request a missing file.
    status = getattr(error, "status", None)
    if isinstance(error, FileNotFoundError | KeyError) or status in (404, 410):  # An archive raises KeyError.
        return MissingFileError(f"{url}: no such file{'' if is_zip_member(url) else ' or bucket'}")
    kind = ForbiddenError if isinstance(error, PermissionError) or status in (401, 403) else StorageError
    cause = f"the server answered {status} {getattr(error, 'message', '')}" if status else str(error) or repr(error)
    hint = """ For a public bucket, set FSSPEC_S3='{"anon": true}'.""" if "locate credentials" in cause else ""
    return kind(f"{url}: {cause.strip()}. Check the network and your credentials.{hint}")


def read_range(url: str, start: int, stop: int) -> bytes:
    def read(client: Any, path: str) -> bytes:
        data: bytes = client.cat_file(path, start=start, end=stop)
        if len(data) != stop - start:  # Else a dropped connection would pass for a truncated file.
            raise OSError(f"got {len(data):,} of {stop - start:,} bytes at offset {start}; the file may have changed")
        return data

    return call(url, read)


def details_of(url: str) -> dict[str, Any]:
    return call(url, lambda client, path: dict(client.info(path)))


def stored_file(url: str, details: dict[str, Any]) -> StoredFile:
    keys = ("ETag", "etag", "generation", "mtime", "Last-Modified", "CRC", "created")
    stamp = next((details[key] for key in keys if key in details), "")
    if isinstance(stamp, datetime.datetime):  # A client may give one file's time as a date here and as a number there.
        stamp = stamp.timestamp()
    return StoredFile(url, int(details["size"] or 0), str(stamp))


def find(url: str) -> list[tuple[str, dict[str, Any]]]:
    """Everything below `url`, as paths relative to it."""
    root = locate(url)[1].rstrip("/")
    prefix = f"{root}/" if root else ""
    found = call(url, lambda client, path: client.find(path, detail=True))
    return [(path[len(prefix) :], details) for path, details in found.items() if path.startswith(prefix)]
