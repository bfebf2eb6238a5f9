"""One `map` over tasks: in this process, in worker processes or on Ray. It is the only concurrent code."""

from recordkit.parallel.runner import Runner

__all__ = ["Runner"]
