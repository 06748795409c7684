"""Models the fields of Kubernetes's own ConfigMap and Secret that Hivelet reads."""

from base64 import b64decode
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field
from pydantic_core import PydanticCustomError

from hivelet.errors import HiveletError, Reason
from hivelet.resources.base import Metadata, Model
from hivelet.resources.spec.common import KeyRef


def _decode(text: str) -> bytes:
    return b64decode("".join(text.split()), validate=True)


def _base64(text: str) -> str:
    try:
        _decode(text)
    except ValueError:
        raise PydanticCustomError("rule", "This is not base64. Encode it, or use the field for text.") from None
    return text


Key = Annotated[str, Field(pattern=r"^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$")]
Encoded = Annotated[str, AfterValidator(_base64)]


class Native(Model):
    model_config = ConfigDict(extra="ignore")

    metadata: Metadata


def _content(text: dict[str, str], encoded: dict[str, str]) -> dict[str, bytes]:
    return {key: _decode(value) for key, value in encoded.items()} | {
        key: value.encode() for key, value in text.items()
    }


class Namespace(Native):
    """Gives a namespace the labels by which the platform's policies and profiles select it."""


class ConfigMap(Native):
    data: dict[Key, str] = {}
    binary_data: dict[Key, Encoded] = {}

    def content(self) -> dict[str, bytes]:
        return _content(self.data, self.binary_data)


class Secret(Native):
    data: dict[Key, Encoded] = Field({}, repr=False)
    string_data: dict[Key, str] = Field({}, repr=False)

    def content(self) -> dict[str, bytes]:
        return _content(self.string_data, self.data)


def value_of(secret: Secret | None, ref: KeyRef, fix: str = "") -> str:
    """Returns the value that `ref` names in a Secret. Raises `SecretMissing`, with `fix` appended, if it is absent."""
    content = secret.content() if secret else {}
    if ref.key not in content:
        message = f"There is no Secret `{ref.name}` with the key `{ref.key}`. Create it, or change the reference."
        raise HiveletError(Reason.SECRET_MISSING, f"{message} {fix}".strip())
    return content[ref.key].decode(errors="replace")
