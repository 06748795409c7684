"""The slow imports, which the fork server makes once for all the processes that it starts."""

import gc
import os
from importlib import import_module

# The gateway sets the same variables before it imports LiteLLM, which would otherwise fetch its price list.
os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
for name in (
    "hivelet.gateway.api.a2a.handler",
    "hivelet.gateway.features.models.litellm_client",
    "hivelet.local.platform",
    "kubernetes.config",
    "litellm",
    "mcp",
    "openai.resources.chat",
    "rich.live",
    "typer",
):
    import_module(name)
gc.freeze()
