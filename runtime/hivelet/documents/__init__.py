"""Turns the files that people send into text and pictures for a model."""
