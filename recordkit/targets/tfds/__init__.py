"""Shards with the files that make them a dataset of TensorFlow Datasets.

The other modules of this package are imported where they are needed, so that other conversions do not wait for them.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from recordkit.classes.numbering import Numbering
from recordkit.core.errors import UsageError
from recordkit.layout import manifest
from recordkit.options.option import Option, Settings
from recordkit.options.shared import READ_AS, RESUME
from recordkit.schemas.schema import Schema
from recordkit.schemas.tfds import TFDS, TFDS_CLASSIFICATION, TFDS_SEGMENTATION
from recordkit.sources.inputs import Inputs
from recordkit.targets.options import COMPRESSION, LABEL_MAP, SCHEMA, SHARDS
from recordkit.targets.shards import Shards
from recordkit.targets.split_names import NAME
from recordkit.targets.target import Piece, Publication

if TYPE_CHECKING:
    from recordkit.targets.tfds.splits import OutputSplits


class TfdsFolder(Shards):
    """Records of TFDS keep their features. Any other images get the usual ones for their task."""

    name = "tfds"
    options: ClassVar[Sequence[Option[Any]]] = (NAME, SHARDS, LABEL_MAP, RESUME)

    @classmethod
    def copies_records(cls, inputs: Inputs, settings: Settings) -> bool:
        return Shards.copies_records(inputs, settings) and _why_not_alike(inputs) is None

    def numbering(self) -> Numbering:
        """TFDS has no gaps in its ids. Those of a mask or of copied records stay, and the gaps are given names."""
        keeps_ids = self.is_copied or self.schema.task == "segmentation"
        return dataclasses.replace(super().numbering(), allows_gaps=keeps_ids)

    def plan(self) -> Sequence[Piece]:
        from recordkit.targets.tfds.features import describe_output

        staying = self._splits.earlier if self._splits.staying(self.neighbours) else None
        self._side_files = describe_output(self.job, self.schema, self.is_copied, staying)
        return super().plan()

    def finish(self) -> Publication:
        publication, earlier = super().finish(), self._splits.earlier
        staying = self._splits.staying(self.neighbours)
        splits = staying + self._splits.new(self.listed)
        files = self._side_files.contents(splits, self.job.seed is not None)
        publication.files |= files
        publication.files[manifest.FILE_NAME] = publication.files.pop(manifest.FILE_NAME)  # It appears last.
        if earlier and not staying:
            publication.replaced = [*publication.replaced, *(name for name in earlier.others if name not in files)]
        self.job.report.details["tfds"] = {"name": self._side_files.info["name"], "splits": [s["name"] for s in splits]}
        return publication

    def summary(self) -> Iterator[tuple[str, str]]:
        yield from super().summary()
        splits = ", ".join(self.job.report.details["tfds"]["splits"])
        yield "TFDS", f"tfds.builder_from_directory({self.job.folder!r}) has the splits {splits}"

    @functools.cached_property
    def _splits(self) -> OutputSplits:
        from recordkit.targets.tfds.splits import OutputSplits

        return OutputSplits(self.job)

    def _replaced_series(self) -> set[str]:
        return super()._replaced_series() | self._splits.replaced_series()

    def _schema(self) -> Schema:
        if self.is_copied:
            return super()._schema()
        for schema in (TFDS, TFDS_CLASSIFICATION, TFDS_SEGMENTATION):
            if schema.task == self.inputs.task:
                return schema
        raise UsageError(
            "--to tfds needs images with classes, boxes or masks, or else TFDS folders with the same features, "
            f"but {_why_not_alike(self.inputs)}. In Python, recordkit.tfds.DatasetWriter takes any values."
        )


def target_for_shards(settings: Settings, folder: str, inputs: Inputs) -> type[Shards]:
    """A TFDS folder stays one unless other features are asked for, or else a note says why not."""
    listed = [schema for schema in inputs.schemas.values() if schema.contents.stated_split]
    if not listed or settings[SCHEMA] not in (None, listed[0].name) or settings[READ_AS] not in (None, listed[0].task):
        return Shards
    from recordkit.targets.tfds.splits import why_not_into

    obstacle = (
        "it reads no compressed shards" if settings[COMPRESSION] else _why_not_alike(inputs) or why_not_into(folder)
    )
    if obstacle is None:
        return TfdsFolder
    inputs.notes.append(f"TensorFlow Datasets cannot load the output, since {obstacle}.")
    return Shards


def _why_not_alike(inputs: Inputs) -> str | None:
    from recordkit.targets.tfds.features import why_not_alike

    return why_not_alike(inputs)
