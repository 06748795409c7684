"""What an agent's author imports, and the worker that runs it."""
