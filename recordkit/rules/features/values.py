"""The rules about the lengths and values of any Example. What only the other records suggest is a warning."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from recordkit.core.findings import Located
from recordkit.core.sample import Defect
from recordkit.core.text import plural, some_of
from recordkit.rules.features.own_keys import unexamined_features
from recordkit.rules.features.profiles import SeriesProfile
from recordkit.rules.features.stated import record_violations, spec_for
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.rule import Observations, Rule, Subject
from recordkit.rules.subjects import EXAMPLES
from recordkit.specs import violations
from recordkit.specs.agreement import FEWEST_TO_COMPARE, MOST_NAMED, Agreement
from recordkit.specs.profile import BLANK, MOST_KEYS, PER_OBJECT, PRESENT, holds_arrays

_HOW_TO_LEAVE_OUT = (
    "To leave such records out, run `recordkit info PATH --save-spec spec.json`, look through that file, and run "
    "`recordkit repair PATH -o OUT --spec spec.json`."
)


class ComparingRule(Rule):
    """A rule that judges each series once its profile is whole."""

    subject = Subject(lambda batch: EXAMPLES.applies(batch) and batch.batch.other_features.columns)
    evidence = (SeriesProfile,)

    def finish(self, seen: Observations) -> Iterator[Located]:
        for series in seen.each(SeriesProfile):
            yield from self.judge(series)

    def judge(self, series: SeriesProfile) -> Iterator[Located]:
        raise NotImplementedError

    def dissenters(self, trait: Agreement, usual: int, describe: Callable[[int], str], norm: str) -> Iterator[Located]:
        """A warning for each record that differs from the usual value, or for the first one if they are many."""
        agreeing, others = trait.counts[usual], trait.others_than(usual)
        odd = trait.total - agreeing
        is_many = odd > MOST_NAMED
        more = f"; {odd - 1:,} more differ, which an audit names if --spec states what is right" if is_many else ""
        for place, value in dict(others[:1] if more else others).items():
            message = f"{describe(value)}, while {agreeing:,} of {trait.total:,} {norm}{more}"
            identity, records = (describe(usual), odd) if more else (None, None)  # Which comes first is chance.
            yield place, Defect(self.name, message, severity="warning", identity=identity, records=records)


def _has(subject: str, noun: str, count: int) -> str:
    return f"{subject} has {plural(count, noun)}"


class OddLength(ComparingRule):
    name = "odd-length"
    severity = "warning"
    finds = "A feature with another number of values than it has in nearly all other records, or in the other shards."
    symptom = "A parser that expects a fixed length fails at that record."
    fix = f"Pad or cut the list in the script that wrote it. {_HOW_TO_LEAVE_OUT}"
    errors = ("Can't parse serialized Example", "Number of int64 values != expected")

    def judge(self, series: SeriesProfile) -> Iterator[Located]:
        for key, seen in series.profile.keys.items():
            usual = seen.lengths.commonest if series.differs_by_file(key, "lengths") else seen.lengths.usual
            if usual and series.stated(key).length is None and not (PER_OBJECT.search(key) or series.is_stated(key)):
                subject, unit = (f"a step of {key}", "steps") if seen.sequences else (key, "records")
                yield from self.dissenters(
                    seen.lengths, usual, partial(_has, subject, "value"), f"{unit} have {usual:,}"
                )

    def not_checked(self, seen: Observations) -> Iterator[str]:
        everything = seen.each(SeriesProfile)
        few = [s.origin.path for s in everything if s.profile.keys and s.profile.everyone.total < FEWEST_TO_COMPARE]
        if few and not all(series.spec or series.origin.task for series in everything):
            yield (
                f"Odd lengths and absent features in {some_of(few, shown=3)}: it takes {FEWEST_TO_COMPARE} "
                "records to tell what is usual. State it with --spec."
            )
        if any(series.profile.has_too_many_keys for series in everything):
            yield f"The lengths and values of the keys beyond the first {MOST_KEYS:,}, unless a spec states them."


class FeatureAbsent(ComparingRule):
    name = "feature-absent"
    severity = "warning"
    finds = "A record without a feature that nearly all other records have, or all the other shards."
    symptom = "A parser that has no default for the feature fails at that record."
    fix = f"Write the feature, or give the parser a default value. {_HOW_TO_LEAVE_OUT}"
    errors = ("Feature: ... is required but could not be found",)

    def judge(self, series: SeriesProfile) -> Iterator[Located]:
        required = set(series.profile.nearly_required())
        for key, seen in series.profile.keys.items():
            is_lacked_by_a_file = series.differs_by_file(key, "presence") and 2 * seen.records >= seen.presence.total
            if (key in required or is_lacked_by_a_file) and series.stated(key).required is None:
                yield from self.dissenters(seen.presence, PRESENT, partial(_lacks, key), "records have it")


def _lacks(key: str, state: int) -> str:
    return f"{key} has no kind and no values" if state == BLANK else f"there is no {key}"


class ValueNotFinite(ComparingRule):
    name = "value-not-finite"
    severity = "warning"
    finds = (
        "A NaN or an infinity among the floats of a feature, encoded or not. Where many have them, it is one finding."
    )
    symptom = "The loss turns NaN, unless the input pipeline fills such values in."
    fix = (
        f"Fill the value in before writing. {_HOW_TO_LEAVE_OUT} A feature whose spec has a `min` or a `max` must be "
        "finite."
    )
    errors = ("Model diverged with loss = NaN", "Tensor had NaN values")

    def examined(self, batch: InspectedBatch) -> int:
        columns = batch.batch.other_features.columns if EXAMPLES.applies(batch) else ()
        return len(batch) if any(part.kind == "float" for c in columns for part in c.steps or [c]) else 0

    def judge(self, series: SeriesProfile) -> Iterator[Located]:
        for key, seen in series.profile.keys.items():
            for records, what in ((seen.nan, "NaN"), (seen.infinite, "an infinity")):
                if not records.total or series.stated(key).has_range or series.holds_boxes(key):
                    continue
                if records.total <= MOST_NAMED and not seen.is_common(records):
                    yield from ((place, self.defect(f"{key} holds {what}")) for place in records.places[1])
                else:
                    message = (
                        f"{key} holds {what} in {records.total:,} records, of {series.profile.everyone.total:,}; "
                        "this is harmless if it stands for a missing value that the input pipeline fills in"
                    )
                    defect = Defect(self.name, message, identity=f"{key} holds {what}", records=records.total)
                    yield records.places[1][0], defect


class RawSizeMismatch(ComparingRule):
    name = "raw-size-mismatch"
    finds = (
        "Raw pixels, or another array stored as bytes, whose number of bytes does not fit the size that the record or "
        "the spec states. Where no size is stated, one that differs from nearly all others is a warning."
    )
    symptom = "The reshape after `decode_raw` fails at that record."
    fix = (
        "Convert every image to one mode, such as RGB, before writing its bytes. `recordkit repair` leaves out the "
        "records with this error. For a warning it needs a spec: run `recordkit info PATH --save-spec spec.json`, "
        "and then `recordkit repair PATH -o OUT --spec spec.json`."
    )
    errors = ("Input to reshape is a tensor with ... values, but the requested shape has",)

    def examined(self, batch: InspectedBatch) -> int:
        if not EXAMPLES.applies(batch):
            return 0
        spec = spec_for(batch)
        if (
            batch.origin.contents.raw
            or (spec and any(expected.bytes is not None for expected in spec.features.values()))
            or any(map(holds_arrays, batch.batch.other_features.columns))
        ):
            return len(batch)
        return len(batch.having(_is_raw)) if batch.origin.task else 0

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        """The decoder holds pixels to the size that their record states, so such records must be decoded."""
        record_violations(self, batch, violations.wrong_sizes)
        return batch.records if batch.origin.contents.raw else ()

    def judge(self, series: SeriesProfile) -> Iterator[Located]:
        for key, seen in series.profile.keys.items():
            is_judged = key in series.sized or series.stated(key).bytes is not None or series.is_decoded(key)
            if not (is_judged or series.is_stated(key)) and (usual := seen.array_size):
                yield from self.dissenters(
                    seen.sizes, usual, partial(_has, key, "byte"), f"of its values have {usual:,}"
                )


def _is_raw(record: Inspection) -> bool:
    return record.sample.image_format in ("raw", "RAW") and bool(record.sample.width)


class ValueOutOfRange(Rule):
    name = "value-out-of-range"
    finds = "A number outside the range that `--spec` or TFDS's `features.json` states. NaN is outside every range."
    symptom = "An embedding lookup or a loss fails at that record; on a GPU it may silently give zeros or NaN."
    fix = "Correct the value, or widen the range if it is meant. `recordkit repair --spec` leaves the record out."
    errors = ("indices[...] = ... is not in [0, ...)", "Received a label value of ... which is outside the valid range")
    subject = Subject(lambda batch: (spec := spec_for(batch)) and any(e.has_range for e in spec.features.values()))
    evidence = (SeriesProfile,)

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        record_violations(self, batch, violations.values_out_of_range)
        return ()

    def not_checked(self, seen: Observations) -> Iterable[str]:
        return unexamined_features(seen.each(SeriesProfile), seen.policy)
