"""Durable AI agents, on Kubernetes or a laptop."""

from importlib import import_module
from typing import TYPE_CHECKING

from hivelet.errors import HiveletError, TaskFailed

if TYPE_CHECKING:
    from hivelet.sdk.agent import Agent
    from hivelet.sdk.context import Context

__all__ = ["Agent", "Context", "HiveletError", "TaskFailed"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    # Every role imports this package, and only workers need the SDK.
    if name in ("Agent", "Context"):
        return getattr(import_module(f"hivelet.sdk.{name.lower()}"), name)
    raise AttributeError(f"module 'hivelet' has no attribute {name!r}")
