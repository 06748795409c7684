"""JSON values: the only thing that crosses a task's border or enters its journal."""

import hashlib
import json
from typing import Any, TypeAlias

from hivelet import limits
from hivelet.errors import HiveletError, Reason

Json: TypeAlias = Any


def as_json(value: object, what: str, reason: Reason = Reason.INVALID_OUTPUT) -> Json:
    """`value` as it comes back from storage, so that a first run and a replay see the same."""
    try:
        encoded = json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise HiveletError(reason, f"{what} is not JSON: {error}.") from None
    if len(encoded) > limits.VALUE_BYTES:
        raise HiveletError(
            Reason.TOO_LARGE,
            f"{what} has {limits.mib(len(encoded))}, and the limit is {limits.mib(limits.VALUE_BYTES)}. "
            "Pass large data as a file.",
        )
    copy = json.loads(encoded)
    level = [copy]
    for _ in range(limits.VALUE_NESTING + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        if not nested:
            return copy
        level = [child for item in nested for child in (item.values() if isinstance(item, dict) else item)]
    raise HiveletError(Reason.TOO_LARGE, f"{what} is nested more than {limits.VALUE_NESTING} levels deep.")


def as_text(value: Json) -> str:
    """`value` for a prompt or a terminal."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def digest(*parts: Json) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
