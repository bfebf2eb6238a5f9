"""The list of targets."""

from recordkit.targets.files.coco import CocoFiles
from recordkit.targets.files.folders import ClassFolderFiles
from recordkit.targets.rec import Pack
from recordkit.targets.shards import Shards
from recordkit.targets.target import Target

TARGETS: list[type[Target]] = [Shards, Pack, CocoFiles, ClassFolderFiles]
