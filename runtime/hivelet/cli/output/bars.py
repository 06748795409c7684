"""Draws a model's scores as bars in a terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from hivelet.capabilities.matching import gaps_of, match_score
from hivelet.capabilities.profiles import DIMENSIONS, ModelProfile, TaskProfile
from hivelet.cli.output.text import printable

_WIDTH = 25


def interval_of(model: ModelProfile, dimension: str) -> tuple[float, float] | None:
    """Returns a score's confidence interval, if the model has a valid one. A file's `metadata` may hold anything."""
    match model.metadata.get("intervals"):
        case {**intervals}:
            match intervals.get(dimension):
                case [float() | int() as low, float() | int() as high]:
                    score = model.capabilities.get(dimension)
                    return (low, high) if score is not None and 0 <= low <= score <= high <= 1 else None
    return None


def _bar(score: float, needed: float) -> Text:
    filled, wanted = round(score * _WIDTH), round(needed * _WIDTH)
    bar = Text.assemble(
        ("█" * filled, "cyan"), ("▒" * (wanted - filled), "red"), ("·" * (_WIDTH - max(filled, wanted)), "dim")
    )
    return Text.assemble(bar[: max(wanted - 1, 0)], ("┃", "yellow"), bar[max(wanted, 1) :]) if needed else bar


def show(model: ModelProfile, task: TaskProfile | None) -> None:
    table, gaps = Table(box=None, show_header=False, pad_edge=False), gaps_of(task, model) if task else {}
    for name in DIMENSIONS:
        score, needed = model.capabilities.get(name), task.capabilities.get(name, 0) if task else 0
        interval = interval_of(model, name)
        notes = [f"({interval[0]:.2f} to {interval[1]:.2f})"] if interval else []
        notes += [f"needs {needed:.2f}" + (f", short by {gaps[name]:.2f}" if name in gaps else "")] if needed else []
        table.add_row(name, _bar(score or 0, needed), " ".join(["   ?" if score is None else f"{score:.2f}", *notes]))
    facts = [f"{model.source}, {model.samples} samples"]
    facts += ["unfinished"] if model.metadata.get("complete") is False else []
    facts += [f"fit {match_score(task, model):.2f}"] if task else []
    console = Console(highlight=False, markup=False, emoji=False, width=110)
    console.print(Text.assemble((printable(model.model), "bold"), printable(f" ({', '.join(facts)})")))
    console.print(table)
