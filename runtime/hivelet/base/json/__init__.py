"""Measures, parses and writes large JSON without blocking the event loop."""
