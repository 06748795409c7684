"""Helps you test your own agents, with a scripted model and a real local Hivelet that replays each task."""

from hivelet.testing.hive import Hive, Result
from hivelet.testing.model import ScriptedModel, tool_call

__all__ = ["Hive", "Result", "ScriptedModel", "tool_call"]
