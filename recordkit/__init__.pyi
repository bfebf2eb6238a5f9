# The public names. Type checkers read this file, and lazy_loader imports each name from here on first use.
from . import recordio as recordio
from . import tensorflow as tensorflow
from . import tfds as tfds
from . import tfrecord as tfrecord
from .commands.audit import audit as audit
from .commands.convert import coco2tfrecord as coco2tfrecord
from .commands.convert import convert as convert
from .commands.convert import export as export
from .commands.convert import pack as pack
from .commands.convert import voc2tfrecord as voc2tfrecord
from .commands.convert import yolo2tfrecord as yolo2tfrecord
from .commands.diff import diff as diff
from .commands.info import info as info
from .commands.repair import repair as repair
from .commands.show import show as show
from .core.errors import BadRecordError as BadRecordError
from .core.errors import RecordkitError as RecordkitError
from .core.findings import Finding as Finding
from .datasets.items import collate_detection as collate_detection
from .datasets.loader import BatchLoader as BatchLoader
from .datasets.mixture import Mixture as Mixture
from .datasets.mxrecord import MXRecordDataset as MXRecordDataset
from .datasets.pairs import VerificationPairs as VerificationPairs
from .datasets.shards import TFRecordDataset as TFRecordDataset
from .datasets.steps import StepDataset as StepDataset
from .datasets.stream import TFRecordStream as TFRecordStream
from .datasets.tfds import TFDSDataset as TFDSDataset
from .reports.report import Report as Report
from .viewer.command import view as view

__version__: str
