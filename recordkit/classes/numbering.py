"""The ids of the classes in the output, from their ranks, --label-map, and the classes that are there already."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from recordkit.classes.merging import Class
from recordkit.core.errors import UsageError
from recordkit.core.text import printable, quoted, some_of, valid_unicode
from recordkit.layout.labelmap import LabelMap, is_background
from recordkit.sources.voc.classes import usual_ids

_MOST_GAPS_FILLED = 10_000


@dataclass(frozen=True)
class Numbering:
    """What a target has to say about class ids. It is all that a target says about them."""

    first_id: int
    earlier: LabelMap = field(default_factory=LabelMap)
    """The classes of what is in the output already."""
    where: str = ""
    """What messages call the owner of those."""
    is_replaced: bool = False
    """Whether nothing that goes by the earlier classes will be left, so that --label-map may contradict them."""
    allows_gaps: bool = True
    needs_names: bool = False
    """Whether a class without a name must be called by its id."""
    holds_keypoints: bool = False


class Numbered(NamedTuple):
    labels: LabelMap
    """The classes that the new records may have. It is empty if they have no names."""
    stored: LabelMap
    """The list to store: those, and the classes that were in the output before."""
    notes: list[str]


def give_ids(
    classes: Sequence[Class], numbering: Numbering, given: LabelMap | None, first_label: int, has_masks: bool = False
) -> Numbered:
    """Set the `id` of each class. `first_label` is the id of rank 0 in the inputs."""
    first, shift = numbering.first_id, numbering.first_id - first_label
    for entry in classes:
        entry.id = None if entry.rank is None else entry.rank + first
    real = [entry for entry in classes if not entry.is_background]
    is_nameless = not any(entry.name for entry in real)
    if is_nameless and not (given or numbering.needs_names):
        notes = [f"Class ids {_describe_shift(shift)}."] if shift and real else []
        if numbering.earlier.names and real:
            notes.append(f"The classes have no names, so their ids are taken to be those of {numbering.where}.")
        return Numbered(LabelMap(), numbering.earlier, notes)

    own = {entry: None if entry.id is None else entry.id - shift for entry in classes}
    if given:  # A list of names counts from 1, which in a mask is the first id after the background.
        given = given.shifted(0 if has_masks else first - (0 not in given.names))
    _name_all(classes, own, given if is_nameless else None, given or numbering.earlier)
    earlier = _as_spelled(numbering.earlier, classes)
    if len({entry.name for entry in classes}) < len(classes):
        return _with_repeated_names(classes, numbering, given)
    if given:
        labels = _completed(given, classes, numbering, has_masks)
        stored = labels if numbering.is_replaced else _joined(earlier, labels, numbering.where)
    else:
        preferred = _preferred_ids(classes, numbering, shift if is_nameless else None)
        labels = stored = replace(earlier, names=_with_new_classes(earlier.names, preferred, first))
    for entry in classes:
        entry.id = labels.ids.get(entry.name)
    return Numbered(labels, stored, _explain(own, stored, earlier, numbering.where, shift))


def _with_new_classes(names: Mapping[int, str], preferred: Mapping[str, int | None], first: int) -> dict[int, str]:
    """`names`, with each class that it lacks: under its preferred id if that is free, else after all."""
    placed, known, waiting = dict(names), set(names.values()), []
    for name, label in preferred.items():
        if name in known:
            continue
        if label is None or label in placed:
            waiting.append(name)
        else:
            placed[label] = name
    return dict(sorted((placed | dict(enumerate(waiting, max(placed, default=first - 1) + 1))).items()))


def _name_all(
    classes: Sequence[Class], own: Mapping[Class, int | None], naming: LabelMap | None, known: LabelMap
) -> None:
    """A class without a name is called by its id, unless `naming` has a name for that id and none that is the id."""
    by_id = {} if naming is None or all(str(own[entry]) in naming.ids for entry in classes) else naming.names
    for entry in classes:
        if entry.is_background:
            entry.name = next(filter(is_background, known.ids), entry.name or "background")
        entry.name = valid_unicode(entry.name or by_id.get(-1 if entry.id is None else entry.id) or str(own[entry]))


def _as_spelled(earlier: LabelMap, classes: Sequence[Class]) -> LabelMap:
    """A list with one name on each line holds the printable spellings."""
    spelled = {printable(entry.name): entry.name for entry in classes} if earlier.names else {}
    return replace(earlier, names={label: spelled.get(name, name) for label, name in earlier.names.items()})


def _with_repeated_names(classes: Sequence[Class], numbering: Numbering, given: LabelMap | None) -> Numbered:
    labels = LabelMap({entry.id: entry.name for entry in classes if entry.id is not None})
    if given or (numbering.earlier.names not in ({}, labels.names) and not numbering.is_replaced):
        twice = Counter(entry.name for entry in classes).most_common(1)[0][0]
        raise UsageError(f"two classes are called {quoted(twice)}, so their ids cannot be matched by name")
    return Numbered(labels, labels, [])


def _completed(given: LabelMap, classes: Sequence[Class], numbering: Numbering, has_masks: bool) -> LabelMap:
    if not numbering.allows_gaps:  # Only the order counts then.
        return LabelMap(dict(enumerate((name for _, name in sorted(given.names.items())), numbering.first_id)))
    zeros = (entry.name for entry in sorted(classes, key=lambda entry: not entry.is_background))
    zero = next(zeros, None) if has_masks and any(e.is_background or e.rank == 0 for e in classes) else None
    return given if zero is None or zero in given.ids else replace(given, names={0: zero} | given.names)


def _preferred_ids(
    classes: Sequence[Class], numbering: Numbering, shift_of_nameless: int | None
) -> dict[str, int | None]:
    """The preferred id of each class, in the order in which those without one are numbered."""
    preferred = {entry.name: entry.id for entry in classes}
    ids = [label for label in preferred.values() if label is not None]
    if numbering.allows_gaps:
        usual = {name: label - 1 + numbering.first_id for name, label in usual_ids(preferred).items()}
        return preferred if ids else {name: usual.get(name) for name in sorted(preferred)}
    is_by_id = shift_of_nameless is not None and all(map(str.isdecimal, numbering.earlier.ids))
    if shift_of_nameless is not None and is_by_id and max(ids, default=0) < _MOST_GAPS_FILLED:
        # Ids are all that such classes have, so the unused ones are given a place and none has to move.
        preferred |= {str(n - shift_of_nameless): n for n in range(numbering.first_id, max(ids, default=-1) + 1)}
    return dict.fromkeys(sorted(preferred, key=lambda name: (preferred[name] is None, preferred[name] or 0, name)))


def _joined(earlier: LabelMap, given: LabelMap, where: str) -> LabelMap:
    for label, name in given.names.items():
        if earlier.names.get(label, name) != name or earlier.ids.get(name, label) != label:
            raise UsageError(
                f"--label-map gives {quoted(name)} id {label}, which contradicts {where}; use another folder"
            )
    return earlier.joined(given)


def _describe_shift(shift: int) -> str:
    return "are shifted by 1, since 0 is the background's" if shift > 0 else "are lowered by 1, to count from 0"


def _explain(own: Mapping[Class, int | None], stored: LabelMap, earlier: LabelMap, where: str, shift: int) -> list[str]:
    notes = []
    if moved := [(e.name, old, e.id) for e, old in own.items() if old is not None and e.id not in (None, old)]:
        how = f"are changed to follow {f'those of {where}' if earlier.names else 'the names'}"
        if shift and all(new == old + shift for _, old, new in moved):
            how = _describe_shift(shift)
        pairs = (f"{old} -> {new}" if name == str(old) else f"{name} {old} -> {new}" for name, old, new in moved)
        notes.append(f"Class ids {how}: {some_of(pairs)}.")
    if earlier.names and (added := [f"{name} ({n})" for n, name in stored.names.items() if n not in earlier.names]):
        notes.append(f"These classes are added to those of {where}: {some_of(added, shown=20)}.")
    if lacking := [quoted(entry.name) for entry in own if entry.id is None and entry.images]:
        notes.append(f"--label-map lacks {some_of(lacking)}, so their examples are faults and left out.")
    return notes
