"""Draws success against cost. `chart.py FILE` reads the rows that `compare.py` prints from standard input."""

import re
import sys
from collections.abc import Iterable

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

_ROW = re.compile(r"\| (\w+):\S+ \| (\d+) of \d+ \| [\d,]+ \| \$([\d.]+) \|")
_SERIES = {
    "always": ("One model", "s"),
    "matched": ("Selection, with checks", "o"),
    "unchecked": ("Without checks", "^"),
}
_GOAL_COST, _GOAL_RIGHT = 50, 95


def chart(lines: Iterable[str]) -> Figure:
    """Shows each row as a share of the most expensive row of a single model."""
    rows = [(row[1], int(row[2]), float(row[3])) for line in lines if (row := _ROW.match(line))]
    most_usd, most_right = max((usd, right) for how, right, usd in rows if how == "always")
    figure = Figure((8, 4.5), layout="constrained")
    axes = figure.add_subplot(xlim=(0, 110), ylim=(20, 110))
    axes.set(xlabel="Cost, in percent of the largest model's", ylabel="Right, in percent of the largest model's")
    axes.add_patch(Rectangle((0, _GOAL_RIGHT), _GOAL_COST, 100, color="0.9", label="The goal"))
    for series, (label, marker) in _SERIES.items():
        costs = [100 * usd / most_usd for how, _, usd in rows if how == series]
        rights = [100 * right / most_right for how, right, _ in rows if how == series]
        # A square is larger, so that it still shows under a point in the same place.
        axes.scatter(costs, rights, s=130 if marker == "s" else 45, marker=marker, label=label)
    axes.legend(loc="lower right")
    return figure


if __name__ == "__main__":
    chart(sys.stdin).savefig(sys.argv[1], dpi=110)
