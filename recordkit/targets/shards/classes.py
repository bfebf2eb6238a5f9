"""The list of classes beside the shards: a label map where ids count from 1, and else labels.txt."""

from __future__ import annotations

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.layout import class_list, labelmap
from recordkit.layout.labelmap import LabelMap
from recordkit.schemas.schema import KeypointNames, Schema
from recordkit.sources.chosen import Chosen
from recordkit.targets.numbering import refuse_id_zero


class ClassFile:
    def __init__(self, folder: str, schema: Schema) -> None:
        self._is_label_map = schema.first_label == 1
        self.name = labelmap.FILE_NAME if self._is_label_map else class_list.FILE_NAME
        self.path = storage.join(folder, self.name)
        self.present: LabelMap | None = None
        if schema.has_images and storage.is_file(self.path):
            is_map = self._is_label_map
            self.present = (
                refuse_id_zero(labelmap.read(self.path), self.path) if is_map else class_list.read_beside(folder)
            )

    def content(self, labels: LabelMap) -> bytes:
        return labels.to_pbtxt() if self._is_label_map else class_list.to_text(labels)


def keypoint_names(inputs: Chosen, is_asked: bool) -> KeypointNames:
    """Padded to one length, since trainers reshape the flat lists by a single count."""
    if not is_asked or not inputs.datasets:
        return {}
    named = {category.name: category.keypoints for category in inputs.categories if category.keypoints}
    samples = (sample for dataset in inputs.datasets for samples in dataset.splits.values() for sample in samples)
    counts = (len(thing.keypoints or ()) // 3 for sample in samples for thing in sample.objects or ())
    count = max(map(len, named.values()), default=0) or max(counts, default=0)
    if not count:
        raise UsageError(f"--keypoints: {inputs.datasets[0].path} has no keypoints")
    usual = next((names for names in named.values() if len(names) == count), tuple(map(str, range(count))))
    return {"": usual} | {name: names + ("",) * (count - len(names)) for name, names in named.items()}
