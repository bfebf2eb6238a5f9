"""`recordkit audit`."""

from __future__ import annotations

from typing import Any

from recordkit import storage
from recordkit.commands.advice import advise
from recordkit.commands.command import PATHS, command, require_free, runner_for
from recordkit.commands.trainer_setup import CONFIG, describe_trainer, gather_for_trainer, with_trainer
from recordkit.core.errors import UsageError
from recordkit.core.shell import command_line
from recordkit.core.text import Aside
from recordkit.engine import explain
from recordkit.engine.audit import AuditPlan, AuditResult, run_audit
from recordkit.engine.baseline import Baseline
from recordkit.layout.given_labels import given_label_map
from recordkit.layout.labelmap import LabelMap
from recordkit.options.option import Option, Settings
from recordkit.options.shared import COLUMNS, FAST, IMAGES, NEAR_DUPLICATES, OVERWRITE, RAY, READ_AS
from recordkit.parallel import Runner
from recordkit.reports.report import Report
from recordkit.rules import catalog
from recordkit.rules.features.profiles import WholeProfile
from recordkit.rules.images.content import ImageDamaged
from recordkit.rules.labels.shares import Shares
from recordkit.rules.policy import Policy
from recordkit.rules.statistics import Statistics
from recordkit.rules.subjects import FAST_NOTE
from recordkit.rules.trainers.catalog import trainer_names
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.inputs import Inputs
from recordkit.specs.option import SPEC

SELECT: Option[Any] = Option(
    "select",
    str,
    (),
    "Check only these rules or families.",
    "RULES",
    is_repeated=True,
    parse=catalog.expand,
    topic="checking",
)
IGNORE: Option[Any] = Option(
    "ignore",
    str,
    (),
    "Do not check these rules or families.",
    "RULES",
    is_repeated=True,
    parse=catalog.expand,
    topic="checking",
)
FAIL_ON = Option(
    "fail_on",
    str,
    "error",
    "The severity that gives exit status 1.",
    choices=lambda: ("error", "warning"),
    topic="checking",
)
BASELINE: Option[str | None] = Option(
    "baseline",
    str,
    None,
    "Accept the findings of this earlier JSON report, and report only new ones.",
    "FILE",
    parse=storage.as_path,
    topic="checking",
)
KNOWN_LABELS: Option[str | LabelMap | None] = Option(
    "label_map",
    str,
    None,
    "The label map; by default the one beside the shards.",
    "FILE",
    parse=given_label_map,
    topic="training setup",
)
NUM_CLASSES: Option[int | None] = Option(
    "num_classes",
    int,
    None,
    "The model's class count: without the background for boxes, with it for masks.",
    "N",
    minimum=1,
    topic="training setup",
)
TRAINER_NAME: Option[str | None] = Option(
    "trainer",
    str,
    None,
    "Check this trainer's own rules too.",
    choices=trainer_names,
    topic="training setup",
)
BATCH: Option[int | None] = Option(
    "batch_size",
    int,
    None,
    "Warn if this batch size leaves a last batch of one, or overfills /dev/shm.",
    "N",
    minimum=1,
    topic="training setup",
)
LOADER_WORKERS = Option(
    "loader_workers",
    int,
    4,
    "The number of the DataLoader's workers, for --batch-size.",
    "N",
    minimum=0,
    topic="training setup",
)
HTML: Option[str | None] = Option(
    "html", str, None, "Also write a page with pictures and plots.", "FILE", parse=storage.as_path, topic="reporting"
)

OPTIONS_OF_RULES: tuple[Option[Any], ...] = (KNOWN_LABELS, NUM_CLASSES, SPEC, TRAINER_NAME, CONFIG, NEAR_DUPLICATES)
"""The options without which some rules about records cannot run. `show --rule` takes them too."""
OPTIONS_OF_READING: tuple[Option[Any], ...] = (IMAGES, COLUMNS, READ_AS)


