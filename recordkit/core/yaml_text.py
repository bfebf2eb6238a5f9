"""Loading YAML from people: within limits, and with nothing dropped."""

from __future__ import annotations

from typing import Any

from recordkit.core import limits
from recordkit.core.text import quoted


def load_yaml(text: str) -> Any:
    """Every scalar stays text, so that classes called `no`, `on` or `007` keep their names. Raises ValueError."""
    import yaml

    class Loader(yaml.BaseLoader):
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            seen = set()
            for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
                if key.value in seen:  # PyYAML would keep the last one without a word.
                    raise ValueError(
                        f"line {key.start_mark.line + 1}: the key {quoted(key.value)} comes twice; keep one"
                    )
                seen.add(key.value)
            return super().construct_mapping(node, deep)

    try:
        _check_limits(text)
        return yaml.load(text, Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{line}not YAML: {error.problem}") from None
    except (yaml.YAMLError, OverflowError) as error:
        raise ValueError(f"not YAML: {str(error).splitlines()[0]}") from None


def _check_limits(text: str) -> None:
    """Count the values that each alias stands for, since a few aliases of aliases can stand for billions."""
    import yaml

    values = aliases = aliased = 0
    sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.BaseLoader):
        values += 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            sizes[anchor] = values - start
        elif isinstance(event, yaml.AliasEvent):
            values += sizes.get(event.anchor, 0)
            aliases += 1
            aliased += sizes.get(event.anchor, 1)
        if len(open_collections) > limits.MAX_NESTING:
            raise ValueError(f"it is over the limit of {limits.MAX_NESTING} levels")
        if aliases > limits.MAX_YAML_ALIASES or aliased > limits.MAX_YAML_ALIASED_VALUES:
            raise ValueError(
                f"it is over the limit of {limits.MAX_YAML_ALIASES} aliases, "
                f"which may stand for {limits.MAX_YAML_ALIASED_VALUES:,} values"
            )
