"""Holds one parser for each format. Only the child process of `documents.child` imports them."""
