"""The rule about keypoints."""

from __future__ import annotations

from collections.abc import Iterator

from recordkit.core.sample import Defect
from recordkit.rules.boxes.geometry import describe_origin
from recordkit.rules.inspection import Inspection
from recordkit.rules.rule import Rule, Subject


class KeypointsInvalid(Rule):
    name = "keypoints-invalid"
    finds = (
        "Keypoints that are not finite x, y, visibility triples, as many as their class has. In a source dataset "
        "this is a warning unless they are converted with `--keypoints`."
    )
    symptom = "Keypoints land on the wrong joints or objects, or a reshape fails."
    fix = "Correct the annotation. The converters drop the object."
    subject = Subject(
        lambda batch: batch.origin.task == "detection",
        lambda record: any(thing.keypoints for thing in record.sample.objects or ()),
    )

    def check(self, record: Inspection) -> Iterator[Defect]:
        most = record.policy.keypoints
        # Trainers of boxes never read a dataset's keypoints, so those are errors only once they are to be written.
        is_in_use = most is not None or not record.policy.is_source
        for index, thing in record.readable_objects():
            points, is_error = thing.keypoints or [], is_in_use
            triples = list(zip(points[0::3], points[1::3], points[2::3], strict=False))
            if thing.keypoints_expected:
                problem = f"{len(points)} keypoint values are not 3 for each of {thing.keypoints_expected} points"
            elif len(points) % 3 or (most is not None and len(triples) > most):
                problem = f"{len(points)} keypoint values are not x, y, visibility" + (
                    f" for up to {most} points" if most else ""
                )
            # In shards, the Object Detection API itself marks a point that is not labelled with NaN.
            elif not all(abs(x) < 1e30 and abs(y) < 1e30 for x, y, seen in triples if seen or most is not None):
                problem = "a keypoint is not finite"
            elif not all(seen in (0, 1, 2) for _, _, seen in triples):
                problem, is_error = "a keypoint's visibility is not 0, 1 or 2", most is not None
            else:
                continue
            yield self.defect(describe_origin(thing) + problem, index, None if is_error else "warning")
