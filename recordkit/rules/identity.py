"""The fingerprint of a finding, which stays the same when records are shuffled, resharded or moved."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator

import msgspec

from recordkit import storage
from recordkit.core.findings import Finding, Located
from recordkit.core.sample import Defect, Location
from recordkit.rules import catalog
from recordkit.rules.dataset.fingerprints import hash_of
from recordkit.schemas.batch import Record

_POSITIONS_AND_COUNTS = (
    r"\b(?:record|offset|line|annotation|of)s?[ \[][\d,]+|[\d,.]+(?:%| (?:of|(?:record|image|box|time|other)e?s?)\b)"
)
_FILES_OF_ONE_IMAGE = (".txt", ".xml")


def identified(record: Record, defects: Iterable[Defect]) -> Iterator[Located]:
    """A record is known by its name and its picture, and an object by its box and class and not by its position."""
    sample, own = record.sample, None
    for defect in defects:
        if own is None:
            name = _last_part(sample.name)
            content = sample.image or (b"" if name else _whole(record))
            own = ascii((name, hash_of(content), sample.label_name or sample.label))
        box, objects = defect.box, sample.objects or ()
        thing = objects[box] if box is not None and box < len(objects) else None
        identity = own + ascii(thing and (thing.box, thing.name or thing.label))
        yield record.place, msgspec.structs.replace(defect, identity=identity)


def needs_its_record(place: Location, defect: Defect) -> bool:
    return defect.identity is None and place.offset is not None and not _is_about_a_file(defect)


def _is_about_a_file(defect: Defect) -> bool:
    return catalog.rule_named(defect.rule).family == "files"


def fingerprinted(place: Location, defect: Defect) -> Finding:
    """The fingerprint of a finding that sums up many records ends in their number, as in `1f0c...*700`."""
    identity = _gist(place, defect) if defect.identity is None else defect.identity
    text = ascii((defect.rule, catalog.severity_of(defect), identity))
    fingerprint = hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
    return catalog.finding(place, defect, f"{fingerprint}*{defect.records}" if defect.records else fingerprint)


def _whole(record: Record) -> bytes:
    """Writers put the features of an Example in any order."""
    return msgspec.msgpack.encode(sorted(record.features.items())) if record.features else record.payload or b""


def _last_part(name: str | None) -> str:
    return (name or "").replace("\\", "/").rpartition("/")[2]


def _gist(place: Location, defect: Defect) -> str:
    """A finding without a record is known by the words of its message, less paths, positions and counts."""
    files = [place.file, *([defect.other.file] if defect.other else [])]
    paths = "|".join(re.escape(path) for file in files for path in (file, storage.parent(file)) if path)
    message = re.sub(rf"(?<![^\s'(])(?:{paths})(?:/\S*|(?![^\s:;,')]))", "", defect.message)
    words = sorted(re.findall(r"\w+", re.sub(_POSITIONS_AND_COUNTS, "", message)))
    if _is_about_a_file(defect):  # Damage belongs to its file, and does not move.
        return ascii((storage.name(place.file), place.offset, words))
    file = storage.name(place.file) if storage.suffix(place.file) in _FILES_OF_ONE_IMAGE else None
    return ascii((file, _last_part(place.image) if place.offset is None else None, words))
