"""Write, audit, repair and load TFRecord and MXNet RecordIO datasets, without TensorFlow or MXNet.

Only the names in `__all__` and the modules `recordio`, `tfrecord`, `tfds` and `tensorflow` are public. Each is
imported on first use, so that `import recordkit` loads no framework.
"""

import lazy_loader

from recordkit.core.version import VERSION

__version__ = VERSION
__getattr__, __dir__, _public = lazy_loader.attach_stub(__name__, __file__)
# `from recordkit import *` must not hide the user's own `tensorflow`, `tfds` or `tfrecord`.
__all__ = [name for name in _public if name not in ("recordio", "tensorflow", "tfds", "tfrecord")]
