"""One `map` over tasks: in this process, in worker processes or on Ray. It is the only concurrent code."""

from recordkit.parallel.processes import working_on
from recordkit.parallel.runner import Runner

__all__ = ["Runner", "working_on"]
