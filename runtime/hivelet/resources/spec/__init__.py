"""Defines the parts of a spec that several kinds share."""
