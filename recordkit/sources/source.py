"""What a source is: one way in which people keep images and their annotations in files."""

from __future__ import annotations

import dataclasses

from recordkit import storage
from recordkit.core.errors import StorageError
from recordkit.core.sample import StoredFile
from recordkit.layout.splits import splits_of_files, word_in_name
from recordkit.parallel import Runner
from recordkit.schemas.schema import Task
from recordkit.sources.dataset import Dataset, ReadOptions

_PEEK_BYTES = 1 << 16


class Source:
    """To add one, subclass this in a file or folder of its own, and enter it in `sources.catalog.SOURCES`."""

    name: str
    title: str
    """How messages call it: "this is a {title} dataset"."""
    suffixes: tuple[str, ...] = ()
    """The suffixes of the files by which a user may name such a dataset."""
    notices: frozenset[str] = frozenset()
    """The annotation rules whose faults `read` records, so that an audit can count them as checked."""
    makes_up_class_ids = False
    """Whether its files give only class names, so that the ids mean nothing to a trainer and cannot conflict."""
    repeats_images = False
    """Whether its images repeat on purpose, so that copies among them are no faults."""
    is_last_resort = False
    """Whether it is tried on a folder only if the others, and the last resorts listed before it, find nothing."""
    has_outlines = False
    """Whether the format can give an object more than a box."""
    has_boxes_of_its_own = False
    """Whether an object with an outline also states a box, so that the outline is an extra."""
    converter = "convert"
    """The command that turns such a dataset into shards."""
    is_made_for_packs = False
    """Whether its users want a .rec, whatever the task."""
    how_to_choose: str | None = None
    """How a user can have this source read where another one wins. If set, a note says that it was passed over."""
    preferred_for: Task | None = None
    """The task for which it is tried before all others."""
    fallback_for: Task | None = None
    """The task for which it is tried even where `find` sees nothing, since `--images` may supply what is missing."""

    def comes_first(self, files: storage.Listing, task: Task | None) -> bool:
        """Whether it is tried before all others on this folder, given the task that the user asked for."""
        return task is not None and task == self.preferred_for

    def recognises(self, file: StoredFile) -> bool:
        """Whether a file that the user has named, and that has one of the suffixes, describes such a dataset."""
        return True

    def recognised_in(self, files: storage.Listing) -> list[str]:
        return [file.path for file in files.ending_in(*self.suffixes).values() if self.recognises(file)]

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        """The path to `read` for each such dataset in a folder, told by the content of its files."""
        return []

    def is_in(self, folder: str, files: storage.Listing) -> bool:
        """Whether a folder holds such a dataset, even one that is read only if its file is named."""
        return bool(self.find(folder, files))

    def split_in_name(self, path: str) -> str | None:
        """The split that the name of an annotation file tells by itself."""
        return word_in_name(path)

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        """Read the annotations, but no image.

        Each sample names every file that it depends on. What cannot be read becomes a defect, and the reading goes
        on; only a dataset of which nothing can be read raises RecordkitError. `gather` leaves out the splits that
        `options.image_set` does not mean, so a reader need look at that only to choose a list or to spare itself work.
        """
        raise NotImplementedError

    def open(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        """Call `read`, and do what all sources have in common. This is how the rest of the package reads one."""
        runner.share(*(given for given in (path, options.images) if given and storage.suffix(given) == ".zip"))
        images = options.images and storage.as_folder(options.images)
        split = options.split or splits_of_files({path: self.split_in_name(path)})[path] or "train"
        try:
            dataset = self.read(
                storage.as_folder(path), dataclasses.replace(options, images=images, split=split), runner
            )
        except MemoryError:
            message = "its annotations do not fit in memory. Cut them into smaller parts, or use a larger machine."
            raise StorageError(f"{path}: {message}") from None
        dataset.reader = self
        if options.keep_unlabelled:
            dataset.take_unlabelled_for_empty()
        runner.share(*dataset.image_folders())
        return dataset


def start_of(file: StoredFile) -> bytes:
    """The first bytes of a file, for telling its kind. Zeros are taken out, so that words are found in UTF-16 too."""
    return storage.RangeReader(file).read(0, _PEEK_BYTES).replace(b"\0", b"")
