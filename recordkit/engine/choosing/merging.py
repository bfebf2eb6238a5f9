"""One list of classes for all the inputs, and the user's choice among them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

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


@dataclass
class _Unnamed:
    """What becomes of the classes without a name in the splits of one dataset."""

    owner: ClassSpace | None
    """Set if they merge with those of no other dataset."""
    shift: int
    identities: dict[int | None, object] = field(default_factory=dict)
    """The named classes of the dataset, by their own ids from 0."""


class MergedClasses:
    """Classes merge by name. Those without a name merge by id, unless their inputs stand apart.

    Among the splits of one dataset, a class without a name is the class that another split has under its id.
    """

    def __init__(
        self, spaces: Sequence[ClassSpace], renames: Mapping[str, str], same_ids: bool, need_ids: bool
    ) -> None:
        self.all: list[Class] = []
        self.notes: list[str] = []
        self._of: dict[tuple[ClassSpace, Category], Class] = {}
        self._by_identity: dict[object, Class] = {}
        self._taken: set[int | None] = set()
        self._first_label = spaces[0].first_label
        for group in [list(spaces)] if same_ids else _datasets(spaces):
            is_apart = not same_ids and group[0].may_stand_apart
            unnamed = _Unnamed(group[0] if is_apart else None, self._shift(group) if is_apart else 0)
            for space in sorted(group, key=lambda space: not space.has_names):
                self._add(space, renames, unnamed, need_ids or len(spaces) > 1)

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

    def _shift(self, group: Sequence[ClassSpace]) -> int:
        """What to add to the ids of a dataset without names, so that they follow all earlier ones."""
        if any(space.has_names for space in group) or not any(space.categories for space in group):
            return 0
        if shift := self._next_rank():
            self.notes.append(
                f"The labels of {group[0].path} have no names, and are raised by {shift:,} so that its classes stay "
                "apart. If they are the same classes, use --same-classes."
            )
        return shift

    def _next_rank(self) -> int:
        return max((rank for rank in self._taken if rank is not None), default=-1) + 1

    def _add(self, space: ClassSpace, renames: Mapping[str, str], unnamed: _Unnamed, need_ids: bool) -> None:
        categories = [c for c in space.categories if not (space.task == "segmentation" and c.id in (0, IGNORED))]
        ids = {c: None if c.id is None else c.id - space.first_label for c in categories}
        if need_ids and all(rank is None for rank in ids.values()):
            names = sorted({renames.get(c.name, c.name) for c in categories})
            # Boxes may be VOC's, and then get its ids.
            wishes = (Category(None if space.task == "detection" else n, name) for n, name in enumerate(names, 1))
            numbered = assign_ids(wishes, 0, None).ids
            ids = {c: numbered[renames.get(c.name, c.name)] - 1 for c in categories}
        counts, waiting, moved = Counter(category.name for category in categories), [], []
        # A class that others are renamed to keeps its own id.
        for category in sorted(categories, key=lambda c: (c.name or str(c.id)) in renames):
            title, wish = category.name or str(category.id), ids[category]
            name = renames.get(title, category.name)
            if wish is not None and not category.name:
                wish += unnamed.shift
            # Two classes of images may share a name, as ImageNet's two cranes do.
            is_ambiguous = space.task == "classification" and counts[name] > 1 and title not in renames
            identity: object = (name, wish) if is_ambiguous else name
            if category.name:
                unnamed.identities.setdefault(ids[category], identity)
            elif not name:
                identity = unnamed.identities.get(ids[category], (unnamed.owner, wish))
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
        for rank, entry in enumerate(waiting, self._next_rank()):
            if not entry.name and entry.rank is not None:
                moved.append(f"{self.title(entry)} -> {rank + self._first_label}")
            entry.rank = rank
            self._taken.add(rank)
        if moved:
            self.notes.append(
                f"Other inputs use the ids of {space.path}, which has no class names, so those become "
                f"{some_of(moved, len(moved))}. If they are the same classes, use --same-classes."
            )


def _datasets(spaces: Sequence[ClassSpace]) -> list[list[ClassSpace]]:
    """The spaces in groups, each of which holds the splits of one dataset."""
    groups: list[list[ClassSpace]] = []
    for space in spaces:
        if group := next((group for group in groups if any(map(space.is_split_beside, group))), None):
            group.append(space)
        else:
            groups.append([space])
    return groups
