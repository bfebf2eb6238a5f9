"""The classes of each input in its own numbering."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from recordkit import storage
from recordkit.core.sample import ClassKey, Defect
from recordkit.core.text import quoted
from recordkit.images.class_masks import IGNORED, MaskContents
from recordkit.images.index_table import IndexTable, colour_as_text
from recordkit.images.probe import ImageError
from recordkit.layout import inventory
from recordkit.layout.labelmap import LabelMap
from recordkit.rules.dataset.membership import dataset_of
from recordkit.rules.labels.counts import counts_from_zero
from recordkit.rules.labels.ids import LabelConflict, LabelUnknown, LabelZero
from recordkit.schemas.schema import Task
from recordkit.sources.dataset import Category
from recordkit.sources.inputs import Inputs


@dataclass(eq=False)
class InputClasses:
    """The classes of inputs in which an id has one meaning: a dataset, a pack, or shards that share a list."""

    path: str
    task: Task | None
    first_label: int
    categories: list[Category]
    stated: LabelMap = field(default_factory=LabelMap)
    """The list of classes beside record files, which may say more than their names."""
    is_dataset: bool = False
    is_our_output: bool = False
    may_stand_apart: bool = False
    """Whether its ids, if they have no names, mean nothing in other inputs."""
    splits: frozenset[str | None] = frozenset()
    dataset: str = ""
    """What the splits of one dataset share, as `dataset_of` gives it."""
    masks: IndexTable | None = None
    keys: list[ClassKey] | None = None
    """Every class as the records spell it, or None if they have not been read."""
    _by_id: dict[int | None, Category] = field(default_factory=dict)
    _by_name: dict[str, Category] = field(default_factory=dict)
    _strays: dict[ClassKey, Category] = field(default_factory=dict)

    @property
    def has_names(self) -> bool:
        return any(category.name for category in self.categories)

    def is_split_beside(self, other: InputClasses) -> bool:
        """Whether the two are parts of one dataset, as far as the names of their files tell."""
        if not self.may_stand_apart and self.dataset and self.dataset == other.dataset:
            return True
        are_splits = None not in self.splits | other.splits and not self.splits & other.splits
        is_in_one_folder = storage.parent(other.path) == storage.parent(self.path) and self.may_stand_apart
        return are_splits and (is_in_one_folder or (bool(self.dataset) and self.dataset == other.dataset))

    def learn_masks(self, masks: Iterable[MaskContents]) -> None:
        """What a mask's values mean shows only in all the masks together."""
        colours = {c.colour: c.id for c in self.categories if c.colour is not None and c.id is not None}
        self.masks = IndexTable.of(masks, colours)
        if self.is_our_output and self.categories and all(category.id != 1 for category in self.categories):
            self.masks = replace(self.masks, is_binary=False)  # Its 255 is where a class was left out.
        if not self.categories:
            # A colour's number depends on the other colours. As a name, it means the same in another dataset.
            numbered = sorted((label, colour) for colour, label in self.masks.by_colour.items())
            self.categories += [Category(label, colour_as_text(colour)) for label, colour in numbered if label]

    def keys_in(self, mask: MaskContents) -> list[ClassKey]:
        try:
            ids = self.masks.indexes_in(mask) if self.masks else ()
        except ImageError:
            return []  # The mask is refused when it is read.
        return [(label, None) for label in dict.fromkeys(ids) if label != IGNORED]

    def learn(
        self, counts: Counter[ClassKey] | None, points: Mapping[ClassKey, tuple[str, ...]], keeps_all: bool = False
    ) -> None:
        """Add the classes that only the records tell. Of two names for one id, the commoner one is right.

        With `keeps_all`, what contradicts the others becomes a class of its own, and is no fault.
        """
        self.keys, counts = None if counts is None else list(counts), counts or Counter()
        is_complete = bool(self.categories) and self.task != "classification"
        if self.masks and all(category.id != 0 for category in self.categories):
            self.categories.insert(0, Category(0, ""))
        self._enter_all()
        if not is_complete:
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
        if points:
            named = {self.category_of(key): names for key, names in points.items()}
            self.categories = [c._replace(keypoints=c.keypoints or named.get(c, ())) for c in self.categories]
            self._enter_all()
        for label, name in [key for key in counts if keeps_all and self.category_of(key) is None]:
            is_free = label is not None and label >= self.first_label and label not in self._by_id
            stray = self._by_name.get(name or "") or Category(label if is_free else None, name or str(label))
            self.categories += [stray] * (stray not in self.categories)
            self._strays[label, name] = stray

    def category_of(self, key: ClassKey) -> Category | None:
        """None for a class that the list lacks, or whose id and name contradict it."""
        label, name = key
        by_id, by_name = self._by_id.get(label) if label is not None else None, self._by_name.get((name or "").strip())
        if key in self._strays:
            return self._strays[key]
        if label is None or (self.is_dataset and self.task == "detection" and by_name):
            return by_name
        return by_id if by_id and (not name or name.strip() == by_id.name or by_name is by_id) else None

    def possible_keys(self) -> list[ClassKey]:
        """Those that the records have, or else all that the list of classes allows."""
        if self.keys is not None:
            return self.keys
        named = [key for name, c in self._by_name.items() for key in ((c.id, name), (None, name))]
        return [*((category.id, None) for category in self.categories), *named]

    def fault_of(self, key: ClassKey) -> Defect:
        label, name = key
        title = f"label {label}" + (f" ({quoted(name)})" if name else "") if label is not None else quoted(name)
        if self.masks:
            return LabelUnknown().defect(f"the mask has the value {label}, which is not in the list of classes")
        if label == 0 and self.first_label == 1:
            return LabelZero().defect(f"{title} is the background's id; classes count from 1")
        if label is not None and name and (self.category_of((label, None)) or self.category_of((None, name))):
            return LabelConflict().defect(f"{title} contradicts the other classes of {self.path}")
        cause = "is negative" if (label or 0) < 0 else f"is not among the classes of {self.path}"
        return LabelUnknown().defect(f"{title} {cause}")

    def _enter_all(self) -> None:
        self._by_id, self._by_name = {}, {}
        for category in self.categories:
            self._enter(category)
        self._by_name |= {name: self._by_id[label] for label, name in self.stated.display_names.items()}

    def _enter(self, category: Category) -> None:
        self._by_id.setdefault(category.id, category)
        if category.name:
            self._by_name.setdefault(category.name, category)


