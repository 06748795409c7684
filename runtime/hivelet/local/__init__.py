"""Runs the whole platform on one machine, with child processes in place of pods."""
