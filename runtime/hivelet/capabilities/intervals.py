"""Computes the confidence interval of a success rate."""

import math
from statistics import NormalDist

Z_95 = NormalDist().inv_cdf(0.975)


def wilson(successes: float, n: float, z: float = Z_95) -> tuple[float, float]:
    """Returns the two ends of the Wilson score interval.

    Unlike the normal approximation, it is valid for few samples, and for rates of 0 and 1.
    """
    if not n:
        return 0.0, 1.0
    middle = (successes + z * z / 2) / (n + z * z)
    half = z * math.sqrt(successes * (n - successes) / n + z * z / 4) / (n + z * z)
    return max(middle - half, 0.0) if successes else 0.0, min(middle + half, 1.0) if successes < n else 1.0
