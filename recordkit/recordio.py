"""A stand-in for `mxnet.recordio`: the same names, signatures, bytes and channel order."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from io import IOBase
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordkit import storage
from recordkit.containers import recordio as _framing
from recordkit.containers.window import Window
from recordkit.core.errors import BadRecordError, MissingFileError, RecordkitError, UsageError, bad_record
from recordkit.core.sample import Defect
from recordkit.core.text import decode_text, numbered_lines
from recordkit.images import opencv
from recordkit.images.probe import ImageError

__all__ = ["IRHeader", "MXIndexedRecordIO", "MXRecordIO", "pack", "pack_img", "unpack", "unpack_img"]


class IRHeader(NamedTuple):
    """The header of an image record. `label` is a number or an array; `pack` sets `flag` to match."""

    flag: int
    label: Any
    id: int
    id2: int


class MXRecordIO:
    """Reads (`flag="r"`) or writes (`"w"`) records in order. Safe to pickle and to carry across a fork."""

    def __init__(self, uri: storage.PathLike, flag: str) -> None:
        self.is_open = False
        self.uri, self.flag = storage.as_path(uri), flag
        if flag not in ("r", "w"):
            raise UsageError(f"Invalid flag {flag}; it must be 'r' or 'w'")
        self.writable = flag == "w"
        self.open()

    def open(self) -> None:
        """Open the file again after `close`."""
        self._position = 0
        if self.writable:
            self._output: IO[bytes] = storage.open_in_place(self.uri)
        elif stored := storage.stat(self.uri):
            self._reader = storage.RangeReader(stored)
        else:
            raise MissingFileError(f"{self.uri}: no such file")
        self.is_open = True

    def close(self) -> None:
        """Close the file. A `with` block does so too."""
        if self.is_open:
            self.is_open = False
            (self._output if self.writable else self._reader).close()

    def reset(self) -> None:
        """Go back to the first record. A file that is being written is emptied."""
        self.close()
        self.open()

    def write(self, buf: bytes) -> None:
        """Append one record."""
        self._require(writable=True)
        self._position += self._output.write(_framing.frame(buf.encode() if isinstance(buf, str) else bytes(buf)))

    def read(self) -> bytes | None:
        """The next record, or None at the end. Raises BadRecordError."""
        self._require(writable=False)
        return None if self._position >= self._reader.size else self._read_at(self._position, None)

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        if self.writable and self.is_open:
            raise RecordkitError(f"{self.uri} is open for writing, and a copy would write over it")
        return {name: value for name, value in self.__dict__.items() if not isinstance(value, IOBase)}

    def _require(self, writable: bool) -> None:
        if not self.is_open or self.writable != writable:
            raise RecordkitError(f"{self.uri} is not open for {'writing' if writable else 'reading'}")

    def _read_at(self, offset: int, key: Any) -> bytes:
        end, payload = _framing.read_record(Window.for_one_record(self._reader), offset)
        if isinstance(payload, Defect):
            raise bad_record(payload, self.uri, key, offset, keyed=True)
        self._position = end
        return payload


class MXIndexedRecordIO(MXRecordIO):
    """Reads or writes records by key. `keys` lists them, and `idx` maps each to its offset."""

    def __init__(
        self, idx_path: storage.PathLike, uri: storage.PathLike, flag: str, key_type: Callable[[Any], Any] = int
    ) -> None:
        self.is_open = False
        self.idx_path, self.key_type = storage.as_path(idx_path), key_type
        super().__init__(uri, flag)

    def open(self) -> None:
        """Open the file and its index again after `close`."""
        self.keys: list[Any] = []
        self.idx: dict[Any, int] = {}
        if self.writable:
            self._index_output = storage.open_in_place(self.idx_path)
        else:
            self._read_index()
        super().open()

    def close(self) -> None:
        """Close the file and its index."""
        if self.is_open and self.writable:
            self._index_output.close()
        super().close()

    def seek(self, idx: Any) -> None:
        """Make the record with this key the next that `read` gives."""
        self._require(writable=False)
        self._position = self.idx[idx]

    def tell(self) -> int:
        """The offset of the next record."""
        return self._position

    def read_idx(self, idx: Any) -> bytes:
        """The record with this key. Safe under threads. Raises KeyError for an unknown key, and BadRecordError."""
        self._require(writable=False)
        return self._read_at(self.idx[idx], idx)

    def write_idx(self, idx: Any, buf: bytes) -> None:
        """Append one record, and enter it in the index under this key."""
        key, offset = self.key_type(idx), self.tell()
        self.write(buf)
        self._index_output.write(f"{key}\t{offset}\n".encode())
        self.idx[key] = offset
        self.keys.append(key)

    def _read_index(self) -> None:
        number = 0
        try:
            for number, line in numbered_lines(decode_text(storage.read_bytes(self.idx_path))):  # noqa: B007
                text, offset = line.split("\t")[:2]
                self.keys.append(key := self.key_type(text))
                self.idx[key] = int(offset)
        except ValueError:
            raise RecordkitError(
                f"{self.idx_path}: line {number or 1} is not a key, a tab and an offset; "
                f"`recordkit index --overwrite {self.uri}` rebuilds it"
            ) from None


def pack(header: Any, s: bytes) -> bytes:
    """Put an IRHeader, or a tuple like one, in front of `s`."""
    _, label, identifier, id2 = header
    labels = label if isinstance(label, numbers.Number) else np.asarray(label, np.float32).ravel().tolist()
    return _framing.pack(labels, identifier, bytes(s), id2)  # type: ignore[arg-type]


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """The header and the rest. The label is a float, or a float32 array if `flag` is above 0."""
    packed = _framing.unpack(s)
    if packed is None:
        raise BadRecordError(f"a record of {len(s)} bytes is too short for its image header")
    header = IRHeader(*_framing.HEADER.unpack_from(s))
    return header._replace(label=np.array(packed.labels, np.float32)) if packed.is_vector else header, packed.body


def pack_img(header: Any, img: NDArray[Any], quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """Encode a BGR, BGRA or grey array, and pack it. For ".png", `quality` is the compression level."""
    return pack(header, opencv.encode(np.asarray(img), img_fmt, quality))


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, NDArray[Any]]:
    """The header and the pixels in BGR order. `iscolor` is 1 for colour, 0 for grey, -1 for as stored."""
    header, data = unpack(s)
    try:
        return header, opencv.decode(data, iscolor)
    except ImageError as error:
        raise BadRecordError(f"the image of the record with id {header.id} cannot be decoded: {error}") from None
