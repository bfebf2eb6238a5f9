"""TensorFlow, imported at its first use, so that the docstrings of this package can be read without it."""

from typing import Any

from recordkit.core.errors import import_extra


class _TensorFlow:
    def __getattr__(self, name: str) -> Any:
        return getattr(import_extra("tensorflow", "tensorflow"), name)


tf: Any = _TensorFlow()
