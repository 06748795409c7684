"""Draws models' scores as a radar chart."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hivelet.capabilities.profiles import DIMENSIONS, ModelProfile, TaskProfile
from hivelet.cli.output.bars import interval_of
from hivelet.errors import BadValue


def draw(models: Sequence[ModelProfile], task: TaskProfile | None, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 6.4), layout="constrained")
    axes: Any = figure.add_subplot(projection="polar", theta_offset=math.pi / 2, theta_direction=-1)
    around = [*DIMENSIONS, DIMENSIONS[0]]
    angles = [2 * math.pi * index / len(DIMENSIONS) for index in range(len(around))]
    lines = []
    for model in models:
        scores = [model.capabilities.get(name, 0) for name in around]
        lines += axes.plot(angles, scores, marker="o", markersize=4)
        ends = [interval_of(model, name) or (score, score) for name, score in zip(around, scores, strict=True)]
        axes.fill_between(angles, *zip(*ends, strict=True), color=lines[-1].get_color(), alpha=0.18, linewidth=0)
    if task:
        lines += axes.plot(angles, [task.capabilities.get(name, 0) for name in around], "k--")
    axes.set_xticks(angles[:-1], [name.replace("_", "\n") for name in DIMENSIONS])
    axes.tick_params(axis="x", pad=16)
    axes.set_ylim(0, 1)
    shaded = any(interval_of(model, name) for model in models for name in DIMENSIONS)
    names = [*(model.model for model in models), *(["the task's needs"] if task else [])]
    title = "Shaded: 95% intervals" if shaded else None
    legend = figure.legend(
        lines, names, loc="outside lower center", ncols=min(len(names), 3), title=title, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    try:
        figure.savefig(path, dpi=100, format=path.suffix[1:].lower() or "png")
    except (OSError, ValueError) as error:
        raise BadValue(f"{path}: {getattr(error, 'strerror', None) or error}. Check `--radar`.") from None
