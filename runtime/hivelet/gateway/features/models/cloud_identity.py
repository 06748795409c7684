"""Signs in to Bedrock, Vertex AI or Azure as the gateway itself. Only a shared profile may do that."""

import asyncio
from collections.abc import Callable
from functools import cached_property
from typing import Any

from hivelet.errors import HiveletError, Reason

AWS_PROVIDERS = ("bedrock", "sagemaker")
_AZURE_SCOPE = "https://cognitiveservices.azure.com/.default"


class CloudIdentity:
    """Gets short-lived credentials from each cloud's own SDK, which also caches and renews them."""

    @cached_property
    def _aws_session(self) -> Any:
        import boto3

        return boto3.Session()

    def _aws(self) -> dict[str, str]:
        found = self._aws_session.get_credentials().get_frozen_credentials()
        keys = {"aws_access_key_id": found.access_key, "aws_secret_access_key": found.secret_key}
        return keys | ({"aws_session_token": found.token} if found.token else {})

    @cached_property
    def _azure_token(self) -> Callable[[], str]:
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider

        return get_bearer_token_provider(DefaultAzureCredential(), _AZURE_SCOPE)

    def _azure(self) -> dict[str, str]:
        return {"azure_ad_token": self._azure_token()}

    async def credentials(self, provider: str) -> dict[str, str] | None:
        """Returns LiteLLM's arguments for a cloud's provider, or None for any other provider."""
        if provider.startswith("vertex_ai"):
            # LiteLLM takes no token for Vertex AI, and asks Google's SDK itself.
            return {}
        if not provider.startswith((*AWS_PROVIDERS, "azure")):
            return None
        cloud, sign_in = ("Azure", self._azure) if provider.startswith("azure") else ("AWS", self._aws)
        try:
            return await asyncio.to_thread(sign_in)
        except Exception as error:
            # The SDK's own message describes the gateway's identity, which is not for every namespace to read.
            fix = "Give the gateway's ServiceAccount an identity, or give the profile a key."
            message = f"The gateway cannot sign in to {cloud} ({type(error).__name__}). {fix}"
            raise HiveletError(Reason.SECRET_MISSING, message) from None
