"""Runs atheris on each parser. One input for each kind of failure is saved under .fuzz/failed/.

Flags with one dash, such as -verbosity=1, are passed on to libFuzzer.
"""

import argparse
import multiprocessing
import os
import pkgutil
import random
import sys
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["recordkit"]):
    import recordkit.commands
    from recordkit import storage
    from scripts.fuzz import scratch
    from scripts.fuzz.catalog import targets

    # The commands are otherwise imported at their first use, which is too late to measure their coverage.
    for module in pkgutil.iter_modules(recordkit.commands.__path__, "recordkit.commands."):
        __import__(module.name)

FAILED = Path(".fuzz", "failed")
_LONGEST_INPUT = 8192


def fuzz(name: str, flags: list[str]) -> None:
    """Never returns, since libFuzzer ends its process."""
    target, corpus = targets()[name], Path(".fuzz", name)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)

    def run(data: bytes) -> None:
        try:
            if b"://" not in data:  # An input must not send a reader to a server.
                target.run(data)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            saved = FAILED / f"{name}-{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
            if not saved.exists():
                saved.write_bytes(data)
                print(f"{saved}:\n{traceback.format_exc()}", file=sys.stderr, flush=True)

    def mutate(data: bytes, longest: int, seed: int) -> bytes:
        generator = random.Random(seed)
        if target.mutate and generator.random() < 0.8:
            return target.mutate(data, generator)[:longest]
        return bytes(atheris.Mutate(data, longest))

    own_flags = [f"-artifact_prefix={FAILED}/{name}-", f"-max_len={_LONGEST_INPUT}", "-len_control=0", "-timeout=20"]
    atheris.Setup([sys.argv[0], str(corpus), *own_flags, *flags], run, custom_mutator=mutate)
    atheris.Fuzz()


def _refuse_the_network(event: str, arguments: object) -> None:
    """A URL can also be spelled with escapes, which the test for `://` does not see."""
    if event.startswith("socket."):
        raise AssertionError("an input made a reader use the network")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TARGET", help=f"of {', '.join(targets())}; by default all")
    parser.add_argument("--seconds", type=int, default=120, help="for each target")
    arguments, flags = parser.parse_known_args()
    flags = [f"-max_total_time={arguments.seconds}", "-verbosity=0", "-print_final_stats=1", *flags]
    os.environ["RECORDKIT_MAX_PIXELS"] = "1000000"  # Larger images only slow the search down.
    os.environ["RECORDKIT_CACHE_DIR"] = str(scratch.empty_folder("cache"))
    storage.sync = lambda paths: None  # Waiting for the disk would take most of the time.
    sys.addaudithook(_refuse_the_network)
    FAILED.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in arguments.names or targets():
        for earlier in FAILED.glob(f"{name}-*"):
            earlier.rename(Path(".fuzz", name, earlier.name))  # As a part of the corpus, it is tried again.
        print(f"Fuzzing {name}", file=sys.stderr, flush=True)
        process = multiprocessing.get_context("fork").Process(target=fuzz, args=(name, flags))
        process.start()
        process.join()
        if process.exitcode or any(FAILED.glob(f"{name}-*")):
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
