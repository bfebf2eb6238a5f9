"""The rules that hold values to their dtype, shape and encoding. `check.check_typed` finds their defects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from recordkit.core.findings import Located
from recordkit.rules.features.profiles import SeriesProfile
from recordkit.rules.features.stated import description_for
from recordkit.rules.features.values import ComparingRule
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.rule import Rule, Subject


class ShapeMismatch(ComparingRule):
    name = "shape-mismatch"
    finds = (
        "A value, or a decoded image, that cannot have the shape and the dtype that `features.json` or a spec states. "
        "Where nothing is stated, it is a warning about a tensor, a frame or a sound that is unlike the others."
    )
    symptom = "Reshaping or batching fails at that record, or a cast silently changes its values."
    fix = (
        "Mend the script that wrote it. `recordkit repair` leaves out the records with this error. For a warning it "
        "needs a spec, which `recordkit info PATH --save-spec spec.json` writes."
    )
    errors = ("Input to reshape is a tensor with ... values", "Type mismatch between parsed tensor ... and dtype")
    subject = Subject(description_for)

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        """This marks it as a rule about single records, which conversions run too."""
        return ()

    def judge(self, series: SeriesProfile) -> Iterator[Located]:
        for form in series.forms.values():
            for disagreement in form.disagreements():
                yield from self.dissenters(*disagreement)


class ValueUndecodable(Rule):
    name = "value-undecodable"
    finds = (
        "A serialized tensor, a zlib value or a WAV file that is cut short or is something else. Also a WAV file that "
        "`tf.audio.decode_wav` refuses, among others that it reads."
    )
    symptom = "Decoding fails at that record."
    fix = "Write the value again, and a sound as 16-bit PCM. `recordkit repair` leaves the record out."
    errors = ("Could not parse `serialized` as TensorProto", "Bad audio format for WAV: Expected 1 (PCM)")
    subject = Subject(
        lambda batch: (
            (description := description_for(batch))
            and any(feature.encoding in ("zlib", "tensor", "wav") for feature in description.features.values())
        )
    )


class StepsMisaligned(Rule):
    name = "steps-misaligned"
    finds = (
        "Members of one sequence or episode that differ in length, or ragged rows that do not add up. For feature "
        "lists that merely have one length in the other records, it is a warning."
    )
    symptom = "Slicing the steps fails, or each frame is paired with the action of another step."
    fix = (
        "Mend the script that wrote it. `recordkit repair` leaves the record out, as nothing tells which step is lost."
    )
    errors = ("All components must have the same size in the 0th dimension", "do not form a valid RaggedTensor")
    subject = Subject(
        lambda batch: (description := description_for(batch)) and any(f.levels for f in description.features.values())
    )


class EpisodeEmpty(Rule):
    name = "episode-empty"
    finds = "An episode without steps."
    symptom = "Code that takes its first or last step fails."
    fix = "`recordkit repair` leaves it out."
    subject = Subject(lambda batch: (description := description_for(batch)) and description.has_episodes)


class EpisodeFlags(Rule):
    name = "episode-flags"
    severity = "warning"
    finds = "An episode whose `is_first` is not set on its first step alone, or whose `is_last` is not on its last."
    symptom = "Once the steps of many episodes are in one stream, windows and returns run from one into the next."
    fix = "Set the flags in the script that writes the episodes. Loaders that take whole episodes do not need them."
    subject = Subject(lambda batch: (description := description_for(batch)) and description.flags)
