"""The features of a TFDS folder that is being written, from those of the inputs and what the options do to them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from recordkit import storage
from recordkit.classes.table import ClassTable
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.core.text import some_of
from recordkit.layout.tfds import INFO_FILE
from recordkit.layout.tfds_files import SideFiles, with_classes
from recordkit.rules.policy import FixOptions
from recordkit.schemas.schema import Schema, Task
from recordkit.sources.inputs import Inputs
from recordkit.targets import pictures
from recordkit.targets.checks import EXIF, MAX_SIDE, QUALITY, SHORT_SIDE
from recordkit.targets.target import Job
from recordkit.typed.description import Description, Level, TypedFeature


def why_not_alike(inputs: Inputs) -> str | None:
    """What keeps one features.json from describing all the inputs."""
    schemas = {file.path: inputs.schemas[file.path] for file in inputs.readable_files}
    unlisted = [path for path, schema in schemas.items() if not schema.contents.stated_split]
    if others := unlisted + [dataset.path for dataset in inputs.datasets]:
        return f"no {INFO_FILE} lists {others[0]}"
    try:
        if schemas:
            _merged(_side_files_by_folder(inputs), next(iter(schemas.values())))
    except RecordkitError as error:
        return str(error)
    return None


def describe_output(job: Job, schema: Schema, is_copied: bool, earlier: SideFiles | None) -> SideFiles:
    """`earlier` is the dataset in the output folder, if some of its splits stay."""
    settings, classes, notes = job.settings, job.inputs.classes, job.report.notes
    if is_copied:
        fixes = FixOptions(max_side=settings[MAX_SIDE], short_side=settings[SHORT_SIDE], quality=settings[QUALITY])
        described = _side_files_by_folder(job.inputs)
        # The boxes of the schema move with its image, if that is the fixes' work.
        moved = schema.keys.get("yxyx") if pictures.divide_work(fixes, schema)[0].change_images else None
        notes += _notes_on_pictures((own for own in _features_of(described.values()) if own.key != moved), fixes)
        turned = schema.keys.get("image") if settings[EXIF] == "upright" else None
        for folder, own in described.items():
            scaled = (pictures.restated(feature, fixes) for feature in own.description.features.values())
            described[folder] = own.restated(
                replace(new, shape=(None, None, *new.shape[2:])) if new.key == turned else new for new in scaled
            )
    else:
        described = {"the new records": SideFiles.new(_usual_description(schema.task), job.folder)}
    described = {name: _relabelled(own, schema, classes, classes.is_renumbered) for name, own in described.items()}
    if earlier:
        described = {f"the splits in {job.folder}": _relabelled(earlier, schema, classes, False)} | described
    try:
        merged = _merged(described, schema)
    except RecordkitError as error:
        raise UsageError(f"one TFDS dataset cannot hold both, since {error}; choose another folder") from None
    final = merged.description.features
    if keys := sorted({own.key for own in _features_of(described.values()) if own.shape != final[own.key].shape}):
        notes.append(f"These images differ in size, so no size is stated for them: {some_of(keys)}.")
    return merged


def _side_files_by_folder(inputs: Inputs) -> dict[str, SideFiles]:
    folders = dict.fromkeys(storage.parent(file.path) for file in inputs.readable_files)
    return {folder: SideFiles.read(folder) for folder in folders}


def _features_of(described: Iterable[SideFiles]) -> list[TypedFeature]:
    return [feature for files in described for feature in files.description.features.values()]


def _relabelled(files: SideFiles, schema: Schema, classes: ClassTable, is_renumbered: bool) -> SideFiles:
    feature = files.description.features.get(schema.key_of_classes)
    if feature is None or feature.classes is None:
        return files
    names, count = classes.stored.names, max((entry.id or 0 for entry in classes.kept), default=0) + 1
    if not (names or is_renumbered):  # The table then knows only the classes that some record has.
        names, count = dict(enumerate(feature.class_names)), max(count, feature.classes)
    return files.restated([with_classes(feature, names, count)])


def _merged(described: Mapping[str, SideFiles], schema: Schema) -> SideFiles:
    """The first, made to hold the records of all. Raises RecordkitError."""
    (first, merged), *others = described.items()
    for name, other in others:
        try:
            merged = merged.joined(other, schema.key_of_classes)
        except RecordkitError as error:
            raise RecordkitError(f"{first} and {name} differ in {error}") from None
    return merged


def _notes_on_pictures(features: Iterable[TypedFeature], fixes: FixOptions) -> Iterator[str]:
    scaled, left = dict[str, None](), dict[str, None]()
    for feature in features:
        if pictures.is_scaled(feature):
            height, width, _ = shape = pictures.restated(feature, fixes).shape
            if shape != feature.shape and height and width:
                scaled[f"{feature.key} to {width}x{height}"] = None
        elif len(feature.shape) > 1 or not (feature.box_format or "REL").startswith("REL"):
            left[feature.key] = None
    if scaled:
        yield f"Scaled {some_of(scaled, shown=12)}."
    if left and fixes != FixOptions():
        yield f"These are no pictures, so they keep their values and their size: {some_of(left, shown=12)}."


def _usual_description(task: Task | None) -> Description:
    """The features that TFDS's own datasets have for a task, as yet without classes. The task's schema encodes them."""
    label = TypedFeature("label", "int64", classes=0, minimum=-1, maximum=-1)
    features = [
        TypedFeature("image", "uint8", (None, None, 3), "image"),
        TypedFeature("image/filename", "string", encoding="text"),
    ]
    of_objects = []
    if task == "detection":
        features.append(TypedFeature("image/id", "int64"))
        box = TypedFeature("bbox", "float32", (4,), box_format="REL_YXYX")
        of_objects = [box, label, TypedFeature("area", "int64"), TypedFeature("is_crowd", "bool")]
    elif task == "segmentation":
        features.append(TypedFeature("segmentation_mask", "uint8", (None, None, 1), "image", classes=0, is_mask=True))
    else:
        features.append(label)
    features = [replace(feature, path=(feature.key,)) for feature in features]
    for one in of_objects:
        features.append(replace(one, key=f"objects/{one.key}", path=("objects", one.key), levels=(Level("objects"),)))
    return Description({feature.key: feature for feature in features})
