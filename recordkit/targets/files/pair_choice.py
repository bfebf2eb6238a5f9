"""Choosing the pairs of a verification set: as many of one identity as of two, and none twice."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator, Sequence

FOLDS = 10

TrialPair = tuple[int, int]


def choose_folds(identities: Sequence[Sequence[int]], wanted: int, seed: int) -> list[tuple[TrialPair, bool]]:
    """Up to `wanted` pairs of the images of the identities, in the order of LFW.

    That is ten folds, each with its pairs of one identity first. The list is empty if there are too few for that.
    """
    generator = random.Random(seed)
    same_count = sum(math.comb(len(images), 2) for images in identities)
    different_count = math.comb(sum(map(len, identities)), 2) - same_count
    in_fold = min(wanted // 2, same_count, different_count) // FOLDS
    same = list(itertools.islice(_same(identities, generator), in_fold * FOLDS))
    different = _different(identities, in_fold * FOLDS, different_count, generator)
    generator.shuffle(same)
    return [
        (pair, is_same)
        for fold in range(FOLDS)
        for pairs, is_same in ((same, True), (different, False))
        for pair in pairs[fold * in_fold : (fold + 1) * in_fold]
    ]


def _same(identities: Sequence[Sequence[int]], generator: random.Random) -> Iterator[TrialPair]:
    """The identities take turns, so that those with many images do not make up the set."""

    def pairs_of(images: Sequence[int]) -> Iterator[TrialPair]:
        order = generator.sample(images, len(images))
        for gap in range(1, len(order)):
            yield from ((order[start], order[start + gap]) for start in range(len(order) - gap))

    turns = [pairs_of(images) for images in generator.sample(identities, len(identities))]
    while turns:
        remaining = []
        for turn in turns:
            if (pair := next(turn, None)) is not None:
                remaining.append(turn)
                yield pair
        turns = remaining


def _different(
    identities: Sequence[Sequence[int]], count: int, possible: int, generator: random.Random
) -> list[TrialPair]:
    if possible <= 4 * count:  # Drawing at random would mostly draw repeats.
        every = [pair for two in itertools.combinations(identities, 2) for pair in itertools.product(*two)]
        return generator.sample(every, count)
    pairs: dict[TrialPair, None] = {}
    while len(pairs) < count:
        first, second = sorted(generator.choice(images) for images in generator.sample(identities, 2))
        pairs[first, second] = None
    return list(pairs)
