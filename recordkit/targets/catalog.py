"""The list of targets."""

from recordkit import storage
from recordkit.targets.files.coco import CocoDataset
from recordkit.targets.files.folders import Folders
from recordkit.targets.files.pairs import VerificationPairsFile
from recordkit.targets.files.voc import VocDataset
from recordkit.targets.files.yolo import YoloDataset
from recordkit.targets.parquet import Parquet
from recordkit.targets.rec import Pack
from recordkit.targets.shards import Shards
from recordkit.targets.target import Target
from recordkit.targets.tfds import TfdsFolder

TARGETS: list[type[Target]] = [
    Shards,
    TfdsFolder,
    Pack,
    Parquet,
    CocoDataset,
    VocDataset,
    YoloDataset,
    Folders,
    VerificationPairsFile,
]


def target_named_by(output: str) -> type[Target] | None:
    """The format that the suffix of an output names, as that of `train.rec` does."""
    suffix = storage.suffix(output)
    return next((target for target in TARGETS if suffix and target.suffix == suffix), None)
