"""Runs atheris on each parser. Inputs that fail are saved under .fuzz/."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["recordkit"]):
    import recordkit.commands.audit
    import recordkit.commands.convert
    import recordkit.commands.repair  # noqa: F401
    from scripts.fuzz.catalog import targets


def fuzz(name: str, seconds: int) -> None:
    target, seeds = targets()[name]
    corpus = Path(".fuzz", name)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    os.environ["RECORDKIT_MAX_PIXELS"] = "1000000"  # Larger images only slow the search down.
    flags = [
        f"-max_total_time={seconds}",
        f"-artifact_prefix=.fuzz/{name}-",
        "-timeout=20",
        "-verbosity=0",
        "-print_final_stats=1",
    ]

    def without_urls(data: bytes) -> None:
        if b"://" not in data:  # An input must not send a reader to a server.
            target(data)

    atheris.Setup([sys.argv[0], str(corpus), *flags], without_urls)
    atheris.Fuzz()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TARGET", help=f"of {', '.join(targets())}; by default all")
    parser.add_argument("--seconds", type=int, default=120, help="for each target")
    arguments = parser.parse_args()
    if len(arguments.names) == 1:
        fuzz(arguments.names[0], arguments.seconds)
    # libFuzzer ends its process, so each target needs its own.
    command = [sys.executable, "-m", "scripts.fuzz", f"--seconds={arguments.seconds}"]
    failed = [name for name in arguments.names or targets() if subprocess.run([*command, name]).returncode]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
