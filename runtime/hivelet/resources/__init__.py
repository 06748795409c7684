"""Defines Hivelet's kinds as Pydantic models, from which the CRDs are generated."""
