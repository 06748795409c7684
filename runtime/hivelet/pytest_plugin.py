"""Provides the pytest fixture `hive`.

Every pytest run loads this module, so it imports the rest of Hivelet only when a test uses the fixture.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from hivelet.testing import Hive


@pytest.fixture
def hive() -> Iterator["Hive"]:
    """Yields a local Hivelet with a scripted model. Call `hive.start`, and then `hive.run`."""
    from hivelet.testing import Hive

    with Hive() as started:
        yield started
