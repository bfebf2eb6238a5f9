"""Face verification files as a PyTorch dataset."""

from __future__ import annotations

from typing import Any

from recordkit import storage
from recordkit.containers import verification
from recordkit.core.errors import BadRecordError, RecordkitError
from recordkit.core.text import plural, printable
from recordkit.datasets.accuracy import Accuracy, ten_fold_accuracy
from recordkit.datasets.decoding import decode_image, require_decoding
from recordkit.datasets.pipelines import Transform, form_for_classes
from recordkit.datasets.pytorch import Dataset
from recordkit.images.content import describe
from recordkit.images.probe import ImageError


class VerificationPairs(Dataset[tuple[Any, Any, bool]]):
    """`(image, image, same)` from a verification file such as lfw.bin. No code in the pickle is ever run.

    `transform` is applied to each image, and `decode` is as in MXRecordDataset.
    """

    def __init__(self, path: storage.PathLike, transform: Transform | None = None, *, decode: str = "auto") -> None:
        require_decoding(decode)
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

    def accuracy(self, first: Any, second: Any) -> Accuracy:
        """The ten-fold `mean`, `std` and `threshold`, as InsightFace computes them.

        `first` and `second` are arrays or tensors with one embedding for each pair, in order. They need not be
        normalised. InsightFace's "Accuracy-Flip" adds to each embedding that of the mirrored image.
        """
        return ten_fold_accuracy(first, second, self._same)

    def _image(self, pair: int, side: int) -> Any:
        decoding = form_for_classes(self.transform) if self._decode == "auto" else self._decode
        try:
            image, _ = decode_image(self._images[2 * pair + side], decoding, applies_exif=True)
        except ImageError as error:
            message = f"{self._path}: pair {pair}: image {side} cannot be decoded: {error}"
            raise BadRecordError(message, self._path, pair) from None
        return image if self.transform is None else self.transform(image)
