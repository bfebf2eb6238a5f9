"""What is known of one file's Examples beyond the keys of their schema."""

from __future__ import annotations

from dataclasses import dataclass

from recordkit.schemas.raw_pixels import RawLayout
from recordkit.specs.spec import Spec
from recordkit.typed.description import Description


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
