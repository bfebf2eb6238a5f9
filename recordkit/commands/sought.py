"""Names that the user asked for, of which each must turn up in some record."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from recordkit.core.errors import UsageError
from recordkit.core.text import nearest_name, quoted, some_of

_MOST_REMEMBERED = 1000


class Sought:
    """It remembers the other names that it meets, so as to advise on one that never turns up."""

    def __init__(self, kind: str, names: Iterable[str]) -> None:
        self._kind, self.names = kind, set(names)
        self.unmet, self._others = set(self.names), dict[str, None]()

    def is_among(self, spellings: Collection[str], names: Iterable[str | None]) -> bool:
        """Whether a record that has these `names`, and answers to these `spellings`, is sought."""
        if len(self._others) < _MOST_REMEMBERED:
            self._others |= dict.fromkeys(filter(None, names))
        self.unmet.difference_update(spellings)
        return not self.names.isdisjoint(spellings)

    def require_all_met(self, no_record: str) -> None:
        if not self.unmet:
            return
        name, others = min(self.unmet), self._others
        if nearest := nearest_name(name, others):
            advice = f"did you mean {quoted(nearest)}?"
        elif len(others) >= _MOST_REMEMBERED:
            advice = f"the first is {quoted(next(iter(others)))}"
        else:
            advice = f"there are {some_of(others, shown=12)}" if others else f"its records name no {self._kind}"
        raise UsageError(f"{no_record} has the {self._kind} {quoted(name)}; {advice}")
