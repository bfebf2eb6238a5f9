"""Holding each file against what was written down about it."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from recordkit import storage
from recordkit.core.findings import Located
from recordkit.core.sample import Defect, Location
from recordkit.core.text import plural, some_of, whole_number
from recordkit.layout.packs import property_path
from recordkit.layout.tfds import INFO_FILE
from recordkit.rules.files.scans import PackScan, ShardScan, is_listed
from recordkit.rules.rule import Observations, Rule, Subject
from recordkit.schemas.packs import DETECTION_PACK

_LINES_THAT_TELL = 20


class ManifestMismatch(Rule):
    name = "manifest-mismatch"
    finds = (
        "A shard whose size, count or digest differs from `recordkit.json`, a shard with another count than TFDS's "
        "`dataset_info.json` gives, a run that did not finish, or a `property` file with too few or too many classes. "
        "Also a pack without the boxes that its .lst has. A `property` that cannot be read is a warning, and so is a "
        ".lst with other images or labels than its pack. A TFDS description that cannot be read is an error."
    )
    symptom = "Records are lost or exchanged silently. A cut between two records shows in no other way."
    fix = (
        "Copy the shard again, or run the job that wrote it again. Correct `property` to the class count in the "
        "message."
    )
    subject = Subject(
        lambda batch: is_listed(batch.origin) or batch.origin.stated_classes is not None or batch.origin.image_list
    )
    is_repairable = False  # A repair writes a true manifest, but that would only hide the records that were lost.
    on_error = on_warning = "changed"
    evidence = (ShardScan, PackScan)

    def finish(self, seen: Observations) -> Iterator[Located]:
        for scanned in seen.each(ShardScan):
            if not scanned.is_damaged and (difference := _difference(scanned)):  # Damage has had its finding.
                yield Location(scanned.origin.path), self.defect(difference)
        for scan in seen.each(PackScan):
            yield from _list_defects(scan)
            if (path := property_path(scan.file)) is None:
                continue
            if scan.origin.stated_classes is None:
                message = "it does not read as CLASSES,HEIGHT,WIDTH, so the pack is not held against it"
                yield Location(path), self.defect(message, severity="warning")
            labels, stated = np.frombuffer(scan.labels, np.float32), scan.origin.stated_classes
            needed = int(labels[(labels == labels.round()) & (labels < 1 << 53)].max(initial=-1)) + 1
            if stated is not None and needed > 0 and stated != needed:
                message = f"property says {plural(stated, 'class')}, but the labels call for {needed:,}"
                yield Location(path), self.defect(message)

    def not_checked(self, seen: Observations) -> Iterator[str]:
        for scan in seen.each(PackScan):
            if scan.origin.image_list and scan.has_other_list:
                yield f"{scan.origin.image_list}, whose indexes and labels are not those of the pack beside it."


def _difference(scanned: ShardScan) -> str | None:
    listed, file = scanned.origin.listed, scanned.origin.file
    stated = scanned.origin.contents.stated_records
    if stated is not None and stated != scanned.records:
        return f"it has {plural(scanned.records, 'record')}; {INFO_FILE} says {stated:,}"
    if listed is None or file is None:
        return None
    if (listed.records, listed.size) != (scanned.records, file.stored.size):
        return (
            f"it has {scanned.records:,} records in {file.stored.size:,} bytes; "
            f"the manifest says {listed.records:,} in {listed.size:,}"
        )
    if listed.digest != scanned.digest.hexdigest():
        return "its records are not those that the manifest has the digest of"
    return None


def _list_defects(scan: PackScan) -> Iterator[Located]:
    """im2rec gives each record the index of its line as its key, and passes over images that it cannot read."""
    if not (path := scan.origin.image_list) or scan.damage:
        return
    listed = _listed_labels(path)
    stored = dict(zip(scan.keys, scan.labels, strict=True))
    shared = [key for key in stored if key in listed]
    wrong = [key for key in shared if not math.isnan(stored[key]) and stored[key] != np.float32(listed[key][0])]
    scan.has_other_list = bool(scan.header) or 2 * (len(shared) - len(wrong)) <= len(stored)
    if scan.has_other_list:
        return
    if scan.origin.task != "detection" and DETECTION_PACK.fits([listed[key] for key in shared[:_LINES_THAT_TELL]]):
        message = (
            f"the boxes of {storage.name(path)} were not packed, and each label is only the first number of its line. "
            "Pack the list again, with im2rec's --pack-label or with `recordkit pack`"
        )
        yield Location(scan.file.path), Defect(ManifestMismatch.name, message)
    for keys, problem in (
        (wrong, "have another label in the pack"),
        ([key for key in listed if key not in stored], "are not in the pack"),
        ([key for key in stored if key not in listed], "are in the pack, and not in this list"),
    ):
        if keys:
            message = f"{plural(len(keys), 'image')} {problem}: the keys {some_of(keys, len(keys))}"
            yield Location(path), Defect(ManifestMismatch.name, message, severity="warning")


def _listed_labels(path: str) -> dict[int, list[float]]:
    """The labels of each line that im2rec would read, by its index."""
    listed = {}
    for line in storage.read_bytes(path).replace(b"\0", b"").decode(errors="replace").splitlines():
        index, *labels = line.lstrip("\ufeff\ufffd").split("\t")[:-1] or [""]
        try:
            if labels and (key := whole_number(index.strip())) is not None:
                listed[key] = list(map(float, labels))
        except ValueError:
            continue
    return listed
