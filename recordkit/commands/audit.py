"""`recordkit audit`."""

from __future__ import annotations

import shlex
from collections.abc import Iterable

from recordkit import storage
from recordkit.core.errors import UsageError, require_at_least, require_choice
from recordkit.core.findings import Location
from recordkit.core.report import Report
from recordkit.jobs.survey import Survey
from recordkit.jobs.tally import Checks
from recordkit.layout import labelmap
from recordkit.layout.splits import split_of
from recordkit.parallel import Runner
from recordkit.rules import catalog, trainers
from recordkit.rules.diagnoses import REPAIR_FLAGS
from recordkit.rules.policy import TRAINERS, Policy
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.inputs import Inputs, gather

_NEED_DECODING = frozenset({"image-undecodable", "image-damaged", "mask-invalid"})
_BEYOND_REPAIR = {
    *catalog.FAMILIES["trainer"],
    "label-conflict",
    "not-a-record-file",
    "missing-shard",
    "manifest-mismatch",
}


def audit(
    paths: storage.Paths,
    *,
    select: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
    fail_on: str = "error",
    label_map: storage.PathLike | None = None,
    num_classes: int | None = None,
    trainer: str | None = None,
    batch_size: int | None = None,
    loader_workers: int = 4,
    images: storage.PathLike | None = None,
    html: storage.PathLike | None = None,
    overwrite: bool = False,
    fast: bool = False,
    jobs: int | None = None,
    ray: str | None = None,
    quiet: bool = False,
) -> Report:
    """Check TFRecord shards, .rec files, or a COCO, VOC or YOLO dataset, and name each bad record.

    Bad data is in the report; RecordkitError is raised only for wrong arguments and for failed I/O.
    The arguments are the command's options.
    """
    require_choice("--fail-on", fail_on, ("error", "warning"))
    require_choice("--trainer", trainer, TRAINERS)
    require_at_least("--num-classes", num_classes, 1)
    require_at_least("--batch-size", batch_size, 1)
    require_at_least("--loader-workers", loader_workers, 0)
    enabled = (catalog.expand(select or ()) or catalog.ALL) - catalog.expand(ignore or ())
    enabled -= {"image-damaged"} if fast else set()
    page = None if html is None else storage.as_path(html)
    if page and not overwrite and storage.is_file(page):
        raise UsageError(f"{page} exists; use --overwrite to replace it")
    policy = Policy(
        decode=not fast and not enabled.isdisjoint(_NEED_DECODING),
        label_map=None if label_map is None else labelmap.read(storage.as_path(label_map)),
        num_classes=num_classes,
        trainer=trainer,
    )
    with Runner(jobs, ray, progress=not quiet) as runner:
        inputs = gather(
            paths, runner, ReadOptions(images=None if images is None else storage.as_path(images), masks=True)
        )
        if page and any(storage.contains(page, path) for path in [*inputs.paths, *inputs.schemas]):
            raise UsageError(f"--html {page} is one of the inputs")
        survey = Survey(inputs, policy, Checks(enabled, with_statistics=page is not None), runner).run()
    if batch_size:
        _check_batches(survey, batch_size, loader_workers)
    total = survey.total
    report = Report("audit", records=total.records, boxes=total.boxes, findings=total.findings, notes=inputs.notes)
    report.ok = not (total.findings.total("error") or (fail_on == "warning" and len(total.findings)))
    report.skipped_rules = sorted(catalog.ALL - enabled)
    report.diagnoses = survey.diagnoses()
    report.details = {
        "files": len(inputs.files),
        "schemas": sorted(
            {inputs.schemas[f.path].name for f in inputs.files if not f.defect} | {k for k, _ in inputs.sources}
        ),
        "families_checked": _families_checked(inputs, trainer, batch_size),
    }
    inputs.require_unchanged()
    inputs.report_passed_over(report)
    if fast and total.images:
        report.notes.append("With --fast, images were judged by their headers and ends, and not decoded.")
    if any(
        not schema.is_parsed and not file.defect
        for file, schema in zip(inputs.files, inputs.schemas.values(), strict=True)
    ):
        report.notes.append("Records without MXNet's image header were checked for their framing only.")
    if num_classes or label_map:  # `repair` knows neither, so it cannot act on what they show.
        _advise(report, inputs, images, _BEYOND_REPAIR | {"label-unknown"})
    else:
        _advise(report, inputs, images, _BEYOND_REPAIR)
    if page:
        from recordkit.commands.show import write_page

        write_page(page, report, inputs, total.statistics)
    return report


def _check_batches(survey: Survey, batch_size: int, loader_workers: int) -> None:
    total, place = survey.total, Location(survey.inputs.paths[0])
    by_split: dict[str | None, int] = {}
    for series, records in survey.records_by_series.items():
        split = split_of(series)
        by_split[split] = by_split.get(split, 0) + records
    # Batch normalisation needs two records only while training, so val and test count only if they are all there is.
    for records in [by_split[split] for split in ("train", None) if split in by_split] or by_split.values():
        if defect := trainers.check_last_batch(records, batch_size):
            total.report(place, defect)
    if total.images and (
        defect := trainers.check_shared_memory(total.pixels / total.images, batch_size, loader_workers)
    ):
        total.report(place, defect)


def _families_checked(inputs: Inputs, trainer: str | None, batch_size: int | None) -> list[str]:
    schemas = inputs.schemas.values()
    has_images = bool(inputs.sources) or any(schema.has_images for schema in schemas)
    applies = {
        "files": bool(schemas),
        "features": any(schema.is_parsed for schema in schemas),
        "boxes": bool(inputs.sources) or any(schema.task == "detection" for schema in schemas),
        "sources": bool(inputs.sources),
        "trainer": bool(trainer),
        "batch": bool(batch_size),
    }
    return [family for family in catalog.FAMILIES if applies.get(family, has_images)]


def _advise(report: Report, inputs: Inputs, images: storage.PathLike | None, beyond_repair: set[str]) -> None:
    """Say what to run next."""
    errors = {rule for rule in report.counts if catalog.SEVERITIES[rule] == "error"}
    if not errors:
        return
    if inputs.sources:
        kind, source = inputs.sources[0]
        if not report.diagnoses and not source.image_advice:
            folder = ["--images", storage.as_path(images)] if images else []
            report.next_command = shlex.join(["recordkit", f"{kind}2tfrecord", source.path, *folder, "-o", "shards"])
        return
    paths, output = shlex.join(inputs.paths), shlex.quote(_repaired_folder(inputs))
    repair = f"recordkit repair {paths} -o {output}"
    names = [diagnosis.name for diagnosis in report.diagnoses]
    command = " ".join([repair, *(flag for name, flag in REPAIR_FLAGS.items() if name in names)])
    report.diagnoses = [d._replace(command=command) if d.name in REPAIR_FLAGS else d for d in report.diagnoses]
    if errors == {"bad-index"} and all(
        finding.file not in inputs.schemas for finding in report.findings.examples["bad-index"]
    ):
        report.next_command = f"recordkit index {paths} --overwrite"
    elif errors - beyond_repair and report.records and set(names) <= {*REPAIR_FLAGS, "few-shards"}:
        report.next_command = command


def _repaired_folder(inputs: Inputs) -> str:
    first = inputs.paths[0]
    folder = first if storage.is_folder(first) else storage.parent(first)
    is_plain = (
        storage.name(folder) not in ("", ".", "..")
        and not set(folder) & set("*?[")
        and not storage.parent(folder).endswith(":")
    )
    return f"{folder}-repaired" if is_plain else "repaired"
