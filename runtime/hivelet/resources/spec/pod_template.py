"""The part of a pod that a manifest may set. It is a closed list, so that a new Kubernetes field opens no hole."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from hivelet.resources.base import Model, Name, ObjectName, exactly_one
from hivelet.resources.spec.common import Quantity


class _PodPart(Model):
    # Open in the CRD, where an unknown field would be dropped in silence. The webhook refuses it, and says why.
    model_config = ConfigDict(json_schema_extra={"additionalProperties": True})
    unknown_field = "A podTemplate may not set this."


class Named(_PodPart):
    name: ObjectName = Field(description="Its name, in this namespace.")


class EmptyDir(_PodPart):
    medium: Literal["Memory"] | None = Field(None, description="Keeps it in memory.")
    size_limit: Quantity | None = Field(None, description="The most that it may hold.")


class SecretVolume(_PodPart):
    secret_name: ObjectName = Field(description="Its name, in this namespace.")


class Volume(_PodPart):
    name: Name = Field(description="The volume's name.")
    empty_dir: EmptyDir | None = Field(None, description="A scratch folder.")
    config_map: Named | None = Field(None, description="A ConfigMap that the author may read.")
    secret: SecretVolume | None = Field(None, description="A Secret that the author may read. Not for zombies.")

    checks = (exactly_one("emptyDir", "configMap", "secret"),)


class Mount(_PodPart):
    name: Name = Field(description="One of `volumes`.")
    mount_path: str = Field(pattern=r"^/", description="Where it appears.")
    read_only: bool | None = Field(None, description="Whether it cannot be written.")


class Container(_PodPart):
    name: Literal["worker"] = Field(description="The pod's one container.")
    volume_mounts: list[Mount] = Field([], description="Its further mounts.")


class PodMetadata(_PodPart):
    labels: dict[str, str] = Field({}, description="Further labels.")
    annotations: dict[str, str] = Field({}, description="Further annotations.")


class PodSpec(_PodPart):
    runtime_class_name: ObjectName | None = Field(None, description="A sandbox, such as gVisor or Kata.")
    node_selector: dict[str, str] | None = Field(None, description="As in a Pod.")
    affinity: dict[str, Any] | None = Field(None, description="As in a Pod.")
    tolerations: list[dict[str, Any]] | None = Field(None, description="As in a Pod.")
    topology_spread_constraints: list[dict[str, Any]] | None = Field(None, description="As in a Pod.")
    priority_class_name: ObjectName | None = Field(None, description="As in a Pod, less the `system-` classes.")
    image_pull_secrets: list[Named] = Field([], description="Secrets that the author may read.")
    volumes: list[Volume] = Field([], max_length=50, description="Further volumes.")
    containers: list[Container] = Field([], max_length=1, description="Where to mount them.")


class PodTemplate(_PodPart):
    metadata: PodMetadata = Field(PodMetadata(), description="Added to the pod's own.")
    spec: PodSpec = Field(PodSpec(), description="Added to the pod's own.")
