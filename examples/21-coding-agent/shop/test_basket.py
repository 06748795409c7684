import unittest

from basket import total


class TotalTest(unittest.TestCase):
    def test_a_small_basket_pays_for_shipping(self) -> None:
        assert total([1200, 800]) == 2490

    def test_shipping_is_free_from_50_euros(self) -> None:
        assert total([3000, 2000]) == 5000
