"""Class ids that start at 1 and stay put across splits and runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from recordkit.core.errors import UsageError
from recordkit.core.text import quoted
from recordkit.layout.class_ids import with_new_classes
from recordkit.layout.labelmap import LabelMap
from recordkit.sources.dataset import Category
from recordkit.sources.voc.classes import usual_ids

Renames = Mapping[str, str] | Iterable[str]


def parse_renames(renames: Renames) -> dict[str, str]:
    if isinstance(renames, Mapping):
        pairs = list(renames.items())
    else:
        entries = [renames] if isinstance(renames, str) else renames
        pairs = [(old, new) for old, _, new in (entry.partition("=") for entry in entries)]
    for old, new in pairs:
        if not old.strip() or not new.strip():
            raise UsageError(f"--rename takes OLD=NEW, with neither empty; got {quoted(old)} and {quoted(new)}")
    return {old.strip(): new.strip() for old, new in pairs}


def assign_ids(categories: Iterable[Category], shift: int, pinned: LabelMap | None) -> LabelMap:
    """`pinned` with an id for each class that it lacks: the source's own plus `shift`, where that is free."""
    wishes: dict[str, int | None] = {}
    for category in categories:
        wish = None if category.id is None else category.id + shift
        wishes.setdefault(category.name, wish)
    if all(wish is None for wish in wishes.values()):
        usual = usual_ids(wishes)
        wishes = {name: usual.get(name) for name in sorted(wishes)}
    pinned = pinned or LabelMap()
    names = with_new_classes(pinned.names, wishes)
    return LabelMap(dict(sorted(names.items())), pinned.display_names, pinned.extras)
