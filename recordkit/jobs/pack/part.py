"""Pack's task: check some images and write them as one part of the .rec."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from recordkit import storage
from recordkit.containers import recordio
from recordkit.containers.files import PEEK_BLOCK, RecordFile
from recordkit.containers.window import Window
from recordkit.core.findings import Location
from recordkit.core.sample import Defect
from recordkit.jobs.losses import Outcome, refusal
from recordkit.rules.fixes import Fixes
from recordkit.rules.labels import check_float32
from recordkit.rules.policy import Policy
from recordkit.schemas.packs import ClassPack
from recordkit.schemas.schema import Change
from recordkit.sources.dataset import read_image
from recordkit.sources.labelled import Item

_FIXES = Fixes(change_images=False)


class Origin(NamedTuple):
    """One SOURCE. The items of a .rec have the offsets of their records in place of image paths."""

    path: str
    schema: ClassPack
    pack: RecordFile | None = None


class PartTask(NamedTuple):
    origins: Sequence[Origin]
    items: Sequence[Item]
    policy: Policy
    path: str


@dataclass
class Part:
    outcome: Outcome = field(default_factory=Outcome)
    size: int = 0
    offsets: list[int] = field(default_factory=list)
    keys: list[int | None] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    """The class of each image; -1 where its label is none."""
    sizes: set[tuple[int, int]] = field(default_factory=set)


def write_part(task: PartTask) -> Part:
    """The records' ids are left at 0, since their keys depend on the refusals in the parts before."""
    part = Part()
    with storage.open_output(task.path) as write:
        for payload in _payloads(task, part):
            record = recordio.frame(payload)
            write(record)
            part.offsets.append(part.size)
            part.size += len(record)
    return part


def _payloads(task: PartTask, part: Part) -> Iterator[bytes]:
    windows: dict[int, Window] = {}
    for item in task.items:
        origin = task.origins[item.origin]
        place = Location(origin.path, item.key if origin.pack else None, item.offset, item.name or None)
        if origin.pack and item.origin not in windows:
            windows[item.origin] = origin.pack.window(PEEK_BLOCK >> 4)
        image = item.defect or check_float32(item.labels) or _read(item, windows.get(item.origin))
        if isinstance(image, Defect):
            part.outcome.refuse(place, [refusal(image)])
            continue
        sample = origin.schema.sample_of(item.labels, image)
        fixed = part.outcome.process(place, sample, task.policy, _FIXES)
        if fixed.sample is None:
            continue
        payload = recordio.pack(item.labels if len(item.labels) > 1 else item.labels[0], 0, image)
        if origin.schema.is_detection and any(defect.action for defect in fixed.defects):
            payload = origin.schema.edit(payload, None, Change(sample, fixed.sample, fixed.kept))
        part.keys.append(None if origin.pack else item.key)
        part.labels.append(-1 if sample.label is None else sample.label)
        if len(part.sizes) < 2:
            part.sizes.add(fixed.frame)
        yield payload


def _read(item: Item, window: Window | None) -> bytes | Defect:
    if window is not None:
        packed = recordio.read_packed(window, item.offset or 0)
        return packed if isinstance(packed, Defect) else packed.body
    return read_image(item.image, item.size)
