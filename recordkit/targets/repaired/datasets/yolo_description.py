"""Making the copy of a data.yaml or obj.data lead to the copied files, and not back to the originals."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Mapping
from typing import Any

from recordkit import storage
from recordkit.core.text import Aside
from recordkit.sources.yolo import description, layout
from recordkit.sources.yolo.description import Config
from recordkit.targets.repaired.datasets.editor import Copy, Splice, edit_lines, spliced

_NAMES_ENTRY = re.compile(r"""(?m)^\s*names\s*[=:][ \t]*["']?([^\s\[{#"'][^\r\n"'#]*)""")


def describing_files(path: str, config: Config) -> list[str]:
    """The description, and then the file of class names that it refers to, if there is one."""
    found = layout.descriptions(path, storage.walk(path))[:1] if storage.is_folder(path) else [path]
    entries = [entry.strip() for file in found for entry in _NAMES_ENTRY.findall(storage.read_text(file))]
    places = (description.locate(entry, Config(config.root, {})) for entry in entries)
    return found + [place for place in places if place and storage.is_file(place)]


def point_at_the_copy(path: str, config: Config, places: Mapping[str, str | None], copy: Copy) -> None:
    """`places` tell where each entry of a split leads."""
    if storage.suffix(path) in (".yaml", ".yml"):
        copy.edit_text(path, lambda text: _edited_yaml(text, path, config, places, copy))
    elif storage.suffix(path) == ".data":
        copy.edit_text(path, lambda text: edit_lines(text, lambda line: _edited_setting(line, copy)))
    if storage.full_path(path) in copy.contents:
        copy.notes.append(Aside(f"The paths in {storage.name(path)} are changed, so that they lead to the copy."))


def _edited_setting(line: str, copy: Copy) -> str:
    key, _, value = (part.strip() for part in line.partition("="))
    is_copied = storage.is_absolute(value) and storage.full_path(value) in copy.files
    return f"{key} = {copy.path_of(value)}" if is_copied else line


def _edited_yaml(text: str, path: str, config: Config, places: Mapping[str, str | None], copy: Copy) -> str:
    """Without `path`, Ultralytics starts from the folder of the file, wherever that is moved to."""
    import yaml

    home, splices = storage.parent(copy.tree.name_of(path) or "."), list[Splice]()
    has_base = config.base not in (None, "")
    document: Any = yaml.compose(text, yaml.BaseLoader)
    for key, value in document.value:
        if key.value == "path" and has_base:
            if document.flow_style:
                splices.append((value.start_mark.index, value.end_mark.index, '""'))
            else:
                rest = re.compile(r"[^\r\n]*\r?\n?").match(text, value.end_mark.index)
                splices.append((key.start_mark.index, rest.end() if rest else value.end_mark.index, ""))
        if key.value not in config.splits:
            continue
        for entry in value.value if isinstance(value, yaml.SequenceNode) else [value]:
            place = places.get(entry.value)
            if place is None or (name := copy.tree.name_of(place)) is None:
                continue
            relative = posixpath.relpath(name, home)
            is_full = storage.is_absolute(entry.value)
            if (has_base or is_full or not copy.tree.is_in_place(place)) and relative != entry.value:
                splices.append((entry.start_mark.index, entry.end_mark.index, json.dumps(relative, ensure_ascii=False)))
    return spliced(text, set(splices))
