"""How record files and their indexes are named."""

import re
from collections.abc import Collection

from recordkit import storage

_RECORD_NAME = re.compile(r"(?i)(\.(tfrecords?|tfrec|records?|rec)(\.(gz|gzip|zz|zlib))?|-\d+-of-\d+(\.gz)?)$")


def is_record_name(path: str) -> bool:
    return _RECORD_NAME.search(storage.name(path)) is not None


def index_path(path: str, is_recordio: bool) -> str:
    if is_recordio:
        return storage.with_suffix(path, ".idx")
    kept = "" if storage.suffix(path) == ".tfrecord" else storage.name(path).removeprefix(storage.stem(path))
    return storage.with_suffix(path, f"{kept}.tfindex")


def indexes_beside(path: str, names: Collection[str]) -> list[str]:
    """A shard's indexes among the names in its folder, as recordkit, DALI and the `tfrecord` package call them."""
    name, stem = storage.name(path), storage.stem(path)
    is_stem_its_own = name == stem or (storage.suffix(path)[1:].isalpha() and f"{stem}.rec" not in names)
    starts = [name, stem] if is_stem_its_own else [name]
    usual = (start + suffix for start in starts for suffix in (".tfindex", ".idx", ".index"))
    found = dict.fromkeys(index for index in (storage.name(index_path(path, False)), *usual) if index in names)
    return [path.removesuffix(name) + index for index in found]
