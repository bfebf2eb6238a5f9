"""Finding the images of a file under whatever keys they are, from its first records."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from recordkit.core.sample import Defect, Feature, Features
from recordkit.schemas.contents import Mistake
from recordkit.schemas.example import EXAMPLE, SEQUENCE, AnyExample
from recordkit.schemas.own_keys import USUAL_IMAGE_KEYS, USUAL_LABEL_KEYS, GuessedKeys
from recordkit.schemas.raw_pixels import RawLayout, fit_layout, single_bytes
from recordkit.specs.profile import PER_OBJECT, is_image

_VALUES_LOOKED_AT = 8
_TENSOR_OR_SOUND = (b"\x08", b"RIFF")


def fit(schema: AnyExample, records: Sequence[Features]) -> AnyExample:
    values: dict[str, list[bytes]] = defaultdict(list)
    for record in records:
        for key, feature in record.items():
            values[key] += byte_values(feature)[:_VALUES_LOOKED_AT]
    images = [key for key, found in values.items() if 2 * sum(map(is_image, found)) >= max(1, sum(map(bool, found)))]
    may_be_empty = [key for key, found in values.items() if found and not nearly_all(list(map(bool, found)))]
    if (main := schema.keys.get("image")) and 2 * sum(_is_no_single_image(r.get(main)) for r in records) > len(records):
        # The name of a key counts for less than what the records hold under it, such as the frames of a clip.
        schema, main = SEQUENCE if SEQUENCE.recognise(records[0]) else EXAMPLE, None
    raw = [
        layout
        for key, found in values.items()
        if key not in images and max(map(len, found), default=0) >= 16
        if (layout := fit_layout(key, records, trusts_channels=key == main or key in USUAL_IMAGE_KEYS))
    ]
    if main in USUAL_IMAGE_KEYS and any(layout.key == main for layout in raw):
        schema = EXAMPLE  # One encoded image among raw pixels is the record at fault, and does not decide the schema.
    # Records with boxes under unknown keys stay plain Examples, since a sample would show them without their boxes.
    if schema == EXAMPLE and not any(map(PER_OBJECT.search, values)):
        schema = _guess_keys(records, [key for key in images if key not in may_be_empty], raw) or schema
    further = tuple(key for key in images if key not in schema.keys.values())
    schema = schema.knowing(images=further, may_be_empty=tuple(may_be_empty), raw=tuple(raw))
    if clips := [key for key in further if nearly_all([_is_clip_in_one_step(r.get(key)) for r in records])]:
        schema = schema.knowing(mistake=_frames_in_one_step(clips[0]))
    others = {key: found for key, found in values.items() if key not in schema.keys.values()}
    may_be_typed = any(value.startswith(_TENSOR_OR_SOUND) for found in others.values() for value in found)
    if further or may_be_typed or any(map(SEQUENCE.recognise, records)):
        from recordkit.schemas.described import inferred  # Tables and photos are spared the import.

        schema = schema.knowing(inferred=inferred(records, others, further))
    return schema


def _is_no_single_image(feature: Feature | None) -> bool:
    if feature is None or feature.kind is None:
        return False
    return feature.kind == "sequence" or len(feature.values) > 1


def _is_clip_in_one_step(feature: Feature | None) -> bool:
    return bool(feature and feature.kind == "sequence" and len(feature.values) == 1 < len(byte_values(feature)))


def _frames_in_one_step(key: str) -> Mistake:
    message = (
        f"All frames of a clip lie in one step of {key}, so a parser that takes a frame from each step fails. "
        "Add a Feature to the feature list for each frame."
    )
    defect = Defect("shape-mismatch", f"{key} has one step, which holds all the frames", severity="warning")
    return Mistake("frames-in-one-step", message, defect)


def byte_values(feature: Feature) -> list[bytes]:
    """The values of a list of bytes, or those of all steps of a feature list."""
    if feature.kind == "sequence":
        return [value for step in feature.values for value in byte_values(step)]
    return feature.values if feature.kind == "bytes" else []


def _guess_keys(records: Sequence[Features], images: list[str], raw: list[RawLayout]) -> GuessedKeys | None:
    """A record has one image if only one key holds any, or if one of several keys has a usual name."""
    layouts = {layout.key: layout for layout in raw if 2 * sum(map(bool, map(layout.shape, records))) > len(records)}
    single = [key for key in [*images, *layouts] if nearly_all([single_bytes(r, key) is not None for r in records])]
    chosen = [key for key in single if key in USUAL_IMAGE_KEYS] or (single if len(images) + len(raw) == 1 else [])
    if not chosen:
        return None
    keys = {"image": chosen[0]}
    if chosen[0] in layouts and len(sides := layouts[chosen[0]].size_keys) > 1:
        keys |= {"height": sides[0], "width": sides[1]}
    for key in reversed(USUAL_LABEL_KEYS):
        labels = [record.get(key, Feature(None, [])) for record in records]
        if nearly_all([kind == "int64" and len(values) == 1 and values[0] >= 0 for kind, values in labels]):
            keys["label"] = key
    return GuessedKeys(keys, holds_raw_pixels=chosen[0] in layouts)


def nearly_all(truths: Sequence[bool]) -> bool:
    """The first records are few, and one or two of them may be the very faults that an audit is to find."""
    return any(truths) and truths.count(False) <= max(1, len(truths) // 10)
