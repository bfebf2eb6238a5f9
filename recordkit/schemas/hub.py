"""Images and their labels in the columns of a Parquet file, as datasets on the Hugging Face Hub have them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from recordkit.containers.columns import PATH, Columns, Field, named_classes
from recordkit.containers.files import Format
from recordkit.core.sample import Defect, Feature, Features, Outline, Sample
from recordkit.core.text import plural, some_of, text_of
from recordkit.layout.labelmap import LabelMap
from recordkit.schemas.decode import from_features
from recordkit.schemas.keyed import KeyedSchema
from recordkit.schemas.own_keys import USUAL_IMAGE_KEYS
from recordkit.schemas.raw_pixels import single_bytes
from recordkit.schemas.roles import ONLY_CLASS
from recordkit.schemas.schema import Schema

_MASKS = ("mask", "annotation", "label", "labels", "segmentation", "segmentation_mask", "seg_map", "label_map")
_LABELS = ("label", "labels", "class", "target", "category")
_BOXES = ("bbox", "bboxes", "boxes", "box")
_CATEGORIES = ("category", "category_id", "categories", "label", "labels", "class", "class_id", "classes", "name")
_OF_OBJECTS = {
    "crowd": ("int64", ("iscrowd", "is_crowd")),
    "area": ("float", ("area",)),
    "whole_area": ("int64", ("area",)),
    "difficult": ("int64", ("difficult",)),
    "truncated": ("int64", ("truncated",)),
    "view": ("bytes", ("view",)),
    "mask": ("bytes", ("segmentation", "mask")),
}
_OF_DETECTION = {"number": "image_id", "width": "width", "height": "height"}
_ABSENT = Feature(None, [])


class HubSchema(KeyedSchema):
    """The columns are known by their types and their usual names. Nothing states a box's form; COCO's is taken."""

    format: Format = "parquet"

    def __init__(self, columns: Columns, image: str) -> None:
        self._fields = fields = columns.fields
        self.keys = keys = {"image": image, "name": image + PATH}
        names: dict[int, str] = {}
        mask, label = self._find(_MASKS, lambda field: field.is_image and not field.depth, image), self._find_label()
        boxes, category = self._find_boxes()
        if category or (boxes and not mask and not label):
            self.task, keys["yxyx"] = "detection", boxes
            if category:
                keys["labels" if fields[category].kind == "int64" else "names"] = category
                names = named_classes(fields[category])
            self._find_details(_prefix(boxes))
            self.first_label = int(bool(names) and 0 not in names)
        elif mask:
            self.task, keys["mask"], names = "segmentation", mask, dict(columns.mask_classes)
        elif label:
            self.task, keys["label_name" if fields[label].is_text else "label"] = "classification", label
            names, self.lowest_expected_label = named_classes(fields[label]), 1
        else:  # No other schema holds these, so they are copied as the Examples that they are read as.
            self.task, self.format = "unlabelled", "tfrecord"
            if numbers := self._find(_LABELS, lambda field: field.kind == "float" and field.depth < 2):
                self.task, keys["numbers"] = "regression", numbers
        self.name = f"hub-{self.task}"
        self.classes = LabelMap(names).with_keypoints(columns.keypoints) if names else None

    def _find(self, keys: Iterable[str], fits: Callable[[Field], object], other_than: str = "") -> str:
        return next((key for key in keys if key != other_than and key in self._fields and fits(self._fields[key])), "")

    def _find_boxes(self) -> tuple[str, str]:
        """The column of the boxes and that of their classes. Either is empty if there is none."""
        found = [
            (key, self._find_category(_prefix(key)))
            for key, field in self._fields.items()
            if key.rpartition("/")[2] in _BOXES and field.depth == 2 and field.kind in ("int64", "float")
        ]
        return max(found, key=lambda keys: bool(keys[1]), default=("", ""))

    def _find_category(self, prefix: str) -> str:
        """Several ClassLabels without a usual name are attributes, as the blur and the pose of a face are."""
        usual = [prefix + name for name in _CATEGORIES]
        named = [key for key, field in self._fields.items() if field.names and field.depth and key.startswith(prefix)]
        ordered = [*(key for key in usual if key in named), *usual, *(named if len(named) == 1 else ())]
        return self._find(ordered, lambda field: field.depth == 1 and (field.kind == "int64" or field.is_text))

    def _find_details(self, prefix: str) -> None:
        fields, keys = self._fields, dict(self.keys)
        self.object_keys = frozenset(key for key, field in fields.items() if field.depth and key.startswith(prefix))
        for role, (kind, names) in _OF_OBJECTS.items():
            found = [key for name in names if (key := prefix + name) in fields and fields[key].kind == kind]
            if found and fields[found[0]].depth == 1:
                keys[role] = found[0]
        plain = {key for key, field in fields.items() if replace(field, dtype="") == Field("int64")}
        keys |= {role: key for role, key in _OF_DETECTION.items() if key in plain}
        if points := self._find([prefix + "keypoints"], lambda field: field.depth == 2 and field.kind != "bytes"):
            keys["points"] = points
        self.keys = keys

    def _find_label(self) -> str:
        named = [key for key, field in self._fields.items() if field.names and "/" not in key]
        ordered = [*(key for key in _LABELS if key in named), *named, *_LABELS]
        return self._find(
            ordered, lambda own: (own.kind == "int64" and own.depth < 2) or (own.is_text and not own.depth)
        )

    @property
    def has_only_one_class(self) -> bool:
        return self.is_detection and not self.keys.keys() & {"labels", "names"}

    def read_sample(self, features: Features) -> Sample:
        keys, boxes = self.keys, features.get(self.keys.get("yxyx", ""), _ABSENT)
        odd = next((len(box.values) for box in boxes.values if len(box.values) != 4), None)
        if boxes.kind:
            rows = [box.values for box in boxes.values] if odd is None else []
            corners = [value for x, y, width, height in rows for value in (y, x, y + height, x + width)]
            features = features | {keys["yxyx"]: Feature("float", corners)}
        sample = from_features(features, self)
        sample.name = sample.name or text_of(single_bytes(features, "file_name") or b"") or None
        if odd is not None:
            message = f"a box in {keys['yxyx']} has {plural(odd, 'number')}, not 4"
            sample.objects, sample.defects = None, (Defect("length-mismatch", message),)
        elif self.task == "detection":
            self._complete_objects(sample, features)
        elif self.task == "regression":
            sample.vector = features.get(keys["numbers"], _ABSENT).values
        return sample

    def _complete_objects(self, sample: Sample, features: Features) -> None:
        sample.in_pixels, objects = True, sample.objects or ()
        only_class = ONLY_CLASS if self.has_only_one_class else None
        for thing in objects:
            thing.name, thing.notation = only_class or thing.name, "corner and size"
            if isinstance(thing.mask, bytes) and thing.mask[:1] in (b"", b"[", b"{"):
                thing.mask = Outline(thing.mask) if thing.mask else None
        points = features.get(self.keys.get("points", ""), _ABSENT).values
        if len(points) == len(objects):
            for thing, own in zip(objects, points, strict=True):
                thing.keypoints = own.values or None
        elif points:
            message = f"{self.keys['points']} has {plural(len(points), 'list')} for {plural(len(objects), 'box')}"
            sample.defects += (Defect("length-mismatch", message),)


def _prefix(key: str) -> str:
    return key[: key.rfind("/") + 1]


def hub_schema(columns: Columns) -> Schema | None:
    """None unless each row has an image. Of several images that are not its mask, one must have a usual name."""
    images = [key for key, field in columns.fields.items() if field.is_image and not field.depth]
    usual = [key for key in (*USUAL_IMAGE_KEYS, "pixel_values") if key in images]
    others = [key for key in images if key not in _MASKS]
    chosen = usual or (others if len(others) == 1 else [])
    if not chosen:
        return None
    schema = HubSchema(columns, chosen[0])
    further = (key for key, field in columns.fields.items() if field.is_image and key not in schema.keys.values())
    return schema.knowing(images=tuple(further))


def notes_on_columns(tables: Iterable[tuple[Columns, Schema]]) -> Iterator[str]:
    """What reading makes of boxes without classes, and of the columns that are not the image or its labels."""
    changed: dict[str, dict[str, None]] = defaultdict(dict)
    about_boxes: dict[str, str] = {}
    for columns, schema in tables:
        if isinstance(schema, HubSchema) and schema.has_only_one_class:
            about_boxes[schema.keys["yxyx"]] = f"has no classes beside it, so every box is of the class {ONLY_CLASS!r}"
        for key, field in columns.fields.items():
            if schema.task not in (None, "detection") and key.rpartition("/")[2] in _BOXES and field.depth:
                about_boxes[key] = "is not read as boxes, for want of a list for each box and a list of classes"
            if (field.change or field.names) and key not in schema.keys.values():
                changed[field.change or "read as ids, whose names only Parquet output keeps"][key] = None
    yield from (f"The column {key} {remark}." for key, remark in about_boxes.items())
    for change, keys in changed.items():
        yield f"An Example has no type for these columns, so they are {change}: {some_of(keys, len(keys), 12)}."
