"""Giving ids to classes, beside those that have one already."""

from __future__ import annotations

from collections.abc import Mapping


def with_new_classes(names: Mapping[int, str], wishes: Mapping[str, int | None], first: int = 1) -> dict[int, str]:
    """Add to `names` each class that it lacks, and return the result.

    A class gets the id that it wishes for, if that is free. The others follow the highest id, in their order, or
    start at `first` if there is none.
    """
    placed, known, waiting = dict(names), set(names.values()), []
    for name, wish in wishes.items():
        if name in known:
            continue
        if wish is None or wish in placed:
            waiting.append(name)
        else:
            placed[wish] = name
    return placed | dict(enumerate(waiting, max(placed, default=first - 1) + 1))
