"""Running tasks on a Ray cluster. Ray schedules them, and runs them again when a node is lost."""

from __future__ import annotations

import logging
import os
import socket
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from recordkit import storage
from recordkit.core import limits
from recordkit.core.errors import RecordkitError, StorageError, UsageError, import_extra

_RETRIES = 5
# These say where the storage is. Credentials are not passed on: each node has its own.
_STORAGE_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_REGION", "AWS_DEFAULT_REGION", "FSSPEC_", "STORAGE_EMULATOR_HOST")


class _Settings(NamedTuple):
    """What a task needs of the driver's surroundings."""

    folder: str
    variables: dict[str, str]
    shared_paths: list[str]


class RayPool:
    def __init__(self, address: str) -> None:
        self._ray = ray = import_extra("ray", "ray")
        self._connected_here = not ray.is_initialized()
        if self._connected_here:
            _check_reachable(address)
            try:
                ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, RuntimeError, ValueError) as error:
                raise StorageError(f"cannot reach Ray at {address}: {error}") from error
        self._task = ray.remote(num_cpus=1, max_retries=_RETRIES)(_run)
        variables = {name: value for name, value in os.environ.items() if name.startswith(_STORAGE_VARIABLES)}
        self._settings = _Settings(os.getcwd(), limits.overrides() | variables, [])
        self._running: dict[Any, int] = {}
        self.size = self._capacity()

    def submit(self, number: int, function: Callable[[Any], Any], task: Any) -> None:
        self._running[self._task.remote(self._settings, function, task)] = number

    def wait(self) -> tuple[int, Any]:
        (ready,), _ = self._ray.wait(list(self._running))
        number = self._running.pop(ready)
        if number % self.size == 0:
            self.size = self._capacity()  # Follow a cluster that grows.
        return number, self._result(ready)

    def stop_sharing(self, path: str) -> None:
        self._settings.shared_paths[:] = [shared for shared in self._settings.shared_paths if shared != path]

    def share(self, paths: Sequence[str]) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        self._settings.shared_paths.extend([path for path in paths if not storage.is_remote(path)])
        nodes = [node for node in self._ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        probes = [
            self._task.options(num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], True))
            .remote(self._settings, len, ())
            for node in nodes
        ]  # fmt: skip
        for probe in probes:
            self._result(probe)

    def close(self) -> None:
        for reference in self._running:
            self._ray.cancel(reference, force=True)
        self._running.clear()
        if self._connected_here:
            self._ray.shutdown()

    def _capacity(self) -> int:
        """Twice the cores, so that none waits for the driver and an autoscaler sees demand."""
        return max(2, 2 * int(self._ray.cluster_resources().get("CPU", 0)))

    def _result(self, reference: Any) -> Any:
        try:
            result, error = self._ray.get(reference)
        except self._ray.exceptions.RayError as failure:
            last_line = str(failure).strip().rpartition("\n")[2]
            raise StorageError(
                f"a Ray task failed: {last_line} Every node needs the same version of recordkit."
            ) from failure
        if error is not None:
            raise error
        return result


def _check_reachable(address: str) -> None:
    """Ray itself would go on trying for many minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if host and port.isdecimal():
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        except (OSError, OverflowError) as error:
            raise StorageError(f"cannot reach Ray at {address}: {error}") from error


def _run(settings: _Settings, function: Callable[[Any], Any], task: Any) -> tuple[Any, RecordkitError | None]:
    import fsspec.config

    os.environ.update(settings.variables)
    fsspec.config.set_conf_env(fsspec.config.conf)
    if os.path.isdir(settings.folder):
        os.chdir(settings.folder)  # Relative paths mean what they mean to the driver.
    try:
        # Every task checks this, since a node may join at any time, and would report each of its images as missing.
        for path in settings.shared_paths:
            if not os.path.exists(path):
                raise UsageError(
                    f"the Ray node {socket.gethostname()} cannot see {path}. "
                    "Use a bucket, or a file system that every node mounts at the same path."
                )
        return function(task), None
    except RecordkitError as error:
        return None, error
