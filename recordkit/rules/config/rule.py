"""Reading the file that `--config` names, and the rule that compares it with the records."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.findings import Located
from recordkit.core.sample import Location
from recordkit.layout import labelmap, naming
from recordkit.rules.config import garden, odapi
from recordkit.rules.config.base import Feed, TrainerConfig
from recordkit.rules.config.facts import Facts, total_of
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Need, Observations, Rule, Subject, Tally


def read_config(path: str, may_go_online: bool) -> TrainerConfig:
    parse = garden.parse if storage.suffix(path) in (".yaml", ".yml") else odapi.parse
    try:
        config: TrainerConfig = parse(storage.read_text(path), path)
    except ValueError as error:
        raise UsageError(f"--config {path}: {error}") from None
    config.may_go_online = may_go_online
    config.find_inputs()
    return config


@dataclass(eq=False)
class ShardFacts(Tally):
    facts: Facts = field(default_factory=Facts)

    @staticmethod
    def group_of(batch: InspectedBatch) -> str | None:
        return batch.origin.absolute_path if batch.origin.format == "tfrecord" else None

    def observe(self, batch: InspectedBatch) -> None:
        origin, facts, folder = self.origin, self.facts, storage.parent(self.origin.path)
        shard = naming.parse_shard_name(storage.name(origin.path))
        facts.patterns.add(storage.join(folder, shard.pattern) if shard else origin.path)
        beside = storage.join(folder, labelmap.FILE_NAME)
        if origin.label_map and not facts.records and storage.is_file(beside):
            facts.label_maps.add(beside)
        facts.records += len(batch)
        facts.splits.add(origin.split)
        facts.tasks.add(origin.task)
        facts.compressions.add(origin.file.compression if origin.file else None)
        facts.classes.update(batch.classes)
        for record in batch.records:
            if record.record.features is not None:
                facts.observe(record.record.place, len(record.boxes), record.record.features)

    def merge(self, other: ShardFacts, part: int, first_record: int) -> None:
        self.facts.add(other.facts, first_record)


def facts_by_feed(config: TrainerConfig, by_file: Mapping[str, Facts]) -> list[tuple[Feed, Facts]]:
    """The audited shards of each input: those that its paths match, or else those that are named like its split."""
    own = [feed.files() for feed in config.feeds]
    claimed = set().union(*own)
    # A name that tells no split counts as training data, unless another input has claimed it.
    candidates = [facts for path, facts in by_file.items() if path not in claimed or None not in facts.splits]
    pairs = []
    for feed, files in zip(config.feeds, own, strict=True):
        shards = [facts for path, facts in by_file.items() if path in files]
        # Tutorials call the set that they evaluate on `test`.
        for splits in ({"train"}, {None}) if feed.is_training else ({"val"}, {"test"}):
            shards = shards or [facts for facts in candidates if facts.splits == splits]
        pairs.append((feed, total_of(shards)))
    return pairs


class ConfigMismatch(Rule):
    name = "config-mismatch"
    finds = (
        "With `--config`, a field of the Object Detection API's pipeline.config or of Model Garden's YAML that does "
        "not agree with the records. Training on shards that are also evaluated on is a warning."
    )
    symptom = "The input pipeline fails, or classes, boxes or records are left out silently."
    fix = "Set the field to the value in the message."
    errors = (
        "Did not find any input files matching the glob pattern",
        "Groundtruth instance masks not provided",
        "Results do not correspond to the current dataset",
    )
    needs = Need(lambda policy: policy.config, "Whether a trainer's settings fit ({rules}); give them with --config.")
    subject = Subject(
        lambda batch: batch.origin.format == "tfrecord" and (batch.policy.config or batch.origin.task == "detection")
    )
    is_repairable = False
    evidence = (ShardFacts,)

    def finish(self, seen: Observations) -> Iterator[Located]:
        if (config := seen.policy.config) is None:
            return
        by_file = {shard.origin.absolute_path: shard.facts for shard in seen.each(ShardFacts)}
        mismatches = list(config.model_mismatches(total_of(by_file.values())))
        mismatches += config.overlap_mismatches()
        for feed, facts in facts_by_feed(config, by_file):
            mismatches += [*config.path_mismatches(feed, facts), *config.feed_mismatches(feed, facts)]
        for mismatch in mismatches:
            yield Location(config.path), self.defect(str(mismatch), severity=mismatch.severity)

    def not_checked(self, seen: Observations) -> Iterator[str]:
        if (config := seen.policy.config) is None:
            return
        by_file = {shard.origin.absolute_path: shard.facts for shard in seen.each(ShardFacts)}
        for feed, facts in facts_by_feed(config, by_file):
            if not facts.records:
                yield f"The data of {feed.name}, since none of the audited shards belongs to it."
            if untried := [pattern for pattern in feed.patterns if pattern not in feed.matches]:
                yield f"Whether {untried[0]} exists; leave out the PATH to audit the data there."
        yield from config.not_checked(total_of(by_file.values()))
