"""The typed features of a file: as a description states them, or else as its first records suggest."""

from __future__ import annotations

import copy
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from recordkit.core.sample import Features
from recordkit.schemas.example import EXAMPLE, AnyExample
from recordkit.schemas.fitting import byte_values, nearly_all
from recordkit.schemas.own_keys import OwnKeys
from recordkit.schemas.roles import KINDS, SCALARS
from recordkit.specs.spec import Expected
from recordkit.specs.typed import flat_spec, typed_feature
from recordkit.typed import tensors, wav
from recordkit.typed.description import Description, TypedFeature

_INFERRED = "the other records"
_FEWEST_TO_GROUP, _MOST_LISTS = 8, 100


def held_to(schema: AnyExample, description: Description) -> AnyExample:
    """The schema that the keys suggest, less the roles that their stated types rule out."""
    features, before = description.features, schema.contents
    keys = {role: key for role, key in schema.keys.items() if key not in features or _can_play(role, features[key])}
    lost = schema.keys.keys() - keys.keys()
    if "image" in lost:
        schema = EXAMPLE
    elif lost & {"label", "labels", "yxyx"} or ("yxyx" in keys and "labels" in keys and keys["labels"] not in features):
        schema = OwnKeys({"image": keys["image"]})
    elif lost:
        schema = copy.copy(schema)
        schema.keys = keys
    typed = {key for one in features.values() if one.dtype != "string" for key in one.stored_keys}
    images = [key for key in before.images if key not in typed]
    images += [feature.values_key for feature in features.values() if feature.encoding == "image"]
    boxes = features.get(schema.keys.get("yxyx", ""))
    return schema.knowing(**vars(before)).knowing(
        description=description,
        inferred=None,
        mistake=None,
        spec=flat_spec(description),
        images=tuple(key for key in images if key not in schema.keys.values()),
        raw=tuple(layout for layout in before.raw if layout.key not in typed or layout.key == schema.keys.get("image")),
        box_format=(boxes and boxes.box_format) or before.box_format,
    )


def _can_play(role: str, feature: TypedFeature) -> bool:
    if feature.kind != KINDS[role] or len(feature.levels) > (role not in SCALARS):
        return False
    if role in ("image", "mask"):
        return feature.dtype != "float32" and len(feature.shape) <= 3
    return not feature.is_encoded and not (feature.optional and role == "label")


def inferred(
    records: Sequence[Features], values: Mapping[str, list[bytes]], images: Collection[str]
) -> Description | None:
    """Images, tensors and sounds among some `values` of each key, and the feature lists that have one length."""
    groups, features = _groups(records), {}
    for key, found in values.items():
        present = [record[key] for record in records if key in record and record[key].kind]
        is_list = 2 * sum(feature.kind == "sequence" for feature in present) > len(present)
        is_single = nearly_all([len(byte_values(feature)) == 1 for feature in present])
        expected = Expected("bytes", is_list, length=1 if is_single else None, group=groups.get(key))
        filled = list(filter(None, found))
        if key in images:
            expected = replace(expected, encoding="image")
        elif 2 * sum(map(wav.is_wav, filled)) > len(filled):
            # If decode_wav refuses most of them, they were meant for another reader.
            is_for_tensorflow = 2 * list(map(wav.refusal, filled)).count(None) >= len(filled)
            expected = replace(expected, encoding="wav", dtype="float32" if is_for_tensorflow else "int32")
        elif 2 * sum(map(_is_tensor, filled)) > len(filled):
            expected = replace(expected, encoding="tensor")
        elif key in groups:
            kinds = (step.kind for feature in present if feature.kind == "sequence" for step in feature.values)
            kind = next((kind for kind in kinds if kind in ("float", "int64")), "bytes")
            expected = replace(expected, kind=kind)
        else:
            continue
        features[key] = replace(typed_feature(key, expected), optional=True, is_inferred=True)
    return Description(features, _INFERRED) if features else None


def agreed(descriptions: Iterable[Description]) -> Description:
    """For each key, what most shards of a series suggest. A small shard may hold little but the odd records."""
    votes: dict[str, Counter[TypedFeature]] = defaultdict(Counter)
    for description in descriptions:
        for key, feature in description.features.items():
            votes[key][feature] += 1
    return Description({key: counts.most_common(1)[0][0] for key, counts in votes.items()}, _INFERRED)


def _is_tensor(value: bytes) -> bool:
    try:
        return value.startswith(b"\x08") and bool(tensors.decode(value))
    except ValueError:
        return False


def _groups(records: Sequence[Features]) -> dict[str, str]:
    """For each feature list that has as many steps as another in nearly all records, the first of their group."""
    steps: dict[str, list[int]] = defaultdict(lambda: [-1] * len(records))
    for row, record in enumerate(records if len(records) >= _FEWEST_TO_GROUP else ()):
        for key, (kind, values) in record.items():
            if kind == "sequence" and all(step.kind != "bytes" or len(step.values) == 1 for step in values):
                steps[key][row] = len(values)
    members: dict[str, list[str]] = {}
    for key in sorted(steps)[:_MOST_LISTS]:
        alike = (
            one for one in members if nearly_all([a == b > 1 for a, b in zip(steps[key], steps[one], strict=True)])
        )
        members.setdefault(next(alike, key), []).append(key)
    return {key: first for first, keys in members.items() if len(keys) > 1 for key in keys}
