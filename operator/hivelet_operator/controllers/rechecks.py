"""Remembers what a pass over a namespace depended on and no watch reports, such as a Secret or a model's scores."""

import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from hivelet.errors import HiveletError
from hivelet.k8s.kube import KubeError

T = TypeVar("T")
_TRUSTED_SECONDS = 1_800


class Rechecks:
    """Holds questions with their last answers. While those stay the same, the namespace needs no other pass."""

    def __init__(self) -> None:
        self._answers: list[tuple[Callable[[], Awaitable[object]], object, bool]] = []
        self._is_enough = True
        self._quiet_version: str | None = None
        self._trusted_until = 0.0

    def expect(self, question: Callable[[], Awaitable[object]], answer: object, *, is_stored: bool = False) -> None:
        """`is_stored` means that the answer comes from Redis, where it cannot change while the namespace is quiet."""
        self._answers.append((question, answer, is_stored))

    async def ask(self, question: Callable[[], Awaitable[T]], *, is_stored: bool = False) -> T:
        self.expect(question, answer := await question(), is_stored=is_stored)
        return answer

    def require_pass(self) -> None:
        """Notes that something will change with time alone, which no question would show."""
        self._is_enough = False

    async def hold(self, quiet_version: Callable[[], Awaitable[str | None]]) -> bool:
        """Asks each question again, and returns whether all answers are as before.

        While `quiet_version` stays the same, the questions about stored state are asked only now and then.
        """
        try:
            version = await quiet_version() if self._is_enough else None
            is_quiet = version and version == self._quiet_version and time.monotonic() < self._trusted_until
            for question, answer, is_stored in self._answers if self._is_enough else ():
                if not (is_stored and is_quiet) and await question() != answer:
                    return False
        except (HiveletError, KubeError):
            # The pass meets the same error, and reports it.
            return False
        if not is_quiet:
            self._quiet_version, self._trusted_until = version, time.monotonic() + _TRUSTED_SECONDS
        return self._is_enough
