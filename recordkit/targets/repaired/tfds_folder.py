"""The side files for the repaired shards of a TFDS folder."""

from __future__ import annotations

from collections.abc import Mapping

from recordkit import storage
from recordkit.core.text import quoted
from recordkit.layout.manifest import Shard
from recordkit.layout.tfds import INFO_FILE, listed_shards
from recordkit.layout.tfds_files import SideFiles, split_entry, with_classes
from recordkit.schemas.batch import Origin
from recordkit.targets.repaired.plan import RequestedEdits, moves_along


def side_files_for(
    origin: Origin, shards: Mapping[str, Shard], edits: RequestedEdits, notes: list[str]
) -> dict[str, bytes]:
    """`origin` is one of the folder's shards, and `shards` are those in the output."""
    original, splits = SideFiles.read(storage.parent(origin.path)), []
    for split in original.info["splits"]:
        of_split = [shards.get(name) for name in listed_shards({**original.info, "splits": [split]})]
        if any(of_split):
            splits.append(split_entry(split["name"], of_split, split.get("filepathTemplate")))
        else:
            notes.append(
                f"The new {INFO_FILE} lacks the split {quoted(split['name'])}, of which no record was written."
            )
    label = original.description.features.get((origin.schema and origin.schema.class_key) or "")
    if label and label.classes and (shift := edits.label_shift) and moves_along([0], origin, edits):
        names = dict(enumerate(label.class_names, shift))
        original = original.restated([with_classes(label, names, label.classes + shift)])
    return original.contents(splits)
