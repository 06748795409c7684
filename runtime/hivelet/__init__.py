"""Hivelet runs durable AI agents on Kubernetes or on a laptop."""

from importlib import import_module
from typing import TYPE_CHECKING

from hivelet.errors import HiveletError, TaskFailed

if TYPE_CHECKING:
    from hivelet.client.a2a import Client
    from hivelet.protocol.events import Event
    from hivelet.sdk.agent import Agent
    from hivelet.sdk.context import Context
    from hivelet.sdk.retries import step

__all__ = ["Agent", "Client", "Context", "Event", "HiveletError", "TaskFailed", "step"]
__version__ = "0.2.0"
_MODULES = {
    "Agent": "sdk.agent",
    "Client": "client.a2a",
    "Context": "sdk.context",
    "Event": "protocol.events",
    "step": "sdk.retries",
}


def __getattr__(name: str) -> object:
    # The public names are imported on first use, because every process imports this package and needs few of them.
    if name in _MODULES:
        return getattr(import_module(f"hivelet.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'hivelet' has no attribute {name!r}")
