"""Finding the images of a file under whatever keys they are, from its first records."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from recordkit.core.sample import Feature, Features
from recordkit.schemas.example import EXAMPLE, AnyExample
from recordkit.schemas.own_keys import USUAL_IMAGE_KEYS, USUAL_LABEL_KEYS, GuessedKeys
from recordkit.schemas.raw_pixels import RawLayout, fit_layout, single_bytes
from recordkit.specs.profile import PER_OBJECT, is_image

_VALUES_LOOKED_AT = 8


def fit(schema: AnyExample, records: Sequence[Features]) -> AnyExample:
    values: dict[str, list[bytes]] = defaultdict(list)
    for record in records:
        for key, feature in record.items():
            values[key] += byte_values(feature)[:_VALUES_LOOKED_AT]
    images = [key for key, found in values.items() if 2 * sum(map(is_image, found)) >= max(1, sum(map(bool, found)))]
    may_be_empty = [key for key in images if not _nearly_all([bool(value) for value in values[key]])]
    main = schema.keys.get("image")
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
    return schema.knowing(images=further, may_be_empty=tuple(may_be_empty), raw=tuple(raw))


def byte_values(feature: Feature) -> list[bytes]:
    """The values of a list of bytes, or those of all steps of a feature list."""
    if feature.kind == "sequence":
        return [value for step in feature.values for value in byte_values(step)]
    return feature.values if feature.kind == "bytes" else []


def _guess_keys(records: Sequence[Features], images: list[str], raw: list[RawLayout]) -> GuessedKeys | None:
    """A record has one image if only one key holds any, or if one of several keys has a usual name."""
    layouts = {layout.key: layout for layout in raw if 2 * sum(map(bool, map(layout.shape, records))) > len(records)}
    single = [key for key in [*images, *layouts] if _nearly_all([single_bytes(r, key) is not None for r in records])]
    chosen = [key for key in single if key in USUAL_IMAGE_KEYS] or (single if len(images) + len(raw) == 1 else [])
    if not chosen:
        return None
    keys = {"image": chosen[0]}
    if chosen[0] in layouts and len(sides := layouts[chosen[0]].size_keys) > 1:
        keys |= {"height": sides[0], "width": sides[1]}
    for key in reversed(USUAL_LABEL_KEYS):
        labels = [record.get(key, Feature(None, [])) for record in records]
        if _nearly_all([kind == "int64" and len(values) == 1 and values[0] >= 0 for kind, values in labels]):
            keys["label"] = key
    return GuessedKeys(keys, holds_raw_pixels=chosen[0] in layouts)


def _nearly_all(truths: Sequence[bool]) -> bool:
    """The first records are few, and one or two of them may be the very faults that an audit is to find."""
    return any(truths) and truths.count(False) <= max(1, len(truths) // 10)
