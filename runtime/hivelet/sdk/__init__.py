"""Contains the classes that an agent's author imports, and the worker that runs the agent's code."""
