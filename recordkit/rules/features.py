"""The rule for Examples of any schema: a key keeps its kind."""

from collections import Counter

from recordkit.containers.tfrecord.example import Shape
from recordkit.core.sample import Defect, Kind

KeyKind = tuple[str, Kind | None]


def odd_kinds(kinds: Counter[KeyKind]) -> dict[KeyKind, Defect]:
    """The commonest kind of a key counts as right. A feature with no kind is a missing value, and always right."""
    usual: dict[str, tuple[Kind, int]] = {}
    odd: dict[KeyKind, Defect] = {}
    for (key, kind), count in kinds.most_common():
        if kind is not None and usual.setdefault(key, (kind, count))[0] != kind:
            expected, times = usual[key]
            odd[key, kind] = Defect(
                "wrong-type", f"{key} holds {kind} values here, but {expected} in {times:,} records"
            )
    return odd


def check_kinds(shape: Shape, odd: dict[KeyKind, Defect]) -> list[Defect]:
    return [odd[pair] for pair in shape if pair in odd]
