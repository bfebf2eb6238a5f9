"""One id and one name for each class of an export, whichever of the two the records give."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from recordkit.core.sample import ClassKey
from recordkit.core.text import quoted
from recordkit.layout.labelmap import LabelMap
from recordkit.rules.labels.counts import counts_from_zero


class Classes:
    def __init__(self, pairs: Counter[ClassKey], known: Mapping[int, str], first_label: int | None) -> None:
        """`known` are the names of a label map. `first_label` is None unless ids must count from 1, as COCO's do."""
        is_from_zero = first_label == 0 or (
            first_label == 1 and counts_from_zero(pairs, LabelMap(dict(known)) if known else None, None)
        )
        shift = int(is_from_zero)
        self.notes = [f"Class ids are shifted by {shift}, so that they count from 1."] if shift else []
        self.ids: dict[ClassKey, int] = {}
        self.names: dict[int, str] = {}
        homeless: list[ClassKey] = []
        for (label, name), _ in pairs.most_common():
            if label is not None and first_label is not None and label + shift < 1:
                homeless.append((label, name))
            elif label is not None and (name is None or self.names.setdefault(label + shift, name) == name):
                self.ids[label, name] = label + shift
            elif name is not None:
                homeless.append((label, name))
        if first_label is not None and shift + first_label == 1:  # Else the label map counts differently.
            self.names = {label + shift: name for label, name in known.items() if label + shift > 0} | self.names
        by_name = {name: label for label, name in self.names.items()}
        highest = max([0, *self.names, *self.ids.values()])
        for label, name in sorted(homeless, key=lambda pair: (pair[1] or "", pair[0] or 0)):
            title = name or str(label)
            own = self.ids[label, name] = by_name.setdefault(title, highest + 1)
            self.names[own], highest = title, max(highest, own)
            if label is not None:
                self.notes.append(f"Id {label} is invalid or taken for {quoted(title)}, which gets id {own}.")
        digits = len(str(max(self.ids.values(), default=0)))  # Padded, so that folders sort as their labels do.
        for label in self.ids.values():
            self.names.setdefault(label, f"{label:0{digits}}" if first_label is None else str(label - shift))
