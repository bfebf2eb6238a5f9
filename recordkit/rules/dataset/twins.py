"""From fingerprints to the families of records that show one picture, and what each copy repeats."""

from __future__ import annotations

import functools
import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from recordkit.core.sample import Location
from recordkit.layout.packs import read_class_names
from recordkit.rules.dataset.fingerprints import Fingerprints, Group, repeats
from recordkit.rules.dataset.thumbnails import Links


class Member(NamedTuple):
    """A record in a family of copies."""

    entry: int
    place: Location
    group: Group
    label: int | None
    name: str | None
    is_exact: bool = True
    """Whether it has the very bytes of the copy that it is held against."""


class Twins(NamedTuple):
    """A later copy of a picture, and the records that it repeats."""

    copy: Member
    original: Member
    across_splits: Member | None
    """One in another split, if the copy is not in the split that had the picture first."""
    in_other_class: Member | None
    picture: int = 0
    """A hash that all the copies share, whichever comes first."""


def families(prints: Fingerprints) -> Iterator[list[int]]:
    """The entries of each picture that occurs more than once, in ascending order."""
    links = Links()
    for one, other in prints.near_pairs:
        links.join(one, other)
    near = ((entry, entry) for entry in {entry for pair in prints.near_pairs for entry in pair})
    members: dict[int, list[int]] = defaultdict(list)
    for entry, same_bytes in heapq.merge(repeats(np.frombuffer(prints.images, np.uint64)), sorted(near)):
        if (first := links.first(same_bytes)) != entry:
            members[first].append(entry)
    return ([first, *later] for first, later in members.items())


def twins_of(prints: Fingerprints, keeps_largest: bool = False) -> Iterator[Twins]:
    """The original of a picture is its first copy, or with `keeps_largest` the first of those with most pixels."""
    names = functools.cache(lambda group: read_class_names(group.path) if group.is_pack else {})
    for family in families(prints):
        ordered = sorted(family, key=lambda entry: -prints.entry(entry).pixels) if keeps_largest else family
        picture = min(prints.images[entry] for entry in family)
        yield from (twins._replace(picture=picture) for twins in _twins_in(ordered, prints, names))


def _twins_in(family: list[int], prints: Fingerprints, names: Callable[[Group], dict[int, str]]) -> Iterator[Twins]:
    members: list[Member] = []
    trials: dict[str, Member] = {}
    for entry in family:
        place, group, label, name, _ = prints.entry(entry)
        member = Member(entry, place, group, label, name if name or label is None else names(group).get(label))
        if group.is_benchmark:
            trials.setdefault(group.path, member)
        else:
            members.append(member)

    def against(copy: Member, other: Member) -> Member:
        return other._replace(is_exact=prints.images[copy.entry] == prints.images[other.entry])

    # One set of photos is often kept in two forms, say as VOC and as shards. That makes no copies, but it may leak.
    first_of_form: dict[str, Member] = {}
    first_of_bytes: dict[tuple[str, int], Member] = {}
    first_of_dataset: dict[tuple[str, str], Member] = {}
    first_in_a_split = next((member for member in members if member.group.split), None)
    for member in members:
        form = member.group.source
        first = first_of_form.setdefault(form, member)
        exact = first_of_bytes.setdefault((form, prints.images[member.entry]), member)
        classed = member if member.label is None else first_of_dataset.setdefault((form, member.group.dataset), member)
        leak = None
        if first_in_a_split and member.group.split not in (None, first_in_a_split.group.split):
            leak = against(member, first_in_a_split)
        if member is not first or leak:
            yield Twins(
                member,
                against(member, first if exact is member else exact),
                leak,
                against(member, classed) if _differ_in_class(member, classed) else None,
            )
    # Data whose name tells no split, given together with a benchmark, is what the model is trained on.
    trained = next((member for member in members if member.group.split != "test"), None)
    for trial in trials.values():
        if trained:
            yield Twins(trial, against(trial, trained), against(trial, trained), None)


def _differ_in_class(one: Member, other: Member) -> bool:
    """Between files, names decide where there are any: that ids differ there is a finding of its own."""
    if one.name and other.name and one.group != other.group:
        return one.name != other.name
    if one.group.is_pack and one.group.split != other.group.split:
        return False  # Faces are tested on other people, who are numbered from 0 again. The leak has its finding.
    return one.label != other.label
