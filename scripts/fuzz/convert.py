"""The fuzz targets for `--exclude FILE` and `labels.txt`."""

import contextlib
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path

from recordkit.core.errors import RecordkitError
from recordkit.core.sample import Sample
from recordkit.engine.choosing.exclusions import read_exclusions
from recordkit.layout import class_list

_scratch = functools.cache(tempfile.TemporaryDirectory)


def exclusions(data: bytes) -> None:
    path = Path(_scratch().name, "exclude")
    path.write_bytes(data)
    with contextlib.suppress(RecordkitError):
        read = read_exclusions(str(path), ["a.tfrecord"])
        read.require_matches(read.naming("a.tfrecord", 0, 3, Sample("cats/a.jpg", "7")))


def labels_txt(data: bytes) -> None:
    """A list that is read can be written, and then gives the same ids."""
    path = Path(_scratch().name, class_list.FILE_NAME)
    path.write_bytes(data)
    try:
        labels = class_list.read_beside(str(path.parent))
    except RecordkitError:
        return
    if labels:
        path.write_bytes(class_list.to_text(labels))
        again = class_list.read_beside(str(path.parent))
        if again is None or again.names.keys() != labels.names.keys():
            raise AssertionError(again)


def targets() -> dict[str, tuple[Callable[[bytes], None], list[bytes]]]:
    report = b'{"findings": [{"severity": "error", "file": "a.tfrecord", "offset": 0, "image": "a.jpg"}]}'
    return {
        "exclusions": (exclusions, [b"cats/a.jpg\r\n7\n", report]),
        "labels_txt": (labels_txt, [b"0:cat\n1:a:b\n"]),
    }
