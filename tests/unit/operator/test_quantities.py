import pytest
from kubernetes.utils import quantity

from hivelet.k8s.quantities import parse_quantity


@pytest.mark.parametrize("number", ["1", "250", "0.5", ".5", "2."])
def test_a_quantity_has_the_value_that_kubernetes_gives_it(number):
    for suffix in ("", *"numkMGTPE", *"Ki Mi Gi Ti Pi Ei e3 E-2 e+1".split()):
        assert parse_quantity(number + suffix) == quantity.parse_quantity(number + suffix), suffix
