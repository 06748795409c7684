"""Provides four common patterns for agents. Each is a thin layer over `Agent` and `Context`."""

from hivelet.patterns.choreographer import Choreographer
from hivelet.patterns.machine import State, StateMachine, Transition
from hivelet.patterns.tool import Tool
from hivelet.patterns.worker import Worker

__all__ = ["Choreographer", "State", "StateMachine", "Tool", "Transition", "Worker"]
