"""Reads Kubernetes's quantities, such as `500m` and `2Gi`."""

from decimal import Decimal

_FACTORS = {
    **{f"{prefix}i": Decimal(1024) ** power for power, prefix in enumerate("KMGTPE", 1)},
    **{prefix: Decimal(1000) ** power for power, prefix in enumerate("kMGTPE", 1)},
    **{prefix: Decimal(1000) ** -power for power, prefix in enumerate("mun", 1)},
}


def parse_quantity(text: str) -> Decimal:
    """Returns the value of a quantity that the API server or a manifest's schema has accepted."""
    for suffix, factor in _FACTORS.items():
        if text.endswith(suffix):
            return Decimal(text.removesuffix(suffix)) * factor
    return Decimal(text)
