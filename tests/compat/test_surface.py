"""What was written against a release keeps working. See CONTRIBUTING.md."""

import pytest

from tests.support.surface import PARTS, SNAPSHOTS


@pytest.mark.parametrize("part", PARTS)
def test_the_public_surface_is_the_promised_one(part):
    promised, present = set((SNAPSHOTS / f"{part}.txt").read_text().splitlines()), set(PARTS[part]())
    assert not promised - present, "Users rely on these. A line may change only so that it allows more."
    assert not present - promised, "To promise these for good, run `python -m tests.support.surface`."
