"""`recordkit index`."""

from __future__ import annotations

import functools

import numpy as np

from recordkit import storage
from recordkit.commands.command import PATHS, command, require_free, runner_for
from recordkit.containers.files import RecordFile
from recordkit.containers.index_text import write_pairs
from recordkit.containers.names import index_path, indexes_beside
from recordkit.containers.recordio.index import scan_keys
from recordkit.containers.tfrecord.index import scan_offsets
from recordkit.core.errors import UsageError
from recordkit.core.findings import Findings
from recordkit.core.sample import Location
from recordkit.layout.discovery import discover, no_input
from recordkit.options.option import Settings, path_option
from recordkit.options.shared import OVERWRITE
from recordkit.reports.report import Report
from recordkit.rules import catalog

INDEX_FOLDER = path_option(
    "output", "The folder for the indexes; by default each goes beside its file.", "OUT", flags=("--output", "-o")
)


@command([PATHS], [INDEX_FOLDER, OVERWRITE])
def index(paths: storage.Paths, settings: Settings) -> Report:
    """Write DALI-style indexes for shards, or rebuild a .rec's .idx."""
    folder = settings[INDEX_FOLDER]
    found = discover(paths)
    if found.others:
        raise no_input(found.others[0])
    targets: dict[str, RecordFile] = {}
    names_in = functools.cache(lambda parent: set(storage.list_folder(parent)))
    for file in found.files:
        beside = [] if folder or file.is_recordio else indexes_beside(file.path, names_in(storage.parent(file.path)))
        if file.format == "parquet":
            raise UsageError(f"{file.path} is a Parquet file, whose footer is its index")
        if file.compression:
            raise UsageError(f"{file.path} is compressed, so no offset leads into it; TFRecordStream reads it as it is")
        usual = index_path(file.path, file.is_recordio)
        # An index under another tool's name is rebuilt too, since that is the one which the user's loader reads.
        for target in dict.fromkeys([usual, *(beside if settings[OVERWRITE] else ())]):
            target = storage.join(folder, storage.name(target)) if folder else target
            if targets.setdefault(target, file) is not file:
                raise UsageError(f"{file.path} and {targets[target].path} would both have the index {target}")
            require_free(target, settings)
    if folder:
        storage.make_folder(folder)
    report, counts = Report("index", details={"indexes": []}), {}
    with runner_for(settings) as runner:
        results = runner.map(_write_index, list(targets.items()), "Indexing")
        for target, (records, findings, note) in zip(targets, results, strict=True):
            report.findings.merge(findings)
            report.notes += filter(None, [note])
            if not findings:
                counts[targets[target].path] = records
                report.details["indexes"].append(target)
    report.records, report.ok = sum(counts.values()), not report.findings
    if not report.ok:
        report.notes.append("A damaged file gets no index; `recordkit repair` salvages its records.")
    return report


def _write_index(task: tuple[str, RecordFile]) -> tuple[int, Findings, str | None]:
    """The number of records, the damage, and a note."""
    target, file = task
    if file.defect:
        return 0, Findings([catalog.finding(Location(file.path), file.defect)]), None
    if file.is_recordio:
        keys, offsets, are_ids, damage = scan_keys(file)
        if not damage:
            write_pairs(target, keys, offsets, "\t")
        note = None if are_ids else f"The header ids of {file.path} repeat or are absent, so its keys count from 0."
    else:
        offsets, damage = scan_offsets(file)
        if not damage:
            write_pairs(target, offsets, np.diff(offsets, append=file.stored.size), " ")
        note = None
    findings = (catalog.finding(Location(file.path, None, offset), defect) for offset, defect in damage)
    return len(offsets), Findings(findings), note