@command(
    [PATHS._replace(metavar="[PATH...]", is_optional=True)],
    [
        SELECT,
        IGNORE,
        FAIL_ON,
        BASELINE,
        KNOWN_LABELS,
        NUM_CLASSES,
        SPEC,
        TRAINER_NAME,
        CONFIG,
        BATCH,
        LOADER_WORKERS,
        NEAR_DUPLICATES,
        IMAGES,
        COLUMNS,
        READ_AS,
        HTML,
        OVERWRITE,
        FAST,
        RAY,
    ],
)
def audit(paths: storage.Paths | None, settings: Settings) -> Report:
    """Name each bad record in shards, .rec files, or any dataset that `convert` reads.

    Bad data is in the report; RecordkitError is raised only for wrong arguments and for failed I/O.
    """
    page, plan = settings[HTML], plan_of(paths, settings)
    require_free(page, settings)
    baseline = None if (path := settings[BASELINE]) is None else Baseline(path)
    with runner_for(settings) as runner:
        inputs = inputs_of(paths, plan, settings, runner)
        if page and any(storage.contains(page, path) for path in [*inputs.paths, *inputs.schemas]):
            raise UsageError(f"--html {page} is one of the inputs")
        result = run_audit(inputs, plan, runner)
    inputs.require_unchanged()
    accepted = baseline.accept(result) if baseline else None
    report = report_of(result, inputs, settings)
    if accepted:
        report.details["baseline"] = accepted
    if report.findings and report.records:
        flags = settings.words([*OPTIONS_OF_RULES, *OPTIONS_OF_READING])
        report.details["view_command"] = command_line("view", inputs.paths if paths else [], *flags)
    if page:
        from recordkit.commands.page import write_page  # Drawing is slow to import.

        write_page(page, report, inputs, result.seen)
    return report


def inputs_of(paths: storage.Paths | None, plan: AuditPlan, settings: Settings, runner: Runner) -> Inputs:
    images, columns, task = (settings[option] for option in OPTIONS_OF_READING)
    options = ReadOptions(images=images, columns=columns, masks=True, keypoints=True, task=task)
    return gather_for_trainer(paths, plan.policy, runner, options)


def plan_of(paths: storage.Paths | None, settings: Settings) -> AuditPlan:
    selected, ignored, label_map = settings[SELECT], settings[IGNORE], settings[KNOWN_LABELS]
    rules = [rule for rule in catalog.RULES if (rule.name in selected or not selected) and rule.name not in ignored]
    if not rules:
        raise UsageError("--ignore leaves no rule to check")
    policy = Policy(
        decode=not settings[FAST] and any(rule.uses_pixels for rule in rules),
        num_classes=settings[NUM_CLASSES],
        spec=settings[SPEC],
        batch_size=settings[BATCH],
        loader_workers=settings[LOADER_WORKERS],
        near_duplicates=settings[NEAR_DUPLICATES],
        selected=selected,
    )
    policy = with_trainer(policy, paths, settings[TRAINER_NAME], settings[CONFIG], label_map)
    return AuditPlan(
        policy, rules, (*explain.EVIDENCE, *([Statistics, WholeProfile, Shares] if settings[HTML] else []))
    )


def report_of(result: AuditResult, inputs: Inputs, settings: Settings) -> Report:
    findings, plan = result.findings, result.plan
    report = Report("audit", records=result.records, boxes=result.boxes, findings=findings, notes=inputs.notes)
    report.ok = not (findings.total("error") or (settings[FAIL_ON] == "warning" and len(findings)))
    report.checked, report.not_checked = result.checked(), result.not_checked()
    left_out = {rule.name for rule in catalog.RULES if rule not in plan.rules}
    report.skipped_rules = sorted(left_out.union(catalog.off_without_pixels() if settings[FAST] else ()))
    report.diagnoses = explain.diagnose(result, inputs)
    schemas = [inputs.schemas[file.path] for file in inputs.files if not file.defect]
    report.not_checked += dict.fromkeys(schema.unexamined for schema in schemas if schema.unexamined)
    if any(file.columns and not file.columns.is_ours for file in inputs.files):
        report.not_checked.append(
            "Whether each byte of the Parquet files is as it was written, unless their writer stored page checksums. "
            "Hugging Face's `datasets` stores none."
        )
    report.details = {
        "read_as": inputs.reading(result.records_by_file),
        "files": len(inputs.files),
        "schemas": sorted({schema.name for schema in schemas} | {dataset.source for dataset in inputs.datasets}),
        "families_checked": list(dict.fromkeys(catalog.rule_named(name).family for name in report.checked)),
    }
    if settings.is_changed(FAIL_ON):
        report.details["fail_on"] = settings[FAIL_ON]  # `convert --exclude` leaves out what failed the audit.
    report.notes += [dataset.image_advice for dataset in inputs.datasets if dataset.image_advice]
    inputs.report_passed_over(report)
    describe_trainer(report, inputs, plan.policy)
    if settings[FAST] and result.examined[ImageDamaged.name]:
        report.notes.append(FAST_NOTE)
    report.notes += dict.fromkeys(schema.note for schema in schemas if schema.note)
    if not all(schema.is_parsed or schema.note for schema in schemas):
        report.notes.append(Aside("Records without MXNet's image header were checked for their framing only."))
    advise(report, result, inputs, settings)
    return report
