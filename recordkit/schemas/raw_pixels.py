"""Pixels that are stored as they lie in memory, beside features that state their size."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recordkit.core.sample import Defect, Features
from recordkit.core.text import plural

IMAGE_CHANNELS = (1, 3, 4)
_VALUE_SIZES = (1, 2, 4, 8)
_PIXEL_SIZES = frozenset(channels * size for channels in IMAGE_CHANNELS for size in _VALUE_SIZES)
_SIDE_NAMES = (("height", "width"), ("rows", "cols"), ("rows", "columns"), ("h", "w"))
_CHANNEL_NAMES = ("channels", "depth", "channel", "num_channels", "n_channels", "c", "d")
_IMAGE_KEY = re.compile(r"(?i)ima?g|pixel|rgba")
_FEWEST_PIXELS = 16  # Fewer bytes match some product of two numbers by chance.


class RawLayout(NamedTuple):
    key: str
    size_keys: tuple[str, ...]
    """The keys whose values are the dimensions: a height, a width and perhaps channels, or one whole shape."""
    factors: frozenset[int] = _PIXEL_SIZES
    """What their product may be multiplied by, for channels that are not stated and for values of several bytes."""

    def dimensions(self, features: Features) -> list[int] | None:
        dimensions = []
        for key in self.size_keys:
            kind, values = features.get(key, (None, []))
            if kind != "int64" or not (2 <= len(values) <= 4 if len(self.size_keys) == 1 else len(values) == 1):
                return None
            dimensions += values
        return dimensions

    def factor(self, features: Features) -> int | None:
        """How many bytes a record has for each of the values that it states, if that is a usual number."""
        data, dimensions = single_bytes(features, self.key), self.dimensions(features)
        if not data or not dimensions or min(dimensions) <= 0 or math.prod(dimensions) < _FEWEST_PIXELS:
            return None
        factor, rest = divmod(len(data), math.prod(dimensions))
        return factor if not rest and factor in (_PIXEL_SIZES if len(dimensions) == 2 else _VALUE_SIZES) else None

    def shape(self, features: Features) -> tuple[int, int, int] | None:
        """Height, width and channels, if the record holds an image with a byte for each value."""
        data, dimensions = single_bytes(features, self.key), self.dimensions(features)
        if not data or not dimensions or len(dimensions) > 3 or min(dimensions) <= 0:
            return None
        height, width, *stated = dimensions
        channels, rest = divmod(len(data), height * width)
        is_image = not rest and channels in IMAGE_CHANNELS and stated in ([], [channels])
        if channels == 4 and not stated and not _IMAGE_KEY.search(self.key):
            return None  # It is as likely to be one float32 for each place.
        return (height, width, channels) if is_image else None

    def defect(self, features: Features) -> Defect | None:
        """An absent or mistyped feature is left to the rules about those."""
        data, dimensions = single_bytes(features, self.key), self.dimensions(features)
        if data is None or dimensions is None:
            return None
        count, stated = math.prod(dimensions), "x".join(map(str, dimensions))
        if min(dimensions) >= 0 and any(len(data) == count * factor for factor in self.factors):
            return None
        needed = f"{count * min(self.factors):,}" if len(self.factors) == 1 else f"a multiple of {count:,}"
        if len(self.factors) == 1 and min(self.factors) > 1:
            stated += f", at the {min(self.factors)} bytes each that the other records have,"
        names = ", ".join(self.size_keys)
        message = f"{self.key} has {plural(len(data), 'byte')}, but its size ({names}) of {stated} calls for {needed}"
        return Defect("raw-size-mismatch", message)


def single_bytes(features: Features, key: str) -> bytes | None:
    kind, values = features.get(key, (None, []))
    return values[0] if kind == "bytes" and len(values) == 1 else None


def fit_layout(key: str, records: Sequence[Features], trusts_channels: bool) -> RawLayout | None:
    """The size features that explain how many bytes most of the records have under a key, if any do.

    With `trusts_channels`, pixels that fit the height and width are held to the stated channels too.
    """
    best, most = None, len(records) // 2
    for size_keys in _size_keys(records, key):
        factors = Counter(filter(None, (RawLayout(key, size_keys).factor(record) for record in records)))
        if factors.total() > most:
            # A file may mix grey and colour on purpose. One record that differs is a mistake.
            usual = {factor for factor, count in factors.items() if count > max(1, len(records) // 10)}
            best, most = RawLayout(key, size_keys, frozenset(usual or factors)), factors.total()
    if best and trusts_channels and len(best.size_keys) == 2:
        for size_keys in _size_keys(records, key):
            stated = RawLayout(key, size_keys, frozenset({1}))
            sizes = [dimensions for record in records if (dimensions := stated.dimensions(record))]
            if size_keys[:-1] == best.size_keys and sizes and all(size[2] in IMAGE_CHANNELS for size in sizes):
                # A stated 3 with 4 bytes a pixel is a mistake; with 12 it means values of four bytes.
                per_value = {factor // sizes[0][2] for factor in best.factors if not factor % sizes[0][2]}
                return stated._replace(factors=frozenset(per_value.intersection(_VALUE_SIZES) or {1}))
    return best


def _size_keys(records: Sequence[Features], key: str) -> Iterator[tuple[str, ...]]:
    """The sets of keys that may state a size. Those that are named like `key` come first, and the fuller ones too."""
    integers = {name for record in records[:4] for name, feature in record.items() if feature.kind == "int64"}
    by_lower = {name.lower(): name for name in sorted(integers)}
    for name in sorted(by_lower, key=lambda name: name[:3] != key[:3].lower()):
        if name.endswith(("shape", "size", "dims")):
            yield (by_lower[name],)
        for height, width in _SIDE_NAMES:
            if name.endswith(height) and (prefix := name.removesuffix(height)) + width in by_lower:
                sides = by_lower[name], by_lower[prefix + width]
                for start, channels in itertools.product(dict.fromkeys((prefix, "")), _CHANNEL_NAMES):
                    if start + channels in by_lower:
                        yield *sides, by_lower[start + channels]
                yield sides
