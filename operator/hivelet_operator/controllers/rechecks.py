"""Remembers what a pass over a namespace depended on and no watch reports, such as a Secret or a model's scores."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from hivelet.errors import HiveletError
from hivelet.k8s.kube import KubeError

T = TypeVar("T")


class Rechecks:
    """Holds questions with their last answers. While those stay the same, the namespace needs no other pass."""

    def __init__(self) -> None:
        self._answers: list[tuple[Callable[[], Awaitable[object]], object]] = []
        self._is_enough = True

    def expect(self, question: Callable[[], Awaitable[object]], answer: object) -> None:
        self._answers.append((question, answer))

    async def ask(self, question: Callable[[], Awaitable[T]]) -> T:
        self.expect(question, answer := await question())
        return answer

    def require_pass(self) -> None:
        """Notes that something will change with time alone, which no question would show."""
        self._is_enough = False

    async def hold(self) -> bool:
        """Asks each question again, and returns whether all answers are as before."""
        try:
            for question, answer in self._answers if self._is_enough else ():
                if await question() != answer:
                    return False
        except (HiveletError, KubeError):
            # The pass meets the same error, and reports it.
            return False
        return self._is_enough
