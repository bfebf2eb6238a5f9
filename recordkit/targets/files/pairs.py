"""A verification file such as lfw.bin: a pickle of encoded images, and of whether each two show one identity."""

from __future__ import annotations

import hashlib
import pickle
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.sample import NO_CLASS, ClassKey, Size, StoredFile
from recordkit.core.shell import command_line
from recordkit.core.text import Aside, plural
from recordkit.options.option import Option
from recordkit.options.shared import SEED
from recordkit.rules.labels.ids import LabelUnknown
from recordkit.targets.checks import checks_for
from recordkit.targets.files.base import require_task
from recordkit.targets.files.names import UniqueNames
from recordkit.targets.files.pair_choice import FOLDS, choose_folds
from recordkit.targets.files.writer import NO_SIZE, image_file_of
from recordkit.targets.stream import Stream, Writer
from recordkit.targets.target import Files, Job, Piece, Publication, Target

PAIRS = Option("pairs", int, 6000, "With --to pairs: the most pairs to write.", "N", minimum=2 * FOLDS, topic="output")
_PICKLE_PROTOCOL = 4  # Every Python 3 that MXNet or PyTorch runs on reads it.
_NO_IDENTITY = LabelUnknown().defect("it has no single class to serve as its identity")


class Face(NamedTuple):
    """An image in the staged file of its piece."""

    identity: ClassKey
    fingerprint: bytes
    size: Size
    file: str
    start: int
    length: int


@dataclass(frozen=True)
class FaceWriter(Writer):
    """Which images are needed shows only once all have been seen, so all are staged, in one file for each piece."""

    path: str

    def write(self, stream: Stream) -> list[Face]:
        faces, start = [], 0
        with storage.open_output(self.path) as write:
            for mended in stream:
                (image, image_format), sample = image_file_of(mended), mended.sample
                identity = sample.label, sample.label_name if sample.label is None else None
                if identity == NO_CLASS or not image_format:
                    stream.refuse(_NO_IDENTITY if identity == NO_CLASS else NO_SIZE)
                    continue
                write(image)
                fingerprint = hashlib.blake2b(image, digest_size=8).digest()
                faces.append(Face(identity, fingerprint, mended.size, self.path, start, len(image)))
                start += len(image)
        return faces


class VerificationPairsFile(Target):
    name = "pairs"
    suffix = ".bin"
    options = (PAIRS, SEED)

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._parts, unique = job.inputs.parts(), UniqueNames()
        for part in self._parts:
            require_task(part.origin, ("classification",), self.name)
        splits = list(dict.fromkeys(part.origin.split_name or "train" for part in self._parts))
        stem = storage.stem(job.output) if job.folder != job.output else ""
        self._names = {split: unique.take(f"{stem}-{split}" if stem else split, self.suffix) for split in splits}
        if stem and len(splits) == 1:
            self._names = {splits[0]: storage.name(job.output)}
        self._counts: dict[str, int] = {}

    def replaced(self) -> Sequence[str]:
        return self.existing(self._names.values())

    def plan(self) -> Sequence[Piece]:
        job = self.job
        return [
            Piece(part, FaceWriter(*checks_for(job, part.origin), storage.join(job.staging, str(number))))
            for number, part in enumerate(self._parts)
        ]

    def finish(self) -> Publication:
        job, by_split = self.job, defaultdict[str, list[Face]](list)
        for written in self.written:
            by_split[written.split] += written.receipt
        job.report.written = job.report.records = 0
        files: Files = {self._names[split]: self._pickled(split, faces) for split, faces in by_split.items()}
        paths = [storage.join(job.folder, name) for name in files]
        job.report.details |= {"output": job.folder, "layout": self.name, "pairs": self._counts}
        job.report.next_command = command_line("audit", paths)
        return self.with_inventory(files, is_outdated=lambda name: False)

    def summary(self) -> Iterable[tuple[str, str]]:
        for split, count in self._counts.items():
            path = storage.join(self.job.folder, self._names[split])
            yield split, f"{path} ({plural(count, 'pair')} in {FOLDS} folds, half of them of one identity)"

    def _pickled(self, split: str, faces: Sequence[Face]) -> bytes:
        report, wanted, identities = self.job.report, self.settings[PAIRS], _identities(faces)
        pairs = choose_folds(identities, wanted, self.settings[SEED])
        if not pairs:
            raise UsageError(
                f"{split} has {plural(len(faces), 'image')} of {plural(len(identities), 'class')}, which give fewer "
                f"than the {FOLDS} pairs of one identity and {FOLDS} of two that {FOLDS} folds need"
            )
        used = sorted({index for pair, _ in pairs for index in pair})
        images = {index: _read(faces[index]) for index in used}
        self._counts[split] = len(pairs)
        report.written = report.records = report.records + len(used)
        report.notes.append(Aside(f"The pairs of {split} use {len(used):,} of its {plural(len(faces), 'image')}."))
        if copies := len(faces) - sum(map(len, identities)):
            report.notes.append(f"{plural(copies, 'image')} of {split} could not serve, being copies of one another.")
        if len(pairs) < wanted:
            report.notes.append(f"{split} gives {len(pairs):,} pairs in equal folds, and --pairs allows {wanted:,}.")
        if len(sizes := {faces[index].size for index in used}) > 1 or any(width != height for width, height in sizes):
            report.notes.append(f"InsightFace's loader needs square faces of one size, which {split} does not have.")
        content = ([images[index] for pair, _ in pairs for index in pair], [is_same for _, is_same in pairs])
        return pickle.dumps(content, _PICKLE_PROTOCOL)


def _identities(faces: Sequence[Face]) -> list[list[int]]:
    """The positions of each identity's images. A copy counts once, and not at all if two identities claim it."""
    firsts: dict[tuple[bytes, ClassKey], int] = {}
    for position, face in enumerate(faces):
        firsts.setdefault((face.fingerprint, face.identity), position)
    claims, identities = Counter(image for image, _ in firsts), defaultdict(list)
    for (image, identity), position in firsts.items():
        if claims[image] == 1:
            identities[identity].append(position)
    return list(identities.values())


def _read(face: Face) -> bytes:
    return storage.RangeReader(StoredFile(face.file, face.start + face.length)).read(face.start, face.length)
