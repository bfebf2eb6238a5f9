"""All the targets. Each module gives its own, with inputs to start from."""

from scripts.fuzz import annotations, examples, images, lists, parquet, records, reviews, steps, trainers
from scripts.fuzz.target import Target


def targets() -> dict[str, Target]:
    modules = (records, examples, images, annotations, lists, parquet, reviews, steps, trainers)
    return {target.run.__name__: target for module in modules for target in module.targets()}
