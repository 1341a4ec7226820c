"""The upper tail of a sum of independent whole numbers."""

import numpy as np

from rgsdist.kernels.jit import kernel


@kernel
def add_term(tail: np.ndarray, chances: np.ndarray) -> None:
    """Update `tail[j]`, the chance of a sum of j or more, for a term that is k with `chances[k]`.

    Only positive numbers are added, so the smallest tails keep their precision.
    """
    before = tail.copy()
    beyond = 0.0
    for j in range(len(tail) - 1, -1, -1):
        tail[j] = beyond  # the term alone exceeds j
        if j < len(chances):
            beyond += chances[j]
    for k in range(len(chances)):
        chance, shifted = chances[k], tail[k:]
        if chance > 0:
            for j in range(len(shifted)):
                shifted[j] += chance * before[j]
