"""Prices a shopping basket, in cents."""

SHIPPING = 490
FREE_SHIPPING_FROM = 5000


def total(prices: list[int]) -> int:
    goods = sum(prices)
    return goods if goods > FREE_SHIPPING_FROM else goods + SHIPPING
