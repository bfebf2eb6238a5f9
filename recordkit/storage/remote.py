"""fsspec, with retries, and with its many kinds of failure reduced to ours."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from recordkit.core.errors import MissingFileError, StorageError, UsageError, import_extra
from recordkit.core.sample import StoredFile

T = TypeVar("T")

_EXTRAS = {"s3": ("s3fs", "s3"), "s3a": ("s3fs", "s3"), "gs": ("gcsfs", "gcs"), "gcs": ("gcsfs", "gcs")}
_PAUSES_SECONDS = (0.2, 1.0)  # On top of the retries that s3fs and gcsfs make for the faults they know.


def is_object_store(url: str) -> bool:
    return url.partition("://")[0] in _EXTRAS


def filesystem(url: str) -> Any:
    """The client for `url`. fsspec keeps one for each process, so none is carried across a fork."""
    import fsspec

    scheme = url.partition("://")[0]
    if scheme in _EXTRAS:
        import_extra(*_EXTRAS[scheme])
    try:
        return fsspec.filesystem(scheme, **({"use_listings_cache": False} if scheme in _EXTRAS else {}))
    except (ImportError, TypeError, ValueError) as error:
        raise UsageError(f"{url}: {error}") from error


def call(url: str, operation: Callable[[Any], T]) -> T:
    """Run `operation(filesystem)`, and again if the fault may pass."""
    client = filesystem(url)
    pauses = list(_PAUSES_SECONDS)
    while True:
        try:
            return operation(client)
        except FileNotFoundError as error:
            raise MissingFileError(f"{url}: no such file or bucket") from error
        except Exception as error:  # Each backend has its own exception classes.
            if isinstance(error, PermissionError) or not pauses:
                raise failure(url, error) from error
            time.sleep(pauses.pop(0))


def failure(url: str, error: Exception) -> StorageError:
    return StorageError(f"{url}: {error or type(error).__name__}. Check the network and your credentials.")


def read_range(url: str, start: int, stop: int) -> bytes:
    def read(client: Any) -> bytes:
        data: bytes = client.cat_file(url, start=start, end=stop)
        if len(data) != stop - start:  # Else a dropped connection would pass for a truncated file.
            raise OSError(f"got {len(data):,} of {stop - start:,} bytes at offset {start}")
        return data

    return call(url, read)


def stored_file(url: str, details: dict[str, Any]) -> StoredFile:
    stamp = next((details[key] for key in ("ETag", "etag", "generation", "mtime", "created") if key in details), "")
    return StoredFile(url, int(details["size"] or 0), str(stamp))


def find(url: str) -> list[tuple[str, dict[str, Any]]]:
    """Everything below `url`, as paths relative to it."""
    root = filesystem(url)._strip_protocol(url).rstrip("/") + "/"
    found = call(url, lambda client: client.find(url, detail=True))
    return [(path[len(root) :], details) for path, details in found.items() if path.startswith(root)]
