"""Defines the exit statuses of the commands."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    PERSON_NEEDED = 3
    INCOMPLETE = 4
    INTERRUPTED = 130
