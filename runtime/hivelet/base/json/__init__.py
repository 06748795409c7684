"""Tools for measuring, parsing and writing large JSON without blocking the event loop."""
