"""Output is made in a hidden folder and moved into place at the end, so that an unfinished run shows nothing.

The moves are first written to a journal. While it exists the folder audits as unfinished, and the next writer
completes them.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from recordkit import storage
from recordkit.core.errors import RecordkitError, StorageError, UsageError
from recordkit.layout import manifest
from recordkit.parallel import Runner

_LOCK = "lock"
_LOCK_WAIT_SECONDS = 2


class _Journal(msgspec.Struct):
    moves: list[tuple[str, str]]
    removals: list[str]
    version: int = 1


class Staging:
    """A context manager. With `resumable`, finished parts outlive a failure; with `resume`, they are found again."""

    def __init__(self, folder: str, runner: Runner, resumable: bool = False, resume: bool = False) -> None:
        self.folder, self._runner, self._resumable, self._resume = folder, runner, resumable, resume
        self.root = storage.join(folder, manifest.STAGING_FOLDER)
        self._journal = storage.join(folder, manifest.JOURNAL)
        self._lock: Any = None
        self._created = False
        self._recovered: set[str] = set()
        """What a stopped run had not finished moving into place. Running it again needs no --overwrite."""

    def __enter__(self) -> Staging:
        if storage.is_file(self.folder):
            raise UsageError(f"{self.folder} is a file; the output must be a folder")
        self._created = not storage.is_folder(self.folder)
        self._acquire()
        try:
            self._recovered = set(self._complete_journal())
            if not self._resume:
                self._clear()
            self._runner.share(self.root)
        except BaseException:
            self._release()
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None:
            self._runner.close()  # No worker may write while we clean up.
        self._runner.stop_sharing(self.root)
        is_verdict = error is None or (isinstance(error, RecordkitError) and error.report is not None)
        try:
            with contextlib.suppress(StorageError if error else ()):  # type: ignore[arg-type]
                is_lost_cause = isinstance(error, StorageError) and storage.is_remote(self.folder)
                if not is_lost_cause and not storage.is_file(self._journal):
                    self._clear(keep_finished=self._resumable and not is_verdict)
        finally:
            self._release()

    def path(self, name: str) -> str:
        return storage.join(self.root, name)

    def _write(self, name: str, data: bytes) -> str:
        storage.write_bytes(self.path(name), data)
        return name

    def refuse_to_replace(self, names: Sequence[str], inputs: Iterable[str], overwrite: bool, advice: str) -> None:
        """`names` are what is in the folder and would be replaced."""
        replaced = {storage.absolute(storage.join(self.folder, name)) for name in names}
        if replaced:
            for path in inputs:
                ancestor = storage.absolute(path)
                while ancestor not in replaced and ancestor != storage.parent(ancestor):
                    ancestor = storage.parent(ancestor)
                if ancestor in replaced:
                    raise UsageError(f"the output would replace the input {path}; choose another folder")
        for name in () if overwrite else names:
            if name not in self._recovered:
                raise UsageError(f"{storage.join(self.folder, name)} exists; {advice}")

    def publish(self, files: Mapping[str, str | bytes], removals: Iterable[str] = ()) -> None:
        """Fill each name in the output with a staged file or a content. The last appears once all else is on disk."""
        moves = [
            (source if isinstance(source, str) else self._write(f"side-{number}", source), name)
            for number, (name, source) in enumerate(files.items())
        ]
        staged = storage.walk(self.root)
        if lost := [name for name, _ in moves if name not in staged]:
            raise StorageError(f"{self.path(lost[0])} is gone; is another run writing into {self.folder}?")
        targets = {target for _, target in moves}
        if not storage.is_remote(self.folder):
            for path in (storage.join(self.folder, name) for name in targets):
                if storage.is_folder(path) or storage.is_file(storage.parent(path)):
                    raise UsageError(f"{path} cannot be written, since a file or folder of that name is in the way")
        journal = _Journal(moves, [name for name in removals if name not in targets])
        storage.sync(self.path(name) for name, _ in moves)
        storage.write_bytes(self._journal, json.dumps(msgspec.to_builtins(journal)).encode())
        storage.sync([self._journal, *{storage.parent(self.path(name)) for name, _ in moves}, self.root])
        try:
            self._complete_journal()
        except KeyboardInterrupt:
            self._runner.close()
            self._runner = Runner(jobs=1)
            self._complete_journal()
            raise

    def _complete_journal(self) -> list[str]:
        """Make the moves that the journal lists, if there is one, and return their targets."""
        if not storage.is_file(self._journal):
            return []
        try:
            journal = msgspec.convert(json.loads(storage.read_bytes(self._journal)), _Journal)
        except (ValueError, msgspec.DecodeError) as error:
            raise RecordkitError(f"{self._journal} is damaged ({error}); delete {self.root}") from None
        for name in [*journal.removals, *(name for move in journal.moves for name in move)]:
            if {"", ".", ".."} & set(name.replace("\\", "/").split("/")) or os.path.splitdrive(name)[0]:
                raise RecordkitError(f"{self._journal} names a path outside its folder; delete {self.root}")
        moves = [(self.path(name), storage.join(self.folder, target)) for name, target in journal.moves]
        # An object store moves by copying, which is worth the workers.
        list((self._runner.map if storage.is_remote(self.folder) else map)(_move, moves[:-1]))
        for name in journal.removals:
            storage.remove_file(storage.join(self.folder, name), up_to=self.folder)
        folders = {self.folder, *(storage.parent(target) for _, target in moves[:-1])}
        storage.sync(folders)
        list(map(_move, moves[-1:]))
        storage.sync(storage.parent(target) for _, target in moves[-1:])
        storage.remove(self._journal)
        return [target for _, target in journal.moves]

    def _clear(self, keep_finished: bool = False) -> None:
        if storage.is_remote(self.root):
            if not keep_finished:  # Unfinished uploads never became files.
                storage.remove(self.root)
            return
        for name in os.listdir(self.root):
            if name != _LOCK and (not keep_finished or name.endswith(".partial")):
                storage.remove(self.path(name))

    def _acquire(self) -> None:
        """Object stores have no locks. There, a second writer shows when the first one publishes."""
        storage.make_folder(self.root)
        if storage.is_remote(self.folder):
            return
        from filelock import FileLock, Timeout

        self._lock, deadline = FileLock(self.path(_LOCK)), time.monotonic() + _LOCK_WAIT_SECONDS
        try:
            # A writer that ends removes the staging folder with the lock in it, so each try starts from the folder.
            while not (self._lock.is_locked and os.path.exists(self.path(_LOCK))):
                self._lock.release()
                try:
                    os.makedirs(self.root, exist_ok=True)
                    self._lock.acquire(timeout=0)
                except (FileNotFoundError, Timeout):
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.05)
        except Timeout:
            raise StorageError(f"another recordkit is writing into {self.folder}; wait until it ends") from None
        except NotImplementedError:
            pass  # Some network file systems have no locks either.
        except OSError as error:
            raise StorageError(f"{self.folder}: {error.strerror}") from error

    def _release(self) -> None:
        if self._lock is None:
            return
        with contextlib.suppress(OSError):
            os.unlink(self.path(_LOCK))  # While it is held, so that nobody waits on a file that then vanishes.
        self._lock.release()
        with contextlib.suppress(OSError):
            if os.name == "nt":  # Windows cannot remove an open file.
                os.unlink(self.path(_LOCK))
        with contextlib.suppress(OSError):
            os.rmdir(self.root)
            if self._created:
                os.rmdir(self.folder)


def _move(paths: tuple[str, str]) -> None:
    source, target = paths
    if storage.is_file(source):  # Else it was moved before an interruption.
        storage.move(source, target)
    elif storage.is_folder(source):  # The first release moved whole folders.
        for name, file in storage.walk(source).items():
            storage.move(file.path, storage.join(target, name))
