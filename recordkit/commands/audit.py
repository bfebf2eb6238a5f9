"""`recordkit audit`."""

from __future__ import annotations

from typing import Any

from recordkit import storage
from recordkit.commands.advice import advise
from recordkit.commands.command import OPTIONAL_PATHS, command, read_options, require_apart, require_free, runner_for
from recordkit.commands.trainer_setup import CONFIG, describe_trainer, gather_for_trainer, with_trainer
from recordkit.core.errors import UsageError
from recordkit.core.shell import command_line
from recordkit.core.text import Aside
from recordkit.engine import explain
from recordkit.engine.audit import AuditPlan, AuditResult, run_audit
from recordkit.engine.baseline import Baseline
from recordkit.layout.given_labels import given_label_map
from recordkit.options.option import Option, Settings, choice_option, count_option, list_option, path_option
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
from recordkit.sources.inputs import Inputs
from recordkit.specs.spec import SPEC

SELECT = list_option("select", "Check only these rules or families.", "RULES", catalog.expand, topic="checking")
IGNORE = list_option("ignore", "Do not check these rules or families.", "RULES", catalog.expand, topic="checking")
FAIL_ON = choice_option(
    "fail_on", "The severity that gives exit status 1.", lambda: ("error", "warning"), default="error", topic="checking"
)
BASELINE = path_option(
    "baseline", "Accept the findings of this earlier JSON report, and report only new ones.", topic="checking"
)
KNOWN_LABELS = path_option(
    "label_map", "The label map; by default the one beside the shards.", parse=given_label_map, topic="training setup"
)
NUM_CLASSES = count_option(
    "num_classes",
    "The model's class count: without the background for boxes, with it for masks.",
    topic="training setup",
)
TRAINER_NAME = choice_option("trainer", "Check this trainer's own rules too.", trainer_names, topic="training setup")
BATCH = count_option(
    "batch_size", "Warn if this batch size leaves a last batch of one, or overfills /dev/shm.", topic="training setup"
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
HTML = path_option("html", "Also write a page with pictures and plots.", topic="reporting")

OPTIONS_OF_RULES: tuple[Option[Any], ...] = (KNOWN_LABELS, NUM_CLASSES, SPEC, TRAINER_NAME, CONFIG, NEAR_DUPLICATES)
"""The options without which some rules about records cannot run. `show --rule` takes them too."""
OPTIONS_OF_READING: tuple[Option[Any], ...] = (IMAGES, COLUMNS, READ_AS)
OPTIONS = [SELECT, IGNORE, BASELINE, *OPTIONS_OF_RULES, BATCH, LOADER_WORKERS, *OPTIONS_OF_READING, FAST, RAY]
"""Those that `view` takes too."""


@command([OPTIONAL_PATHS], [*OPTIONS, FAIL_ON, HTML, OVERWRITE])
def audit(paths: storage.Paths | None, settings: Settings) -> Report:
    """Name each bad record in shards, .rec files, or any dataset that `convert` reads.

    Bad data is in the report; RecordkitError is raised only for wrong arguments and for failed I/O.
    """
    job = Audit(paths, settings)
    require_free(page := settings[HTML], settings)
    with runner_for(settings) as runner:
        inputs = job.gather(runner)
        require_apart(HTML, settings, inputs)
        report, result = job.run(inputs, runner)
    if report.findings and report.records:
        flags = settings.words([*OPTIONS_OF_RULES, *OPTIONS_OF_READING])
        report.details["view_command"] = command_line("view", inputs.paths if paths else [], *flags)
    if page:
        from recordkit.commands.page import write_page  # Drawing is slow to import.

        write_page(page, report, inputs, result.seen)
    return report


class Audit:
    """The steps of an audit, for `show` and `view` too. Making one checks the settings, and reads no data."""

    def __init__(self, paths: storage.Paths | None, settings: Settings) -> None:
        self._paths, self._settings, self._plan = paths, settings, _plan(paths, settings)
        self._baseline = None if (path := settings[BASELINE]) is None else Baseline(path)

    def gather(self, runner: Runner) -> Inputs:
        options = read_options(self._settings, with_shapes=True)
        return gather_for_trainer(self._paths, self._plan.policy, runner, options)

    def run(self, inputs: Inputs, runner: Runner) -> tuple[Report, AuditResult]:
        result = run_audit(inputs, self._plan, runner)
        inputs.require_unchanged()
        accepted = {"baseline": self._baseline.accept(result)} if self._baseline else {}
        report = _report(result, inputs, self._settings)
        report.details |= accepted
        return report, result


def _plan(paths: storage.Paths | None, settings: Settings) -> AuditPlan:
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
    for_the_page = (Statistics, WholeProfile, Shares) if settings[HTML] else ()
    return AuditPlan(policy, rules, (*explain.EVIDENCE, *for_the_page))


def _report(result: AuditResult, inputs: Inputs, settings: Settings) -> Report:
    findings, plan = result.findings, result.plan
    report = Report("audit", records=result.records, boxes=result.boxes, findings=findings, notes=inputs.notes)
    report.ok = not (findings.total("error") or (settings[FAIL_ON] == "warning" and len(findings)))
    report.checked, report.not_checked = result.checked(), result.not_checked()
    left_out = {rule.name for rule in catalog.RULES if rule not in plan.rules}
    report.skipped_rules = sorted(left_out.union(catalog.off_without_pixels() if settings[FAST] else ()))
    report.diagnoses = explain.diagnose(result, inputs)
    schemas = [inputs.schemas[file.path] for file in inputs.readable_files]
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
    report.notes += inputs.image_advice
    inputs.report_passed_over(report)
    describe_trainer(report, inputs, plan.policy)
    if settings[FAST] and result.examined[ImageDamaged.name]:
        report.notes.append(FAST_NOTE)
    report.notes += dict.fromkeys(schema.note for schema in schemas if schema.note)
    if not all(schema.is_parsed or schema.note for schema in schemas):
        report.notes.append(Aside("Records without MXNet's image header were checked for their framing only."))
    advise(report, result, inputs, settings)
    return report
