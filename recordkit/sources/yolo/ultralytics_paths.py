"""Where Ultralytics looks for the files that a data.yaml names. It follows each path to the letter."""

from __future__ import annotations

import contextlib
import functools
import json
import os
from collections.abc import Iterable, Iterator
from typing import Any

from recordkit import storage
from recordkit.core.sample import Defect
from recordkit.core.text import quoted
from recordkit.sources.listings import files_in
from recordkit.sources.yolo.description import Config, data_folder, locate_splits

_RULE = "trainer-cannot-read"
_TYPES: dict[str, Any] = {"path": str, "train": str | list, "val": str | list, "test": str | list, "names": list | dict}


def description_defects(config: Config) -> Iterator[Defect]:
    import yaml

    def bad(key: str, problem: str) -> Defect:
        return Defect(_RULE, config.line_of(key) + problem)

    if not config.key_lines:
        message = "Ultralytics needs a data.yaml with `train`, `val` and `names`, and none was found here"
        yield Defect(_RULE, message, severity="warning" if storage.suffix(config.path) != ".data" else None)
        return
    try:
        content = yaml.safe_load(storage.read_text(config.path))  # Our own loader has held it to the limits.
    except (yaml.YAMLError, ValueError) as error:
        yield Defect(_RULE, f"Ultralytics cannot load it: {str(error).splitlines()[0]}")
        return
    content = {key: None if value == "None" else value for key, value in content.items()}
    for key, kind in _TYPES.items():
        if content.get(key) is not None and not isinstance(content[key], kind):
            wanted = "list the names themselves" if key == "names" else "put a path there, in quotes"
            yield bad(key, f"`{key}` is {quoted(content[key])}, which Ultralytics refuses; {wanted}")
    val = "validation" if "validation" in content and "val" not in content else "val"
    for key, stand_in in (("train", "train"), (val, "test")):
        if key not in content or not (content[key] or content.get(stand_in)):
            yield bad(key, f"it has no `{key}`; Ultralytics needs both `train` and `val`")
    if max(config.names) >= len(config.names):
        yield bad("names", f"the ids of `names` must run from 0 to {len(config.names) - 1} without a gap")
    base, found = _base(config, content.get("path")), locate_splits(config)
    for split in ("train", val):
        for entry in config.splits.get(split, ()):
            spellings = [entry, entry.removeprefix("../")] if isinstance(content[split], str) else [entry]
            tried = (text if storage.is_absolute(text) else storage.join(base, text) for text in spellings)
            place, ours = next(filter(config.can_name, tried), None), found[entry]
            if place and ours and storage.absolute(place) == storage.absolute(ours):
                if storage.is_folder(place) and not files_in(place):
                    yield bad(split, f"`{split}` is {quoted(entry)}, which holds no image")
            elif ours and base != config.root and not storage.is_absolute(entry):
                yield bad(
                    "path",
                    f"`path` is {quoted(config.base)}, so from this working folder Ultralytics looks for `{split}` in "
                    f"{storage.full_path(base)}; set `path` to {storage.full_path(data_folder(config))}",
                )
            else:
                advice = f"; set it to {storage.relative(ours, base)}" if ours else ""
                yield bad(split, f"`{split}` is {quoted(entry)}, which is not in {base}{advice}")


def _base(config: Config, path: object) -> str:
    """A relative `path` starts from the working folder, or else from Ultralytics' own folder of datasets."""
    if storage.is_remote(config.root):  # It is going to be downloaded or unpacked, to a place that we do not know.
        return data_folder(config)
    if not path or not isinstance(path, str):
        return config.root
    if os.path.exists(path):
        return path
    from platformdirs import user_config_dir

    home = os.path.expanduser(os.environ.get("YOLO_CONFIG_DIR") or user_config_dir(roaming=True))
    datasets = "datasets"
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        datasets = json.loads(storage.read_bytes(os.path.join(home, "Ultralytics", "settings.json")))["datasets_dir"]
    return storage.join(str(datasets), path)


class SeenImages:
    """The path by which Ultralytics comes upon each image. It derives the path of the labels from that text."""

    def __init__(self, config: Config) -> None:
        self._real_folder = functools.cache(storage.absolute)
        self._paths: dict[str, str] = {}
        for place in filter(None, dict.fromkeys(locate_splits(config).values())):
            self._paths |= {self._key(path): path for path in self._paths_in(storage.absolute(place), place)}

    def get(self, image: str) -> str | None:
        return self._paths.get(self._key(image))

    def _key(self, image: str) -> str:
        """An image that is a link is not followed."""
        return f"{self._real_folder(storage.parent(image))}/{storage.name(image)}"

    def _paths_in(self, real: str, place: str) -> Iterable[str]:
        if storage.is_folder(place):
            return (storage.join(real, name) for name in files_in(place))
        lines = storage.read_bytes(place).decode("utf-8-sig", "replace").strip().splitlines()
        lines = [line for line in lines if "\0" not in line and (line[:2] == "./" or not storage.is_remote(line))]
        folder = storage.parent(real)
        if storage.is_remote(place):  # The working folder is not known, so the most fortunate one is assumed.
            return (storage.join(folder, line) for line in lines)
        return (storage.join(folder, line) if line.startswith("./") else line for line in lines)
