// An OpenID Connect provider, on the certified library oidc-provider. Anyone may sign in under any name.
// Arguments: its port, the client's redirect URI, the client's secret or "", and the seconds that a code lasts.
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [port, redirect, secret, seconds] = process.argv.slice(2);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{
    client_id: "console",
    redirect_uris: [redirect],
    ...(secret ? { client_secret: secret } : { token_endpoint_auth_method: "none" }),
  }],
  pkce: { required: () => true },
  ttl: { AuthorizationCode: Number(seconds) },
  clockTolerance: 0,
  claims: { openid: ["sub"], groups: ["groups"] },
  conformIdTokenClaims: false,
  features: { devInteractions: { enabled: false } },
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, groups: id === "fay" ? ["finance"] : [] }) }),
});
const protocol = provider.callback();

createServer(async (request, response) => {
  const url = new URL(request.url, provider.issuer);
  if (!url.pathname.startsWith("/interaction/")) return protocol(request, response);
  const accountId = url.searchParams.get("name");
  if (!accountId) {
    response.setHeader("Content-Type", "text/html");
    return response.end('<form><label>Name <input name="name"></label><button>Continue</button></form>');
  }
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}).listen(port, "127.0.0.1");
