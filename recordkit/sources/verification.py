"""A verification file such as lfw.bin: the faces of a test, in pairs."""

from __future__ import annotations

from recordkit import storage
from recordkit.containers import verification
from recordkit.core.errors import RecordkitError, errors_about
from recordkit.core.sample import Sample, StoredFile
from recordkit.core.text import plural
from recordkit.parallel import Runner
from recordkit.sources.dataset import Dataset, ReadOptions
from recordkit.sources.finder import is_image_name
from recordkit.sources.source import Source

_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"((l", b"(]q", b"(lp", b"]q")


class VerificationFile(Source):
    name = "verification"
    title = "verification .bin"
    suffixes = (".bin",)
    repeats_images = True  # A face is in many pairs.

    def recognises(self, file: StoredFile) -> bool:
        return storage.RangeReader(file).read(0, 3).startswith(_PICKLE_STARTS)

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        """Beside images, a pickle is more likely some program's cache."""
        return [] if any(map(is_image_name, files)) else self.recognised_in(files)

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        with errors_about(path):
            images, same = verification.parse(storage.read_listing(path))
        if not images:
            raise RecordkitError(f"{path}: it holds no pairs")
        samples = [
            Sample(
                f"pair {number // 2}, {('first', 'second')[number % 2]} image",
                image=image,
                key=number,
                annotation_file=path,
            )
            for number, image in enumerate(images)
        ]
        note = f"{path} holds {plural(len(same), 'pair')}: {sum(same):,} of one person, {same.count(False):,} of two."
        return Dataset(path, {"test": samples}, [], task="unlabelled", notes=[note])


VERIFICATION = VerificationFile()
