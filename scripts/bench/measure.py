"""Timing whole processes, and their peak memory."""

import contextlib
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psutil

Command = Sequence[object]


class Run(NamedTuple):
    seconds: float
    memory: int
    result: dict[str, Any]


class Cost(NamedTuple):
    seconds: float
    memory: int

    def __str__(self) -> str:
        return f"{float(f'{self.seconds:.2g}'):g} s, {self.memory / 1e9:.2f} GB"


def run(command: Command, output: Path, watch_memory: bool = False) -> Run:
    shutil.rmtree(output, ignore_errors=True)
    os.sync()  # The last run's writes must not slow this one.
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(list(map(str, command)), stdout=stdout, stderr=stderr)
        while watch_memory and process.poll() is None:
            peak = max(peak, _memory(process.pid))
            time.sleep(0.02)
        status, seconds = process.wait(), time.perf_counter() - start
        stdout.seek(0)
        stderr.seek(0)
        if status:
            raise SystemExit(f"{command} failed:\n{stdout.read()[-2000:]}{stderr.read()[-2000:]}")
        text = stdout.read()
    result = json.loads(text if text.startswith("{") else text.splitlines()[-1])
    return Run(result.get("seconds", seconds), peak, result)


def median_seconds(commands: Sequence[Command], output: Path, runs: int) -> list[float]:
    """The commands take turns, so that a drift of the machine hits all alike."""
    rounds = [[run(command, output).seconds for command in commands] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def _memory(pid: int) -> int:
    """Of a process and its descendants, counting shared pages once."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                usage = process.memory_full_info()
                total += getattr(usage, "pss", usage.rss)
    return total
