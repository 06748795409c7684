"""What every route needs, and the way in for callers."""

import re
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import Request

from hivelet.engine.core import Engine
from hivelet.gateway.identity import Access, Caller, Visitor, identify
from hivelet.resources.base import LABEL
from hivelet.resources.catalog import Catalog
from hivelet.services.egress import Egress
from hivelet.services.secrets import Secrets
from hivelet.signing import Keyring


@dataclass(frozen=True)
class Platform:
    engine: Engine
    access: Access
    secrets: Secrets
    egress: Egress
    keyring: Keyring

    async def visitor(self, request: Request) -> Visitor:
        """A namespace that is unknown looks like an empty one, so that a stranger learns nothing."""
        caller, namespace = await identify(request, self.access), request.path_params["namespace"]
        if not isinstance(caller, Caller):
            raise HTTPException(403, "This token is for Hivelet's own use. An agent calls others with `ctx.call`.")
        if not re.fullmatch(LABEL, namespace):
            raise HTTPException(404, "That is not the name of a namespace.")
        catalog = await self.engine.catalogs.get(namespace) or Catalog(namespace=namespace, tenant="-")
        return Visitor(self.access, caller, catalog)
