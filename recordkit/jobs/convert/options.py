"""The options that all converters share."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from typing import Any, TypedDict

from recordkit import storage
from recordkit.containers.compression import COMPRESSIONS, Compression
from recordkit.core.errors import UsageError, require_at_least, require_choice
from recordkit.core.limits import DEFAULT_MAX_LOSS
from recordkit.jobs.losses import check_max_loss
from recordkit.rules.policy import EXIF_FRAMES
from recordkit.schemas.catalog import SCHEMAS
from recordkit.sources.classes import Renames, parse_renames


class Keywords(TypedDict, total=False):
    """The fields of Options, for the signatures of the public functions."""

    name: str | None
    shards: int | None
    schema: str
    label_map: storage.PathLike | None
    rename: Renames
    masks: bool
    keypoints: bool
    keep_empty: bool
    strict: bool
    max_loss: float
    max_side: int | None
    exif: str
    val_fraction: float | None
    compression: Compression | None
    seed: int
    overwrite: bool
    resume: bool
    fast: bool
    jobs: int | None
    ray: str | None
    quiet: bool


@dataclass(frozen=True, kw_only=True)
class Options:
    name: str | None = None
    shards: int | None = None
    schema: str = "odapi"
    label_map: storage.PathLike | None = None
    rename: Renames = ()
    masks: bool = False
    keypoints: bool = False
    keep_empty: bool = False
    strict: bool = False
    max_loss: float = DEFAULT_MAX_LOSS
    max_side: int | None = None
    exif: str = "auto"
    val_fraction: float | None = None
    compression: Compression | None = None
    seed: int = 0
    overwrite: bool = False
    resume: bool = False
    fast: bool = False
    jobs: int | None = None
    ray: str | None = None
    quiet: bool = False

    def __post_init__(self) -> None:
        require_choice("--schema", self.schema, tuple(schema.name for schema in SCHEMAS if schema.is_writable))
        require_choice("--exif", self.exif, EXIF_FRAMES)
        require_choice("--compression", self.compression, COMPRESSIONS)
        require_at_least("--shards", self.shards, 1)
        require_at_least("--max-side", self.max_side, 1)
        check_max_loss(self.max_loss)
        _ = self.renames
        if self.val_fraction is not None and not 0 <= self.val_fraction < 1:
            raise UsageError(f"--val-fraction must be at least 0 and below 1, not {self.val_fraction}")
        if self.schema == "slim" and (self.masks or self.keypoints):
            raise UsageError("the slim schema has no place for masks or keypoints; use --schema odapi")
        if self.name is not None and not re.fullmatch(r"\w[\w.+= -]{0,150}", self.name):
            raise UsageError(f"--name {self.name!r} becomes a file name; use letters, digits and . _ -")

    @functools.cached_property
    def renames(self) -> dict[str, str]:
        return parse_renames(self.rename or ())

    def for_manifest(self) -> dict[str, Any]:
        """Those that shape the shards."""
        names = (
            "schema",
            "masks",
            "keypoints",
            "keep_empty",
            "max_side",
            "exif",
            "val_fraction",
            "compression",
            "seed",
            "fast",
        )
        return {name: getattr(self, name) for name in names} | {"rename": self.renames}
