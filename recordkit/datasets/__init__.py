"""PyTorch datasets."""

from recordkit.core.errors import import_extra

import_extra("torch", "torch")
