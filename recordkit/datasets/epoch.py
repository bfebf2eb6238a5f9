"""The epoch of a stream, as its loader's workers must see it."""

from __future__ import annotations

import warnings

from recordkit.datasets.pytorch import get_worker_info, shared_integers

_RANK_SLOTS = 256


class Epoch:
    """All workers of one pass must agree on the epoch, or they would split different orders and lose records.

    A new worker takes the value from when it was started, since `set_epoch` may be called while the workers are still
    starting, as Lightning does after a resume. A persistent worker reads its later epochs from shared memory.
    """

    def __init__(self) -> None:
        self._shared, self._was_set = shared_integers(1), shared_integers(1)
        self._passes = shared_integers(_RANK_SLOTS)  # Ranks that were spawned from one process share it too.
        self._at_start: int | None = 0

    def set(self, epoch: int) -> None:
        self._shared.fill_(epoch)
        self._was_set.fill_(1)
        self._at_start = int(self._shared)

    def current(self) -> int:
        if get_worker_info() is None or self._at_start is None:
            return int(self._shared)
        return self._at_start

    def begin_pass(self) -> int:
        """The epoch of the pass that starts now."""
        epoch = self.current()
        if get_worker_info() is not None:
            self._at_start = None
        return epoch

    def count_shuffled_pass(self, rank: int, is_resumed: bool) -> None:
        """Warns if the pass has the order of the one before, because nobody sets the epoch."""
        self._passes[rank % _RANK_SLOTS] += 1
        if self._passes[rank % _RANK_SLOTS] > 1 and not is_resumed and not self._was_set:
            warnings.warn(
                "This shuffled stream is read again, and set_epoch was never called, so every epoch has the same "
                "order. Call stream.set_epoch(epoch) before each epoch; in Lightning, do so in on_train_epoch_start.",
                stacklevel=3,
            )
