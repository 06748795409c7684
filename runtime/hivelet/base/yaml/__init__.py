"""Tools for reading and writing YAML exactly as kubectl does."""
