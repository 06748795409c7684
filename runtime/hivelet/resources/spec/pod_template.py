"""Defines the parts of a pod that a manifest may set.

It is an allow-list, so that a new Kubernetes field cannot open a security hole.
"""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from hivelet.resources.base import Model, Name, ObjectName, exactly_one
from hivelet.resources.spec.common import Quantity


class _PodPart(Model):
    # The CRD accepts unknown fields, because the API server would otherwise drop them silently. The webhook then
    # rejects them with an explanation.
    model_config = ConfigDict(json_schema_extra={"additionalProperties": True})
    unknown_field = "A podTemplate may not set this."


class Named(_PodPart):
    name: ObjectName = Field(description="The object's name. It must be in this namespace.")


class EmptyDir(_PodPart):
    medium: Literal["Memory"] | None = Field(None, description="With `Memory`, the volume is kept in memory.")
    size_limit: Quantity | None = Field(None, description="The maximum size of the volume.")


class SecretVolume(_PodPart):
    secret_name: ObjectName = Field(description="The Secret's name. It must be in this namespace.")


class ClaimVolume(_PodPart):
    claim_name: ObjectName = Field(description="The PersistentVolumeClaim's name. It must be in this namespace.")
    read_only: bool | None = Field(None, description="Whether the volume is attached read-only.")


class CsiVolume(_PodPart):
    driver: str = Field(min_length=1, description="The CSI driver, such as `secrets-store.csi.k8s.io`.")
    read_only: bool | None = Field(None, description="Whether the volume is attached read-only.")
    fs_type: str | None = Field(None, description="The type of the volume's file system.")
    volume_attributes: dict[str, str] | None = Field(None, description="The driver's own settings.")
    node_publish_secret_ref: Named | None = Field(
        None, description="A Secret for the driver. The manifest's author must have permission to read it."
    )


class Volume(_PodPart):
    name: Name = Field(description="The volume's name.")
    empty_dir: EmptyDir | None = Field(None, description="A scratch folder.")
    config_map: Named | None = Field(
        None, description="A ConfigMap to mount. The manifest's author must have permission to read it."
    )
    secret: SecretVolume | None = Field(
        None,
        description="A Secret to mount. The manifest's author must have permission to read it. Zombies cannot mount a "
        "Secret.",
    )
    persistent_volume_claim: ClaimVolume | None = Field(
        None,
        description="A claim to mount. The manifest's author must have permission to create pods. Not for zombies.",
    )
    csi: CsiVolume | None = Field(
        None, description="A CSI volume. The manifest's author must have permission to create pods. Not for zombies."
    )

    checks = (exactly_one("emptyDir", "configMap", "secret", "persistentVolumeClaim", "csi"),)


class Mount(_PodPart):
    name: Name = Field(description="The name of an entry of `volumes`.")
    mount_path: str = Field(pattern=r"^/", description="The path at which the volume is mounted.")
    read_only: bool | None = Field(None, description="Whether the mount is read-only.")
    sub_path: str | None = Field(None, description="The path inside the volume to mount, instead of its root.")


class Container(_PodPart):
    name: Literal["worker"] = Field(description="The name of the pod's only container.")
    volume_mounts: list[Mount] = Field([], description="Additional volume mounts for the container.")


class PodMetadata(_PodPart):
    labels: dict[str, str] = Field({}, description="Additional labels for the pod.")
    annotations: dict[str, str] = Field({}, description="Additional annotations for the pod.")


class PodSpec(_PodPart):
    service_account_name: ObjectName | None = Field(
        None,
        description="A ServiceAccount of this namespace, whose token the pod gets. The manifest's author must have "
        "permission to create pods. Not for zombies.",
    )
    runtime_class_name: ObjectName | None = Field(
        None, description="The RuntimeClass of a sandbox, such as gVisor or Kata."
    )
    node_selector: dict[str, str] | None = Field(
        None, description="The labels that the pod's node must have, as in a Pod."
    )
    affinity: dict[str, Any] | None = Field(None, description="The pod's affinity rules, as in a Pod.")
    tolerations: list[dict[str, Any]] | None = Field(None, description="The pod's tolerations, as in a Pod.")
    topology_spread_constraints: list[dict[str, Any]] | None = Field(
        None, description="How the pods are spread over the cluster, as in a Pod."
    )
    priority_class_name: ObjectName | None = Field(
        None, description="The pod's PriorityClass. The `system-` classes are not allowed."
    )
    image_pull_secrets: list[Named] = Field(
        [], description="Secrets for pulling the image. The manifest's author must have permission to read them."
    )
    volumes: list[Volume] = Field([], max_length=50, description="Additional volumes for the pod.")
    containers: list[Container] = Field(
        [], max_length=1, description="Says where the pod's container mounts the `volumes`."
    )

    @property
    def has_outside_volumes(self) -> bool:
        """Returns whether the pod mounts storage that only its creator's right to create pods guards."""
        return any(volume.persistent_volume_claim or volume.csi for volume in self.volumes)


class PodTemplate(_PodPart):
    metadata: PodMetadata = Field(PodMetadata(), description="Labels and annotations that are added to the pod.")
    spec: PodSpec = Field(PodSpec(), description="Settings that are added to the pod's spec.")
