"""The evidence for the rules that compare the features of each record with those of the others."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from recordkit.rules.features.stated import description_for
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Tally
from recordkit.rules.subjects import EXAMPLES
from recordkit.specs.agreement import FEWEST_TO_COMPARE
from recordkit.specs.profile import KeyProfile, Profile
from recordkit.specs.spec import Expected, Spec

if TYPE_CHECKING:
    from recordkit.rules.typed.forms import Form
    from recordkit.typed.description import TypedFeature


@dataclass(eq=False)
class SeriesProfile(Tally):
    """What is known about one series of shards, with a profile of the keys that no schema judges."""

    profile: Profile = field(default_factory=Profile)
    sized: set[str] = field(default_factory=set)
    """The keys of raw pixels whose size each record states."""
    images: set[str] = field(default_factory=set)
    """The keys whose values were looked at as images."""
    unread: dict[str, None] = field(default_factory=dict)
    """Sentences about side files, in order and without repeats."""
    described: dict[str, TypedFeature] = field(default_factory=dict)
    """The typed feature that each key belongs to."""
    forms: dict[str, Form] = field(default_factory=dict)
    files: set[str] = field(default_factory=set)
    varies_in_a_file: set[tuple[str, str]] = field(default_factory=set)
    """The keys, each with "presence" or "lengths", in which the records of some single file differ."""
    _of_last_file: dict[tuple[str, str], int | None] = field(default_factory=dict)

    counts_values = False

    @staticmethod
    def group_of(batch: InspectedBatch) -> str | None:
        return batch.origin.series if EXAMPLES.applies(batch) else None

    @functools.cached_property
    def spec(self) -> Spec | None:
        return self.policy.spec or self.origin.contents.spec

    def observe(self, batch: InspectedBatch) -> None:
        if not self.files:
            self._start(batch)
        for form in self.forms.values():
            form.observe(batch.batch.records, self.counts_values)
        place_of = (lambda row: batch.batch.records[row].place) if batch.origin.task else batch.batch.place
        table = batch.batch.table if self.counts_values else batch.batch.other_features
        self.profile.observe(table, place_of, self.counts_values)

    def _start(self, batch: InspectedBatch) -> None:
        contents = batch.origin.contents
        self.files.add(batch.origin.path)
        self.sized = {layout.key for layout in contents.raw}
        self.images, self.unread = set(contents.images), dict.fromkeys(contents.unread)
        if description := description_for(batch):
            from recordkit.rules.typed.forms import Form

            for feature in description.features.values():
                self.described |= dict.fromkeys(feature.stored_keys, feature)
                is_compared = feature.is_inferred and feature.encoding in ("tensor", "wav")
                if is_compared or (self.counts_values and (feature.is_encoded or not feature.is_inferred)):
                    self.forms[feature.key] = Form(feature)

    def merge(self, other: SeriesProfile, part: int, first_record: int) -> None:
        self.profile.add(other.profile, first_record)
        self.sized |= other.sized
        self.images |= other.images
        self.unread |= other.unread
        self.described |= other.described
        for key, form in other.forms.items():
            self.forms.setdefault(key, type(form)(form.feature)).add(form, first_record)
        if other.origin.path not in self.files:
            self.files.add(other.origin.path)
            self._of_last_file = {}
        for key in self.profile.keys:
            seen = other.profile.keys.get(key) or KeyProfile(other.profile.everyone)
            for name, trait in (("presence", seen.presence), ("lengths", seen.lengths)):
                value = trait.only
                if trait.total and (value is None or self._of_last_file.setdefault((key, name), value) != value):
                    self.varies_in_a_file.add((key, name))

    def differs_by_file(self, key: str, trait: str) -> bool:
        """Whether each file agrees with itself, as shards do that were written with different settings."""
        has_enough = len(self.files) > 1 and self.profile.everyone.total >= FEWEST_TO_COMPARE * len(self.files)
        return has_enough and (key, trait) not in self.varies_in_a_file

    def is_stated(self, key: str) -> bool:
        """Whether a description tells how many values a key may have."""
        return key in self.described and not self.described[key].is_inferred

    def holds_boxes(self, key: str) -> bool:
        return key in self.described and self.described[key].box_format is not None

    def is_decoded(self, key: str) -> bool:
        return key in self.described and self.described[key].is_encoded

    def stated(self, key: str) -> Expected:
        """What the spec says of a key. Without one, nothing is stated but a kind that nobody reads."""
        return (self.spec.features.get(key) if self.spec else None) or Expected("bytes")


class WholeProfile(SeriesProfile):
    """For `info`: every key, and its commonest values too."""

    counts_values = True
