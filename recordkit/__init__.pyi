# The public names. Type checkers read this file, and lazy_loader imports each name from here on first use.
from . import recordio as recordio
from . import tensorflow as tensorflow
from . import tfrecord as tfrecord
from .commands.audit import audit as audit
from .commands.info import info as info
from .core.errors import BadRecordError as BadRecordError
from .core.errors import RecordkitError as RecordkitError
from .core.findings import Finding as Finding
from .core.report import Report as Report
from .datasets.items import collate_detection as collate_detection
from .datasets.mxrecord import MXRecordDataset as MXRecordDataset
from .datasets.pairs import VerificationPairs as VerificationPairs
from .datasets.shards import TFRecordDataset as TFRecordDataset
from .datasets.stream import TFRecordStream as TFRecordStream
from .jobs.convert.run import coco2tfrecord as coco2tfrecord
from .jobs.convert.run import voc2tfrecord as voc2tfrecord
from .jobs.convert.run import yolo2tfrecord as yolo2tfrecord
from .jobs.export.run import export as export
from .jobs.pack.run import pack as pack
from .jobs.repair.run import repair as repair

__version__: str
