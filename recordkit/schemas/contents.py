"""What is known of one file's Examples beyond the keys of their schema."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from recordkit.core.sample import Defect
from recordkit.schemas.raw_pixels import RawLayout
from recordkit.specs.spec import Spec

if TYPE_CHECKING:
    from recordkit.typed.description import Description


class Mistake(NamedTuple):
    """What the writer got wrong in all records: one diagnosis, and one finding for each series."""

    name: str
    message: str
    defect: Defect


@dataclass(frozen=True)
class Contents:
    images: tuple[str, ...] = ()
    """The keys that hold encoded images, apart from the one that becomes the sample's image."""
    may_be_empty: tuple[str, ...] = ()
    """Those of them that are often empty bytes, which then stand for no image."""
    raw: tuple[RawLayout, ...] = ()
    spec: Spec | None = None
    """What TFDS's features.json states."""
    description: Description | None = None
    """The same, as typed features."""
    stated_records: int | None = None
    """What TFDS's dataset_info.json states of this shard, as is `stated_split`."""
    stated_split: str | None = None
    unread: tuple[str, ...] = ()
    """Sentences about the side files that could not be used."""
    inferred: Description | None = None
    """The typed features that the first records suggest."""
    box_format: str = "REL_YXYX"
    """The order and the units of the boxes that lie in one flat list."""
    mistake: Mistake | None = None

    @property
    def typed(self) -> Description | None:
        return self.description or self.inferred
