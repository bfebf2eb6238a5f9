import argparse
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from scripts.bench import measure
from scripts.bench.data import Data
from scripts.bench.measure import Cost
from scripts.bench.rows import Group, groups


def compare(group: Group, output: Path, runs: int) -> Iterator[str]:
    """The group's lines of the table."""
    commands = [*group.settings, *(row.ours for row in group.rows)]
    memories, works = [], []
    for command in commands:  # These runs warm the caches and give the memory, whose sampling takes time.
        first = measure.run(command, output, watch_memory=True)
        memories.append(first.memory)
        works.append(group.work(first.result) if group.peer else None)
    if any(work != works[0] for work in works):
        raise SystemExit(f"{group.peer} and recordkit did not do the same work: {str(works)[:500]}")
    costs = list(map(Cost, measure.median_seconds(commands, output, runs), memories))
    peers = costs[: len(group.settings)]
    for row, ours in zip(group.rows, costs[len(peers) :], strict=True):
        if not peers:
            each = f", {1e6 * ours.seconds / row.records:.0f} µs each" if row.records else ""
            yield f"| {row.title} | | | {ours}{each} | |"
            continue
        best = min(peers)
        yield f"| {row.title} | {group.peer} | {best} | {ours} | {float(f'{best.seconds / ours.seconds:.2g}'):g}x |"


def main() -> None:
    parser = argparse.ArgumentParser(description="Times recordkit beside its peers, and prints a Markdown table.")
    parser.add_argument("coco", type=Path, help="a COCO folder or annotation file, with polygons")
    parser.add_argument("--only", nargs="+", metavar="GROUP", help="by default all")
    parser.add_argument("--runs", type=int, default=3, help="timed runs, after one that warms up and measures memory")
    parser.add_argument("--scale", type=float, default=1, help="of the data's size")
    parser.add_argument("--folder", type=Path, default=".bench", help="for the data and the output")
    arguments = parser.parse_args()
    root = arguments.folder.absolute()
    os.environ |= {"RECORDKIT_CACHE_DIR": str(root / "cache"), "TF_CPP_MIN_LOG_LEVEL": "3"}
    available = groups(Data(arguments.coco, root), root / "output", arguments.scale)
    if unknown := set(arguments.only or ()) - set(available):
        parser.error(f"no group {', '.join(unknown)}; there are {', '.join(available)}")
    print("| Work | Peer | Peer took | recordkit took | Ratio |\n|---|---|---|---|---|")
    for name in arguments.only or available:
        for line in compare(available[name](), root / "output", arguments.runs):
            print(line, flush=True)
    shutil.rmtree(root / "output", ignore_errors=True)


if __name__ == "__main__":
    main()
