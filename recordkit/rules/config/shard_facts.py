"""The evidence that gathers the `Facts` of each shard."""

from __future__ import annotations

from recordkit import storage
from recordkit.layout import labelmap, naming
from recordkit.rules.config.facts import Facts
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Evidence


class ShardFacts(Evidence):
    def __init__(self) -> None:
        self.by_file: dict[str, Facts] = {}
        """The facts about each shard, by its absolute path."""

    def observe(self, batch: InspectedBatch) -> None:
        origin = batch.origin
        if origin.file is None or origin.format != "tfrecord":
            return
        facts = self.by_file.setdefault(origin.absolute_path, Facts())
        shard = naming.parse_shard_name(storage.name(origin.path))
        facts.patterns.add(storage.join(storage.parent(origin.path), shard.pattern) if shard else origin.path)
        beside = storage.join(storage.parent(origin.path), labelmap.FILE_NAME)
        if origin.label_map and not facts.records and storage.is_file(beside):
            facts.label_maps.add(beside)
        facts.records += len(batch)
        facts.splits.add(origin.split)
        facts.tasks.add(origin.task)
        facts.compressions.add(origin.file.compression)
        facts.classes.update(batch.classes)
        for record in batch.records:
            if record.record.features is not None:
                facts.observe(record.record.place, len(record.boxes), record.record.features)

    def merge(self, other: ShardFacts, part: int, first_record: int) -> None:
        for path, facts in other.by_file.items():
            self.by_file.setdefault(path, Facts()).add(facts, first_record)
