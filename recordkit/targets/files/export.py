"""How `export` differs from `convert`: it copies records as they are, and a lone split gets no folder of its own."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from recordkit import storage
from recordkit.classes.numbering import Numbering
from recordkit.core.errors import UsageError
from recordkit.core.text import some_of
from recordkit.layout import inventory
from recordkit.rules.policy import FixOptions, Policy
from recordkit.schemas.batch import Origin
from recordkit.sources.inputs import Inputs
from recordkit.targets.files.base import LooseFiles
from recordkit.targets.files.coco import FILE_NAME, CocoDataset
from recordkit.targets.files.folders import Folders
from recordkit.targets.payloads import ATTRIBUTES
from recordkit.targets.target import Files


class Export(LooseFiles):
    allows_any_loss = True
    salvages = True
    unwritten_roles = ATTRIBUTES
    earlier = None

    def split_of(self, origin: Origin) -> str:
        return origin.split or "other"

    def below(self, split: str) -> str:
        return f"{split}/" if len(self.images) > 1 else ""

    def replaced(self) -> Sequence[str]:
        return ()

    def outdates(self, files: Files) -> inventory.NameTest:
        return inventory.in_folders_of(files)

    def checks(self, origin: Origin) -> tuple[Policy, FixOptions]:
        return Policy(decode=False, masks="ignored").for_origin(origin), FixOptions(change_images=False, as_found=True)

    def add_notes(self, files: Files) -> None:
        folder, tops = self.job.folder, {name.partition("/")[0] for name in files}
        if others := [name for name in storage.list_folder(folder) if name not in tops]:
            self.job.note(f"{folder} also holds, from before: {some_of(others)}.")


class CocoExport(Export, CocoDataset):
    def numbering(self) -> Numbering:
        return Numbering(1, needs_names=True)

    def where(self, split: str) -> str:
        return self.below(split) + FILE_NAME

    def summary(self) -> Iterable[tuple[str, str]]:
        return [("COCO", self.job.folder)]


class FolderExport(Export, Folders):
    def summary(self) -> Iterable[tuple[str, str]]:
        return [("images, masks" if self.task == "segmentation" else "class folders", self.job.folder)]


def export_target(inputs: Inputs) -> type[Export]:
    has_boxes = {schema.is_detection for schema in inputs.schemas.values() if schema.has_images}
    if len(has_boxes) > 1:
        raise UsageError("only some of these files hold detection data; export the two kinds apart")
    return CocoExport if True in has_boxes else FolderExport
