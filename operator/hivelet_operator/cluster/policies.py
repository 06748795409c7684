"""Reads the policies that apply to a namespace."""

from collections.abc import Mapping

from pydantic import ValidationError

from hivelet.guardian.policy import unreadable
from hivelet.k8s.kube import Kube
from hivelet.resources.kinds.policy import PolicyResource, PolicySpec


async def applicable_policies(
    kube: Kube, namespace: str, labels: Mapping[str, str], platform: str
) -> dict[str, PolicySpec]:
    """Returns the policies of the namespace, and those of the platform that select its labels.

    A policy that is being deleted applies until it is gone.
    """
    policies = {}
    for place in dict.fromkeys((platform, namespace)):
        for found in await kube.find("GuardianPolicy", place):
            try:
                spec = PolicyResource.model_validate(found).spec
            except ValidationError:
                spec = unreadable()
            if spec.applies_to(labels):
                policies[f"{place}/{found['metadata']['name']}"] = spec
    return policies
