"""The class ids of a conversion to files: the same in every split, and the same as in what the output holds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from recordkit.core.errors import UsageError
from recordkit.core.sample import ClassKey
from recordkit.core.text import quoted, some_of, valid_unicode
from recordkit.layout.class_ids import with_new_classes
from recordkit.sources.voc.classes import usual_ids

_MOST_UNNAMED_GAPS = 10_000


def title_of(key: ClassKey) -> str:
    """A class without a name is called by its id."""
    return valid_unicode((key[1] or "").strip() or str(key[0]))


class ClassIds:
    """Classes are told apart by their names. Each keeps its id where the format and the earlier output allow it."""

    def __init__(
        self, keys: Iterable[ClassKey], shift: int, earlier: Mapping[int, str], first: int, allows_gaps: bool = True
    ) -> None:
        """`shift` is added to the ids of the input. `first` is the lowest id of the format."""
        keys = list(dict.fromkeys(keys))
        own: dict[str, int | None] = {}
        for key in sorted(keys, key=lambda key: (key[0] is None, key[0] or 0, title_of(key))):
            own.setdefault(title_of(key), key[0])
        wishes = {title: None if label is None else label + shift for title, label in own.items()}
        if allows_gaps and all(wish is None for wish in wishes.values()):
            wishes |= usual_ids(wishes)
        highest = max((wish for wish in wishes.values() if wish is not None), default=first)
        if (
            not allows_gaps
            and not any(name for _, name in keys)
            and all(map(str.isdecimal, earlier.values()))
            and highest < _MOST_UNNAMED_GAPS
        ):
            # Ids are all that such classes have, so the unused ones are given a place and none has to move.
            wishes = {str(wish - shift): wish for wish in range(first, highest + 1)} | wishes
        allowed = {title: wish for title, wish in wishes.items() if allows_gaps and wish is not None and wish >= first}
        self.names = with_new_classes(earlier, {title: allowed.get(title) for title in wishes}, first)
        known = set(earlier.values())
        self._ids = {name: label for label, name in sorted(self.names.items(), reverse=True)}
        self.ids = {key: self._ids[title_of(key)] for key in keys}
        self.notes = self._describe(own, [title for title in wishes if earlier and title not in known])

    def _describe(self, own: Mapping[str, int | None], added: list[str]) -> list[str]:
        moved = [
            f"{old} -> {new}" if title == str(old) else f"{title} {old} -> {new}"
            for title, old in own.items()
            if old not in (None, new := self._ids[title])
        ]
        notes = [f"Class ids change: {some_of(moved, len(moved))}."] if moved else []
        if added:
            notes.append(f"These classes are new to the output: {some_of(added, len(added))}.")
        return notes


def pinned_numbering(
    used: Sequence[ClassKey], given: Mapping[int, str], earlier: Mapping[int, str], first: int, allows_gaps: bool
) -> ClassIds:
    """Number the classes as --label-map has `given` them. If the format allows no gaps, only their order counts."""
    if unknown := sorted(set(map(title_of, used)) - set(given.values())):
        raise UsageError(
            f"--label-map lacks {some_of(map(quoted, unknown), len(unknown))}; add each class to it, "
            "or use --rename or --exclude-classes"
        )
    if allows_gaps:
        pinned = {label + max(0, first - min(given)): name for label, name in given.items()}
    else:
        pinned = dict(enumerate((name for _, name in sorted(given.items())), first))
    earlier_ids = {name: label for label, name in earlier.items()}
    for label, name in pinned.items():
        if earlier.get(label, name) != name or earlier_ids.get(name, label) != label:
            raise UsageError(f"--label-map gives {quoted(name)} id {label}, unlike the output; use another folder")
    return ClassIds(used, 0, {**earlier, **pinned}, first, allows_gaps)
