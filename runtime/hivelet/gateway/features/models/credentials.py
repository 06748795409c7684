"""Finds the credentials of a model call, and keeps LiteLLM from using the gateway's own in their place."""

import logging
import os
import re
from collections.abc import Awaitable, Callable
from typing import Any

from hivelet.errors import HiveletError, Reason
from hivelet.gateway.features.models.chat.provider_errors import NO_KEY
from hivelet.gateway.features.models.cloud_identity import AWS_PROVIDERS, CloudIdentity
from hivelet.gateway.outbound.secrets import Secrets
from hivelet.resources.kinds.profile import ModelSpec

log = logging.getLogger(__name__)
# These providers take no API key. Without credentials, they sign in through files, metadata servers or a browser.
_AMBIENT_PROVIDERS = ("vertex_ai", "sagemaker", "github_copilot", "chatgpt", "oci", "sap")
_AWS_KEYS = ("aws_access_key_id", "aws_secret_access_key")
# LiteLLM reads a credential that starts like this from the gateway's own files or variables.
_REFERENCES = ("oidc/", "os.environ/")
_KEY_VARIABLES = re.compile(
    r"_API_KEY$|^AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|BEARER_TOKEN_BEDROCK|WEB_IDENTITY_TOKEN"
    r"|ROLE_NAME|PROFILE_NAME)$|^AZURE_(\w*AD_TOKEN|CLIENT_SECRET|PASSWORD)$"
)


def drop_keys_from_environment() -> None:
    """Removes the variables that LiteLLM would add to any namespace's call. Those of a workload identity stay."""
    for name in list(filter(_KEY_VARIABLES.search, os.environ)):
        log.warning("Ignoring the variable %s. Name a key's Secret in a CapabilityProfile, or in `s3.secret`.", name)
        del os.environ[name]


def _provider_of(litellm: Any, model: ModelSpec) -> str:
    """Returns the provider that LiteLLM will call. A name without a prefix may lead to Bedrock or Vertex AI too."""
    if (prefix := model.name.partition("/")[0]) in litellm.provider_list and "/" in model.name:
        return prefix
    try:
        return str(litellm.get_llm_provider(model.name, api_base=model.base_url)[1])
    except litellm.BadRequestError:
        return prefix


def _with_nothing_left_open(provider: str, given: dict[str, str]) -> dict[str, str]:
    """Fills in each credential for which LiteLLM would otherwise look in the gateway's own surroundings."""
    if provider.startswith(AWS_PROVIDERS):
        has_keys = all(name in given for name in _AWS_KEYS)
        return dict.fromkeys(_AWS_KEYS if has_keys else (*_AWS_KEYS, "api_key"), NO_KEY) | given
    return given if provider.startswith("azure") and "azure_ad_token" in given else {"api_key": NO_KEY} | given


class ModelCredentials:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._cloud = CloudIdentity()

    async def _from_secrets(self, namespace: str, model: ModelSpec, *, optional: bool) -> dict[str, str]:
        found = {}
        for argument, ref in model.secrets().items():
            try:
                # A key that was piped into a Secret often ends in a newline.
                found[argument] = (await self._secrets.get(namespace, ref)).strip()
            except HiveletError:
                if not optional:
                    raise
        if not all(found.values()):
            raise HiveletError(Reason.SECRET_MISSING, f"A Secret of the model `{model.name}` is empty. Fill it in.")
        return found

    async def check(self, library: Callable[[], Awaitable[Any]], namespace: str, model: ModelSpec) -> None:
        """Raises `SecretMissing` if a call would lack its key. Only a laptop's variables need LiteLLM."""
        is_local, problem = self._secrets.environment_is_users, None
        try:
            if await self._from_secrets(namespace, model, optional=False) or model.base_url or not is_local:
                return
        except HiveletError as error:
            if not is_local:
                raise
            problem = error
        found = (await library()).validate_environment(model.name)
        keys = [name for name in found["missing_keys"] if name.endswith("_KEY") and not name.startswith("AWS_")]
        if not found["keys_in_environment"] and (problem or keys):
            fix = f"It has no key. Set {' or '.join(keys)} for `hivelet dev`, or name a Secret in `apiKeySecret`."
            raise problem or HiveletError(Reason.SECRET_MISSING, fix)

    async def of(self, litellm: Any, namespace: str, model: ModelSpec, *, is_shared: bool) -> dict[str, str]:
        """Returns LiteLLM's arguments that hold the model's credentials. `namespace` is that of its profile."""
        is_local, provider = self._secrets.environment_is_users, _provider_of(litellm, model)
        in_environment = is_local and litellm.validate_environment(model.name)["keys_in_environment"]
        given = await self._from_secrets(namespace, model, optional=in_environment)
        if is_shared and not (given or in_environment) and (own := await self._cloud.credentials(provider)) is not None:
            return own
        if is_local:
            # Given no key, LiteLLM would refuse to call a server that needs none.
            return given or ({"api_key": NO_KEY} if model.base_url and not in_environment else {})
        if provider.startswith(_AMBIENT_PROVIDERS):
            fix = "Use a profile that the platform shares, or reach the model through a server that takes a key."
            raise HiveletError(Reason.DENIED, f"`{model.name}` would sign in as the gateway itself. {fix}")
        if any(each.startswith(_REFERENCES) for each in given.values()):
            message = f"A Secret of the model `{model.name}` holds a reference. Put the credential itself there."
            raise HiveletError(Reason.DENIED, message)
        return _with_nothing_left_open(provider, given)
