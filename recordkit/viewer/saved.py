"""The index of record files, kept in the cache, so that a dataset that was viewed before opens whole at once."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from recordkit.classes.own import InputClasses, classes_of_inputs
from recordkit.containers.cache import CachedColumns, cached
from recordkit.containers.recordio.index import index_file
from recordkit.core.version import VERSION
from recordkit.engine.details import Details
from recordkit.engine.index import Index
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import FileRows

Classes = Mapping[str, InputClasses]

_OF_THE_INDEX = ("sizes", "is_readable", "is_whole", "object_rows", "object_keys")
_OF_DETAILS = ("sizes", "box_rows", "box_keys", "boxes")


def saved_index(inputs: Inputs, build: Callable[[Classes], Index]) -> Index:
    """What a dataset's files or a mask's values mean depends on more than any stamp tells, so those are built anew."""
    files, classes = inputs.readable_files, classes_of_inputs(inputs)
    schemas = [inputs.schemas[file.path] for file in files]
    if inputs.datasets or not files or any(schema.task == "segmentation" for schema in schemas):
        return build(classes)
    purpose = f"view 1 of {VERSION}: {[(schema.name, schema.task, sorted(schema.keys.items())) for schema in schemas]}"
    indexes = filter(None, (index_file(file) for file in files if file.is_recordio))
    sources = [*(file.stored for file in files), *indexes]
    return _loaded(cached(purpose, sources, lambda: _columns_of(build(classes), inputs, classes)), inputs, classes)


def _columns_of(index: Index, inputs: Inputs, classes: Classes) -> Iterator[dict[str, Any]]:
    """The cache holds only int64, so other arrays lie there as their bytes. `facts` tells how to read them."""
    parts = [part for part in index.parts if isinstance(part, FileRows)]
    yield from ({"offsets": part.offsets, "numbers": part.numbers} for part in parts)
    arrays = {name: getattr(index, name) for name in _OF_THE_INDEX}
    arrays |= {f"details-{name}": getattr(index.details, name) for name in _OF_DETAILS}
    arrays["names"] = np.frombuffer(index.details.names, np.uint8)
    yield from ({name: _as_words(array.tobytes())} for name, array in arrays.items())
    numbers = {file.path: number for number, file in enumerate(inputs.files)}
    files_of_classes = {own: numbers[path] for path, own in classes.items()}
    facts = {
        "arrays": {name: (array.dtype.str, array.shape) for name, array in arrays.items()},
        "parts": [(numbers[part.file.path], part.has_keys) for part in parts],
        "keys": [(files_of_classes[own], *key) for own, key in index.keys],
        "has_masks": index.details.has_masks,
    }
    yield {"facts": _as_words(json.dumps(facts).encode())}


def _loaded(columns: CachedColumns, inputs: Inputs, classes: Classes) -> Index:
    facts, files = json.loads(columns["facts"].tobytes()), inputs.files
    arrays = {
        name: columns[name].view(dtype)[: int(np.prod(shape))].reshape(shape)
        for name, (dtype, shape) in facts["arrays"].items()
    }
    places = zip(
        *(np.split(columns[name], arrays["sizes"].cumsum()[:-1]) for name in ("offsets", "numbers")), strict=True
    )
    parts = [
        FileRows(inputs.origin(files[number]), files[number], offsets, numbers, has_keys)
        for (number, has_keys), (offsets, numbers) in zip(facts["parts"], places, strict=True)
    ]
    for own in set(classes.values()):
        own.learn(None, {})
    of_details = {name: arrays[f"details-{name}"] for name in _OF_DETAILS}
    return Index(
        parts=[*parts],
        keys=[(classes[files[number].path], (label, name)) for number, label, name in facts["keys"]],
        details=Details(names=arrays["names"].tobytes(), has_masks=facts["has_masks"], **of_details),
        named=[],
        highest_image_id=0,
        _hashes=[],
        **{name: arrays[name] for name in _OF_THE_INDEX},
    )


def _as_words(data: bytes) -> Any:
    return np.frombuffer(data + b" " * (-len(data) % 8), np.int64)
