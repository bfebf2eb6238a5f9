"""The classes of each input in its own numbering."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from recordkit import storage
from recordkit.containers.files import RecordFile
from recordkit.core.sample import ClassKey
from recordkit.engine.choosing.census import Census, ExampleContents
from recordkit.images.class_masks import IGNORED, MaskContents
from recordkit.images.index_table import IndexTable, colour_as_text
from recordkit.images.probe import ImageError
from recordkit.layout import naming
from recordkit.layout.labelmap import LabelMap
from recordkit.layout.splits import split_in
from recordkit.rules.dataset.membership import dataset_of
from recordkit.rules.labels.counts import counts_from_zero
from recordkit.schemas.schema import Task
from recordkit.sources.dataset import Category, Dataset
from recordkit.sources.inputs import Inputs


@dataclass(eq=False)
class ClassSpace:
    """Inputs in which a class id has one meaning: a dataset, a pack, or the shards that share a list of classes."""

    path: str
    task: Task | None
    first_label: int
    """For masks it is 1, since the background is no class to choose or to merge."""
    categories: list[Category]
    stated: LabelMap = field(default_factory=LabelMap)
    """The list of classes beside record files."""
    is_dataset: bool = False
    may_stand_apart: bool = False
    """Whether its ids, if they have no names, mean nothing in other inputs."""
    splits: frozenset[str | None] = frozenset()
    dataset: str = ""
    """What the splits of one dataset share, as `dataset_of` gives it. It is empty for a source."""
    colours: Mapping[int, int] | None = None
    masks: IndexTable | None = None
    _by_id: dict[int | None, Category] = field(default_factory=dict)
    _by_name: dict[str, Category] = field(default_factory=dict)

    @property
    def has_names(self) -> bool:
        return any(category.name for category in self.categories)

    def is_split_beside(self, other: ClassSpace) -> bool:
        """Whether the two are parts of one dataset, as far as the names of their files tell."""
        if not self.may_stand_apart and self.dataset and self.dataset == other.dataset:
            return True
        are_splits = None not in self.splits | other.splits and not self.splits & other.splits
        is_in_one_folder = storage.parent(other.path) == storage.parent(self.path) and self.may_stand_apart
        return are_splits and (is_in_one_folder or (bool(self.dataset) and self.dataset == other.dataset))

    def learn(self, censuses: Iterable[Census]) -> None:
        """Add the classes that only the examples tell. Of two names for one id, the commoner one is right."""
        counts: Counter[ClassKey] = Counter()
        masks: set[MaskContents] = set()
        for census in censuses:
            counts.update(census.classes)
            masks.update(contents for contents in census.contents if isinstance(contents, MaskContents))
        if self.task == "segmentation":
            self.masks = IndexTable.of(masks, self.colours)
            if not self.categories:
                # A colour's number depends on the other colours. As a name, it means the same in another dataset.
                numbered = sorted((label, colour) for colour, label in self.masks.by_colour.items())
                self.categories += [Category(label, colour_as_text(colour)) for label, colour in numbered if label]
            counts.update({key for contents in masks for key in self.keys_in(contents)})
        for category in self.categories:
            self._enter(category)
        self._by_name |= {name: self._by_id[label] for label, name in self.stated.display_names.items()}
        if self.categories and self.task != "classification":
            return
        if self.task == "detection" and not self.is_dataset and counts_from_zero(counts, None, None):
            self.first_label = 0
        for label, name in sorted(counts, key=lambda key: (None in key, -counts[key])):
            is_new = name not in self._by_name if label is None else label not in self._by_id
            repeats_a_name = name in self._by_name and self.task == "detection"
            if is_new and not repeats_a_name and (label is None or label >= self.first_label):
                self.categories.append(Category(label, name or ""))
                self._enter(self.categories[-1])
        if not self.is_dataset:
            self.categories.sort(key=lambda category: (category.id is None, category.id or 0, category.name))

    def keys_in(self, contents: ExampleContents) -> Iterable[ClassKey]:
        if not isinstance(contents, MaskContents):
            return contents or ()
        try:
            ids = self.masks.indexes_in(contents) if self.masks else ()
        except ImageError:
            return ()  # The mask is refused when it is read.
        return [(label, None) for label in ids if label not in (0, IGNORED)]

    def category_of(self, key: ClassKey) -> Category | None:
        """None for a class that the list lacks, or whose id and name contradict it."""
        label, name = key
        by_id, by_name = self._by_id.get(label) if label is not None else None, self._by_name.get((name or "").strip())
        if label is None or (self.is_dataset and self.task == "detection" and by_name):
            return by_name
        return by_id if by_id and (not name or name.strip() == by_id.name or by_name is by_id) else None

    def _enter(self, category: Category) -> None:
        self._by_id.setdefault(category.id, category)
        if category.name:
            self._by_name.setdefault(category.name, category)


def space_of_dataset(dataset: Dataset) -> ClassSpace:
    is_masks = dataset.task == "segmentation"
    return ClassSpace(
        dataset.path,
        dataset.task,
        1 if is_masks else 1 - dataset.shift,
        list(dataset.categories),
        is_dataset=True,
        may_stand_apart=dataset.task == "classification",
        splits=frozenset(map(split_in, dataset.splits)),
        colours=dataset.colours,
    )


def spaces_of_files(inputs: Inputs, files: Iterable[RecordFile]) -> dict[str, ClassSpace]:
    """The class space of each record file, by the file's path."""
    known: dict[object, ClassSpace] = {}
    spaces = {}
    for file in files:
        origin, names = inputs.origin(file), inputs.class_names(file)
        if file.is_recordio:
            key: object = file.path
        elif names or origin.task == "segmentation":
            key = storage.parent(file.path), origin.task, origin.first_label
        else:
            key = naming.series_of(file.path), origin.task, origin.first_label
        if key not in known:
            first_label = 1 if origin.task == "segmentation" else 0 if 0 in names else origin.first_label
            known[key] = ClassSpace(
                file.path if file.is_recordio else storage.parent(file.path),
                origin.task,
                first_label,
                [Category(label, name) for label, name in names.items()],
                origin.label_map or LabelMap(names),
                may_stand_apart=file.is_recordio and origin.task == "classification",
                splits=frozenset([origin.split]),
                dataset=dataset_of(origin),
            )
        spaces[file.path] = known[key]
    return spaces
