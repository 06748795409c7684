"""A benchmark's results, as rows of the tables in docs/performance.md."""

from collections.abc import Sequence
from statistics import median

import psutil


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values: Sequence[float], unit: str = "") -> str:
    """The median, with the lowest and the highest."""
    return f"{rounded(median(values))} {unit}".strip() + f" ({rounded(min(values))} to {rounded(max(values))})"


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def mebibytes(*processes: psutil.Process) -> float:
    """Resident, so a library that they share counts once for each."""
    return float(sum(each.memory_info().rss for each in processes) / 2**20)
