"""One list of classes for all the inputs, and the user's choice among them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.text import nearest_name, quoted, some_of
from recordkit.engine.choosing.spaces import ClassSpace
from recordkit.images.class_masks import IGNORED
from recordkit.sources.classes import assign_ids
from recordkit.sources.dataset import Category


@dataclass(eq=False)
class Class:
    rank: int | None
    """Its id, counted from 0. None if no input numbers it."""
    name: str
    keypoints: tuple[str, ...] = ()
    titles: set[str] = field(default_factory=set)
    """The names that it has or had, by which the user may call it."""
    images: int = 0
    is_kept: bool = True


class MergedClasses:
    """Classes merge by name. Those without a name merge by id, unless their inputs stand apart."""

    def __init__(
        self, spaces: Sequence[ClassSpace], renames: Mapping[str, str], same_ids: bool, need_ids: bool
    ) -> None:
        self.all: list[Class] = []
        self.notes: list[str] = []
        self._of: dict[tuple[ClassSpace, Category], Class] = {}
        self._by_identity: dict[str | int, Class] = {}
        self._taken: set[int | None] = set()
        self._first_label = spaces[0].first_label
        shifts: dict[ClassSpace, int] = {}
        for space in spaces:
            shifts[space] = 0 if same_ids else self._shift(space, shifts)
            self._add(space, renames, shifts[space], need_ids or len(spaces) > 1)

    def of(self, space: ClassSpace, category: Category | None) -> Class | None:
        return self._of.get((space, category)) if category else None

    def title(self, entry: Class) -> str:
        return entry.name or str((entry.rank or 0) + self._first_label)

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
                by_title.setdefault(str(entry.rank + self._first_label), [entry])
        words = [word for text in entries for word in ([text] if text in by_title else text.split(","))]
        for word in words:
            if word.strip() not in by_title:
                raise UsageError(f"{flag}: {self.describe_miss(word.strip())}")
        return {entry for word in words for entry in by_title[word.strip()]}

    def describe_miss(self, word: str) -> str:
        titles = [self.title(entry) for entry in self.all]
        if nearest := nearest_name(word, (entry.name for entry in self.all if entry.name)):
            return f"there is no class {quoted(word)}; the nearest is {quoted(nearest)}"
        known = f"the classes are {some_of(titles, len(titles), 20)}" if titles else "the input has no classes"
        return f"there is no class {quoted(word)}; {known}"

    def renumber(self, last: Collection[Class]) -> dict[str, int]:
        """The classes keep their order, but that those in `last` follow all others.

        It returns the new ids of the classes without a name, by their old ones.
        """
        kept = sorted((entry for entry in self.all if entry.is_kept), key=lambda entry: (entry in last, entry.rank))
        unnamed = {self.title(entry): rank + self._first_label for rank, entry in enumerate(kept) if not entry.name}
        for rank, entry in enumerate(kept):
            entry.rank = rank
        return unnamed

    def _shift(self, space: ClassSpace, earlier: Mapping[ClassSpace, int]) -> int:
        """What to add to the ids without names. The splits in one folder share their classes."""
        if not space.may_stand_apart or all(category.name for category in space.categories):
            return 0
        for other, shift in earlier.items():
            are_splits = None not in space.splits | other.splits and not space.splits & other.splits
            if are_splits and storage.parent(other.path) == storage.parent(space.path):
                return shift
        shift = max((rank for rank in self._taken if rank is not None), default=-1) + 1
        if shift:
            self.notes.append(
                f"The labels of {space.path} have no names, and are raised by {shift:,} so that its classes stay "
                "apart. If they are the same classes, use --same-classes."
            )
        return shift

    def _add(self, space: ClassSpace, renames: Mapping[str, str], shift: int, need_ids: bool) -> None:
        categories = [c for c in space.categories if not (space.task == "segmentation" and c.id in (0, IGNORED))]
        ids = {c: None if c.id is None else c.id - space.first_label for c in categories}
        if need_ids and all(rank is None for rank in ids.values()):
            names = sorted({renames.get(c.name, c.name) for c in categories})
            # Boxes may be VOC's, and then get its ids.
            wishes = (Category(None if space.task == "detection" else n, name) for n, name in enumerate(names, 1))
            numbered = assign_ids(wishes, 0, None).ids
            ids = {c: numbered[renames.get(c.name, c.name)] - 1 for c in categories}
        counts, waiting = Counter(category.name for category in categories), []
        # A class that others are renamed to keeps its own id.
        for category in sorted(categories, key=lambda c: (c.name or str(c.id)) in renames):
            title, wish = category.name or str(category.id), ids[category]
            name = renames.get(title, category.name)
            if wish is not None and not category.name:
                wish += shift
            # Two classes of images may share a name, as ImageNet's two cranes do.
            is_ambiguous = space.task == "classification" and counts[name] > 1 and title not in renames
            identity = f"{name}\0{wish}" if name and is_ambiguous else name or wish or 0
            if identity not in self._by_identity:
                self.all.append(Class(wish, name))
                self._by_identity[identity] = self.all[-1]
                if (wish in self._taken and wish is not None) or (wish is None and need_ids):
                    waiting.append(self.all[-1])
                self._taken.add(wish)
            elif space.is_dataset and counts[name] > 1 and category.name == name:
                note = f"{counts[name]} classes are called {quoted(name)}, and become one."
                if note not in self.notes:
                    self.notes.append(note)
            entry = self._of[space, category] = self._by_identity[identity]
            entry.keypoints = entry.keypoints or category.keypoints
            entry.titles |= {category.name, name, space.stated.display_names.get(category.id or 0, "")} - {""}
        following = max((rank for rank in self._taken if rank is not None), default=-1) + 1
        for rank, entry in enumerate(waiting, following):
            entry.rank = rank
            self._taken.add(rank)
