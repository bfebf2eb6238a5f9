"""How record files and their indexes are named."""

import re

from recordkit import storage

_RECORD_NAME = re.compile(r"(?i)(\.(tfrecords?|tfrec|records?|rec)(\.(gz|gzip|zz|zlib))?|-\d+-of-\d+(\.gz)?)$")


def is_record_name(path: str) -> bool:
    return _RECORD_NAME.search(storage.name(path)) is not None


def index_path(path: str, is_recordio: bool) -> str:
    if is_recordio:
        return storage.with_suffix(path, ".idx")
    kept = "" if storage.suffix(path) == ".tfrecord" else storage.name(path).removeprefix(storage.stem(path))
    return storage.with_suffix(path, f"{kept}.tfindex")
