"""The evidence for the rules that compare the features of each record with those of the others."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from recordkit.containers.tfrecord.table import Table
from recordkit.rules.features.stated import description_for, spec_for
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Evidence
from recordkit.rules.subjects import EXAMPLES
from recordkit.schemas.example import contents_of
from recordkit.specs.agreement import FEWEST_TO_COMPARE
from recordkit.specs.profile import KeyProfile, Profile
from recordkit.specs.spec import Expected, Spec

if TYPE_CHECKING:
    from recordkit.rules.typed.forms import Form
    from recordkit.typed.description import Description, TypedFeature


@dataclass
class SeriesProfile:
    """What is known about one series of shards."""

    path: str
    """The path of its first file."""
    spec: Spec | None
    has_schema: bool
    """Whether its records are samples, whose own keys other rules judge."""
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

    def add(self, later: SeriesProfile, first_record: int) -> None:
        """Add what was seen in the next part, which lies in one file."""
        self.profile.add(later.profile, first_record)
        self.sized |= later.sized
        self.images |= later.images
        self.unread |= later.unread
        self.described |= later.described
        for key, form in later.forms.items():
            self.forms.setdefault(key, type(form)(form.feature)).add(form, first_record)
        if later.path not in self.files:
            self.files.add(later.path)
            self._of_last_file = {}
        for key in self.profile.keys:
            seen = later.profile.keys.get(key) or KeyProfile(later.profile.everyone)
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


class Profiles(Evidence):
    """For each series, a profile of the keys that no schema judges."""

    counts_values = False

    def __init__(self) -> None:
        self.by_series: dict[str, SeriesProfile] = {}

    def table(self, batch: InspectedBatch) -> Table:
        return batch.batch.other_features

    def observe(self, batch: InspectedBatch) -> None:
        if not EXAMPLES.applies(batch):
            return
        origin, contents = batch.origin, contents_of(batch.origin.schema)
        if (series := self.by_series.get(origin.series)) is None:
            series = self.by_series[origin.series] = SeriesProfile(origin.path, spec_for(batch), bool(origin.task))
            series.sized = {layout.key for layout in contents.raw}
            series.images = set(contents.images)
            series.unread = dict.fromkeys(contents.unread)
            if description := description_for(batch):
                self._describe(series, description)
        for form in series.forms.values():
            form.observe(batch.batch.records, self.counts_values)
        place_of = (lambda row: batch.batch.records[row].place) if origin.task else batch.batch.place
        series.profile.observe(self.table(batch), place_of, self.counts_values)

    def _describe(self, series: SeriesProfile, description: Description) -> None:
        from recordkit.rules.typed.forms import Form

        for feature in description.features.values():
            series.described |= dict.fromkeys(feature.stored_keys, feature)
            is_compared = feature.is_inferred and feature.encoding in ("tensor", "wav")
            if is_compared or (self.counts_values and (feature.is_encoded or not feature.is_inferred)):
                series.forms[feature.key] = Form(feature)

    def merge(self, other: Profiles, part: int, first_record: int) -> None:
        for name, later in other.by_series.items():
            series = self.by_series.setdefault(name, SeriesProfile(later.path, later.spec, later.has_schema))
            series.add(later, first_record)


class WholeProfiles(Profiles):
    """For `info`: every key, and its commonest values too."""

    counts_values = True

    def table(self, batch: InspectedBatch) -> Table:
        return batch.batch.table
