"""Defines the kinds of manifest, with one module for each."""