def classes_of_inputs(inputs: Inputs) -> dict[str, InputClasses]:
    """The classes of each record file and dataset, by its path."""
    known: dict[object, InputClasses] = {}
    by_path = {}
    for file in inputs.readable_files:
        origin, names = inputs.origin(file), inputs.class_names(file)
        path = file.path if file.is_recordio else storage.parent(file.path)
        key = path if file.is_recordio or names or origin.task == "segmentation" else origin.series, origin.task
        listed = tuple(names.items()) if file.columns else ()  # Each Parquet file has its own list.
        if (key, listed, origin.first_label) not in known:
            stated = origin.label_map or LabelMap(names)
            known[key, listed, origin.first_label] = InputClasses(
                path,
                origin.task,
                0 if 0 in names else origin.first_label,
                [Category(label, name, stated.keypoints.get(label, ())) for label, name in names.items()],
                stated,
                is_our_output=origin.listed is not None or bool(file.columns and file.columns.is_ours),
                may_stand_apart=file.is_recordio,
                splits=frozenset([origin.split]),
                dataset=dataset_of(origin),
            )
        by_path[file.path] = known[key, listed, origin.first_label]
    for dataset in inputs.datasets:
        by_path[dataset.path] = InputClasses(
            dataset.path,
            dataset.task,
            1 - dataset.shift,
            list(dataset.categories),
            is_dataset=True,
            is_our_output=dataset.task == "segmentation" and inventory.read(dataset.path).dataset is not None,
            may_stand_apart=dataset.task != "segmentation",
            splits=frozenset(dataset.origin(name).split for name in dataset.splits),
        )
    return by_path
