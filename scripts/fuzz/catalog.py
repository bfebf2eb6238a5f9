"""All the targets. Each module gives its own, with inputs to start from."""

from collections.abc import Callable

from scripts.fuzz import class_masks, convert, examples, inputs, records, trainers


def targets() -> dict[str, tuple[Callable[[bytes], None], list[bytes]]]:
    modules = (records, examples, class_masks, inputs, convert, trainers)
    return {name: entry for module in modules for name, entry in module.targets().items()}
