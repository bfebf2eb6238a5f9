"""The page of the rules."""

from recordkit.rules import catalog

_INTRODUCTION = """\
<!-- Made by `make docs` from the rules in recordkit/rules. -->
# Rules

This page lists what [an audit](auditing.md) checks. `recordkit rules NAME` prints the same text. `--select` and
`--ignore` take the names of rules and of families. An error gives exit status 1, and a warning does so only with
`--fail-on warning`.
"""
_NOT_THE_DATA = """\
## When the data is not at fault

| In training | Usual cure |
|---|---|
| `Bus error` in a container | Docker gives /dev/shm 64 MB. Start it with `--shm-size=8g`. |
| The last batch of an epoch fails in batch normalisation | Pass `drop_last=True` to the DataLoader. |
| Loader workers hang while the transforms use OpenCV | Call `cv2.setNumThreads(0)` before the loader starts. |
| One rank waits at the end of an epoch | Use `DistributedSampler`, or `TFRecordStream` with `even=True`. |
"""


def render() -> str:
    lines = [_INTRODUCTION, "## From an error to its rule\n", "| Seen in training | Rule |", "|---|---|"]
    links: dict[str, list[str]] = {}
    for rule in catalog.RULES:
        for error in rule.errors:
            links.setdefault(error, []).append(f"[{rule.name}](#{rule.name})")
    lines += [f"| ``` {error} ``` | {', '.join(links[error])} |" for error in sorted(links, key=str.lower)]
    lines += ["", _NOT_THE_DATA]
    for family, rules in catalog.families().items():
        lines.append(f"## Family `{family}`\n")
        for rule in rules:
            lines += [f"### {rule.name}\n", f"{rule.severity.capitalize()}. {rule.finds}\n"]
            lines += [f"- In training: {rule.symptom}", f"- Fix: {rule.fix}\n"]
    return "\n".join(lines)
