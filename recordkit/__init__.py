"""Write, audit, repair and load TFRecord and MXNet RecordIO datasets, without TensorFlow or MXNet.

Only the names in `__all__` and the modules `recordio`, `tfrecord` and `tensorflow` are public. Each is imported
on first use, so that `import recordkit` loads no framework.
"""

import importlib
from typing import TYPE_CHECKING, Any

from recordkit.core.version import VERSION

if TYPE_CHECKING:
    from recordkit.commands.audit import audit
    from recordkit.commands.info import info
    from recordkit.core.errors import BadRecordError, RecordkitError
    from recordkit.core.findings import Finding
    from recordkit.core.report import Report
    from recordkit.datasets.items import collate_detection
    from recordkit.datasets.mxrecord import MXRecordDataset
    from recordkit.datasets.pairs import VerificationPairs
    from recordkit.datasets.shards import TFRecordDataset
    from recordkit.datasets.stream import TFRecordStream
    from recordkit.jobs.convert.run import coco2tfrecord, voc2tfrecord, yolo2tfrecord
    from recordkit.jobs.export.run import export
    from recordkit.jobs.pack.run import pack
    from recordkit.jobs.repair.run import repair

__version__ = VERSION
__all__ = [
    "BadRecordError",
    "Finding",
    "MXRecordDataset",
    "RecordkitError",
    "Report",
    "TFRecordDataset",
    "TFRecordStream",
    "VerificationPairs",
    "audit",
    "coco2tfrecord",
    "collate_detection",
    "export",
    "info",
    "pack",
    "repair",
    "voc2tfrecord",
    "yolo2tfrecord",
]

_HOMES = {
    "BadRecordError": "core.errors",
    "Finding": "core.findings",
    "MXRecordDataset": "datasets.mxrecord",
    "RecordkitError": "core.errors",
    "Report": "core.report",
    "TFRecordDataset": "datasets.shards",
    "TFRecordStream": "datasets.stream",
    "VerificationPairs": "datasets.pairs",
    "audit": "commands.audit",
    "coco2tfrecord": "jobs.convert.run",
    "collate_detection": "datasets.items",
    "export": "jobs.export.run",
    "info": "commands.info",
    "pack": "jobs.pack.run",
    "repair": "jobs.repair.run",
    "voc2tfrecord": "jobs.convert.run",
    "yolo2tfrecord": "jobs.convert.run",
}


def __getattr__(name: str) -> Any:
    if name in ("recordio", "tfrecord", "tensorflow"):
        return importlib.import_module(f"recordkit.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'recordkit' has no attribute {name!r}")
    return getattr(importlib.import_module(f"recordkit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
