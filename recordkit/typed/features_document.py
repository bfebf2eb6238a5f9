"""Writing the `features.json` of TensorFlow Datasets: a new one, or one in which some features have changed."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any

from recordkit.typed.description import Description, Shape, TypedFeature
from recordkit.typed.features_json import CLASSES, ENCODINGS, open_node

Node = dict[str, Any]

_MESSAGES = {"classLabel": "ClassLabel", "image": "ImageFeature", "video": "VideoFeature"}
_ENCODING_NAMES = {encoding: name for name, encoding in ENCODINGS.items()}


def new_document(description: Description) -> str:
    return _to_text(_dict_node(list(description.features.values()), 0, 0))


def changed_document(text: str, changed: Iterable[TypedFeature]) -> str:
    """With these images and class labels stated anew. All else stays, such as comments and unknown classes."""
    root = json.loads(text, object_hook=_with_content_parsed)
    for feature in changed:
        node, names = root, iter(feature.path)
        while (opened := open_node(node))[1] in ("featuresdict", "sequence"):
            node = opened[2]["feature"] if opened[1] == "sequence" else opened[2]["features"][next(names)]
        (_, class_name), (key, content) = _leaf_node(feature, is_video=opened[1] == "video").items()
        if "type" in node:  # The older form.
            node |= {"type": class_name, "content": content, "proto_cls": f"tensorflow_datasets.{_MESSAGES[key]}"}
        else:
            for spelling in [name for name, value in node.items() if isinstance(value, dict)]:
                del node[spelling]
            node |= {"pythonClassName": class_name, key: content}
    return _to_text(root)


def _with_content_parsed(node: Node) -> Node:
    """Some versions keep a node's content as JSON inside a string, and all read it without."""
    return node | {"content": json.loads(node["content"])} if isinstance(node.get("content"), str) else node


def _to_text(root: Node) -> str:
    return json.dumps(root, indent=4) + "\n"


def _node(class_name: str, content: Node) -> Node:
    module, key = CLASSES[class_name]
    return {"pythonClassName": f"tensorflow_datasets.core.features.{module}.{class_name}", key: content}


def _dict_node(features: Sequence[TypedFeature], depth: int, levels: int) -> Node:
    """The features share the first `depth` names of their paths, and their first `levels` sequences."""
    members: dict[str, list[TypedFeature]] = {}
    for feature in features:
        members.setdefault(feature.path[depth], []).append(feature)
    return _node("FeaturesDict", {"features": {n: _member_node(own, depth + 1, levels) for n, own in members.items()}})


def _member_node(features: Sequence[TypedFeature], depth: int, levels: int) -> Node:
    first = features[0]
    if len(first.levels) > levels and (level := first.levels[levels]).key == "/".join(first.path[:depth]):
        content = {"feature": _member_node(features, depth, levels + 1), "length": str(level.length or -1)}
        return _node("Dataset" if level.kind == "dataset" else "Sequence", content)
    return _leaf_node(first) if len(first.path) == depth else _dict_node(features, depth, levels)


def _leaf_node(feature: TypedFeature, is_video: bool = False) -> Node:
    shape: Shape = (feature.levels[-1].length, *feature.shape) if is_video else feature.shape
    content: Node = {"shape": {"dimensions": [str(-1 if n is None else n) for n in shape]}, "dtype": feature.dtype}
    classes = {"numClasses": str(feature.classes)}
    if feature.encoding == "image":
        content |= {"encodingFormat": feature.image_format or "", "useColormap": feature.is_mask}
        if feature.classes is not None:
            return _node("LabeledImage", content | {"label": classes})
        return _node("Video" if is_video else "Image", content)
    if feature.classes is not None:
        return _node("ClassLabel", classes)
    if feature.encoding == "text":
        return _node("Text", {})
    if feature.box_format:
        return _node("BBoxFeature", content)
    return _node("Tensor", content | {"encoding": _ENCODING_NAMES[feature.encoding]})
