"""Checking an answer against its source, and against another answer."""

import pytest

from hivelet.capabilities.answers import comparable, has_unsourced_value, last_number


@pytest.mark.parametrize(
    ("source", "right", "wrong"),
    [
        ("Total: 1,950.50", 1950.5, 1950),
        ("Summe: 1.950,50 €", 1950.5, 19.505),
        ("Total : 12 400 €", 12400, 1240),
        ("A table for four", 4, 5),
        ("VAT is 19%", 0.19, 0.2),
        ("It fell to -7 degrees", -7, -17),
        ("Rooms 12,14 and 15", [12, 14], [12, 13]),
        ("JOSÉ MÜLLER paid", "Jose Muller", "Josef Muller"),
        ("请把发票寄给王小明。", "王小明", "王大明"),
        ("Due on 5 March 2024", "2024-03-05", "April"),
        ("It broke.", "The customer says that the lamp arrived broken.", "Broken lamp"),
        ("Nothing here", {"paid": True, "note": None, "count": 0}, {"note": "unknown"}),
        ("Send it quickly", "express", "overnight"),
    ],
)
def test_a_value_may_be_written_in_another_form_but_not_be_another(source, right, wrong):
    schema = {"properties": {"speed": {"enum": ["express", "normal"]}}}
    assert not has_unsourced_value({"value": right}, source, schema)
    assert has_unsourced_value({"value": wrong}, source, schema)


def test_answers_agree_whatever_their_prose():
    one = {"city": "New York.", "why": "Because it is the largest of them all, by far."}
    assert comparable(one) == comparable({"city": "new york", "why": "It has the most people that live in it."})
    assert comparable(one) != comparable(one | {"city": "York"})
    assert [last_number(text) for text in ("So 3-1 gives 1,200.", "It is -4.5", "5-3", "None")] == [1200, -4.5, 3, None]
    assert last_number("There are 21 days in 3 weeks.", "How many days are in 3 weeks?") == 21
