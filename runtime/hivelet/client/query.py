"""Builds query strings. It imports nothing heavy, so the command line can load it before it parses flags."""

from urllib.parse import urlencode


def query_of(**given: object) -> str:
    """Returns a query string, with its leading `?`, of the values that are not None."""
    return "?" + urlencode({name: value for name, value in given.items() if value is not None}, errors="replace")
