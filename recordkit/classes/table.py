"""The table of classes of one job. Whatever needs the id or the name of a class in the output asks here."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from recordkit.classes.merging import Class, MergedClasses, Merging
from recordkit.classes.numbering import Numbering, give_ids
from recordkit.classes.own import InputClasses
from recordkit.classes.relabel import LEFT_OUT, Lookup
from recordkit.core.errors import UsageError
from recordkit.core.sample import ClassKey, Defect
from recordkit.core.text import nearest_name, quoted, some_of
from recordkit.images.class_masks import IGNORED
from recordkit.layout.labelmap import LabelMap
from recordkit.rules.labels.ids import LabelUnknown
from recordkit.rules.policy import Policy
from recordkit.schemas.schema import Task
from recordkit.sources.dataset import Category


class ClassTable(MergedClasses):
    """It is made of the inputs' classes. The user's choices clear `is_kept` of some, and `number` gives the ids."""

    def __init__(
        self,
        inputs: Sequence[InputClasses] = (),
        task: Task | None = None,
        renames: Mapping[str, str] = {},
        merging: Merging = "by name",
        renumbers: bool = False,
    ) -> None:
        need_ids = renumbers or any(own.task != "detection" or own.task != task for own in inputs)
        super().__init__(inputs, task, renames, merging, need_ids)
        self.is_renumbered = renumbers
        self.all = [entry for entry in self.classes if not entry.is_background]
        """The classes that the user may choose among."""
        self.labels = self.stored = LabelMap()
        """Once they are numbered: the classes that the new records may have, and those to list in the output."""
        self.numbering = Numbering(self.first_label)

    @property
    def kept(self) -> list[Class]:
        return [entry for entry in self.classes if entry.is_kept]

    @property
    def keypoints(self) -> dict[int, tuple[str, ...]]:
        """The names of each class's keypoints, by its id."""
        return {entry.id: entry.keypoints for entry in self.kept if entry.keypoints and entry.id is not None}

    @property
    def background(self) -> int:
        """What a class mask has where no class is. It is never the id of a real class."""
        return next((entry.id for entry in self.kept if entry.is_background and entry.id is not None), IGNORED)

    def named(self, entries: Iterable[str], flag: str) -> set[Class]:
        """The classes that the user means by names or ids, each entry perhaps a list with commas."""
        by_title: dict[str, list[Class]] = {}
        for entry in self.all:
            for title in entry.titles:
                by_title.setdefault(title, []).append(entry)
        for title, bearers in by_title.items():  # A name that a class has now wins over one that another class had.
            by_title[title] = [entry for entry in bearers if entry.name == title] or bearers
        for entry in self.all:
            if entry.rank is not None:
                by_title.setdefault(str(entry.rank + self.first_label), [entry])
        words = [word for text in entries for word in ([text] if text in by_title else text.split(","))]
        for word in words:
            if word.strip() not in by_title:
                raise UsageError(f"{flag}: {self.describe_miss(word.strip())}")
        return {entry for word in words for entry in by_title[word.strip()]}

    def describe_miss(self, word: str) -> str:
        titles = [self.title(entry) for entry in self.all]
        if nearest := nearest_name(word, (entry.name for entry in self.all if entry.name)):
            return f"there is no class {quoted(word)}; the nearest is {quoted(nearest)}"
        known = f"the classes are {some_of(titles, shown=20)}" if titles else "the input has no classes"
        return f"there is no class {quoted(word)}; {known}"

    def close_gaps(self, last: Collection[Class] = ()) -> dict[str, int]:
        """The classes keep their order, but that those in `last` follow all others.

        It returns the new ids of the classes without a name, by their old ones.
        """
        kept = sorted(self.kept, key=lambda entry: (entry in last, entry.rank is None, entry.rank))
        first = self.first_label if self.inputs[0].task == self.task else int(self.task == "detection")
        unnamed = {self.title(e): rank + first for rank, e in enumerate(kept) if not (e.name or e.is_background)}
        self.first_label = first
        for rank, entry in enumerate(kept):
            entry.rank = rank
        return unnamed

    def number(self, numbering: Numbering, given: LabelMap | None = None) -> list[str]:
        """Give each class that is kept its id, and return the notes about that."""
        self.numbering, has_masks = numbering, self.task == "segmentation"
        labels, stored, notes = give_ids(self.kept, numbering, given, self.first_label, has_masks)
        self.labels, self.stored = (self._described(own) for own in (labels, stored))
        if has_masks and (highest := max((entry.id or 0 for entry in self.kept), default=0)) >= IGNORED:
            raise UsageError(
                f"class ids reach {highest:,}, and a mask holds ids up to 254; use --classes with --renumber"
            )
        for entry in self.kept if numbering.holds_keypoints else ():
            earlier = numbering.earlier.keypoints.get(-1 if entry.id is None else entry.id)
            entry.keypoints = earlier if earlier and entry.keypoints and not numbering.is_replaced else entry.keypoints
        if self.is_renumbered and labels.names:
            ids = sorted((entry.id, entry.name) for entry in self.all if entry.id is not None)
            notes = [note for note in notes if not note.startswith("Class ids")]
            notes.insert(0, f"The new class ids are: {some_of((f'{name} {label}' for label, name in ids))}.")
        return notes

    def lookup(self, own: InputClasses, copies_payloads: bool) -> Lookup:
        """What becomes of each class of an input. A copied record keeps to what it has: an id, a name or both."""
        lookup = Lookup({}, {})
        for key in own.possible_keys():
            category, entry = own.category_of(key), self.class_of(own, key)
            new: ClassKey | Defect
            if category is None:
                new = own.fault_of(key)
            elif entry is None or not entry.is_kept:  # A mask's 0 is no class if objects are made of the mask.
                new = None, LEFT_OUT
            elif entry.id is None:
                rule = LabelUnknown()
                new = rule.defect(rule.problem(None, entry.name, Policy(label_map=self.labels)) or "")
            elif copies_payloads:
                is_renamed = key[1] and entry.name != category.name
                new = None if key[0] is None else entry.id, entry.name if is_renamed else key[1]
            else:
                new = entry.id, entry.name or None
            lookup.classes[key] = new
            if category and entry and entry.is_kept and (order := self._order_of_points(own, category, entry)):
                if copies_payloads:
                    raise UsageError(
                        f"{own.path} has the keypoints of {quoted(entry.name)} in another order, and its records are "
                        "copied as they are. Convert it --to coco first."
                    )
                lookup.points[key] = order
        return lookup

    def _order_of_points(self, own: InputClasses, category: Category, entry: Class) -> list[int] | None:
        """Where the input has each keypoint of the class, if that is not where the output has it."""
        theirs, ours = category.keypoints, entry.keypoints
        if not (self.numbering.holds_keypoints and theirs) or theirs == ours:
            return None
        if len(theirs) == len(ours) and any(all(map(str.isdecimal, names)) for names in (theirs, ours)):
            return None  # YOLO's keypoints have only their places.
        if sorted(theirs) != sorted(set(ours)):
            raise UsageError(
                f"the class {quoted(self.title(entry))} has the keypoints {some_of(ours)}, but "
                f"{quoted(category.name)} in {own.path} has {some_of(theirs)}. Give them the same "
                "names, or keep the classes apart."
            )
        return [theirs.index(name) for name in ours]

    def _described(self, labels: LabelMap) -> LabelMap:
        """What the first input's label map says beyond the names stays with each class."""
        stated = self.inputs[0].stated if self.inputs else LabelMap()
        if not (stated.display_names or stated.extras):
            return labels
        stated = stated.shifted(self.numbering.first_id - self.inputs[0].first_label)
        ids = {label: labels.ids.get(name) for label, name in stated.names.items()}
        display_names = {new: text for old, text in stated.display_names.items() if (new := ids[old]) is not None}
        extras = {label: text for label, text in stated.extras.items() if ids[label] == label}
        return LabelMap(labels.names, display_names | labels.display_names, extras | labels.extras)
