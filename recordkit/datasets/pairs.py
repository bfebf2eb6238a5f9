"""Face verification files as a PyTorch dataset."""

from __future__ import annotations

from typing import Any

from torch.utils.data import Dataset

from recordkit import storage
from recordkit.containers import verification
from recordkit.core.errors import BadRecordError, RecordkitError, require_choice
from recordkit.core.text import plural, printable
from recordkit.datasets.items import DECODINGS, Transform, decode_image
from recordkit.images.content import describe
from recordkit.images.probe import ImageError


class VerificationPairs(Dataset[tuple[Any, Any, bool]]):
    """`(image, image, same)` from lfw.bin and its kin. No code in the pickle is ever run.

    `transform` is applied to each image, and `decode` is as in MXRecordDataset.
    """

    def __init__(self, path: storage.PathLike, transform: Transform | None = None, *, decode: str = "auto") -> None:
        require_choice("decode", decode, DECODINGS)
        self._path, self._decode, self.transform = storage.as_path(path), decode, transform
        data = storage.read_bytes(self._path)
        try:
            self._images, self._same = verification.parse(data)
        except ValueError as error:
            cause = f"it is {what}" if (what := describe(data)) not in (None, "text") else str(error)
            raise RecordkitError(printable(f"{self._path} is refused as a verification file: {cause}")) from None

    def __len__(self) -> int:
        return len(self._same)

    def __getitem__(self, index: int) -> tuple[Any, Any, bool]:
        pair = range(len(self))[index]
        return self._image(pair, 0), self._image(pair, 1), self._same[pair]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._path!r}, {plural(len(self), 'pair')})"

    def _image(self, pair: int, side: int) -> Any:
        try:
            image, _ = decode_image(self._images[2 * pair + side], self._decode, applies_exif=True)
        except ImageError as error:
            message = f"{self._path}: pair {pair}: image {side} cannot be decoded: {error}"
            raise BadRecordError(message, self._path, pair) from None
        return image if self.transform is None else self.transform(image)
