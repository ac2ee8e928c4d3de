"""An OAuth authorization server that says yes at once. Each refresh token works only once."""

import base64
import hashlib
import secrets
from urllib.parse import parse_qsl, urlencode

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from tests.servers.sites import Site


class Issuer(Site):
    def __init__(self):
        self.scope_of = {}
        """By access token, for those that are valid."""
        self.authorizations = []
        self.token_requests = []
        self.refresh_tokens = {}
        self.revoked = []
        self.consents = True

    def protect(self, remote):
        metadata = "/.well-known/oauth-protected-resource/mcp"

        def front(request, _):
            if request.url.path == metadata:
                return JSONResponse({"resource": remote.url, "authorization_servers": [self.origin]})
            if self.scope_in(request.headers) is None:
                return Response(
                    None, 401, {"www-authenticate": f'Bearer resource_metadata="{remote.origin}{metadata}"'}
                )
            return None

        remote.front = front

    def scope_in(self, headers):
        return self.scope_of.get(headers.get("authorization", "").removeprefix("Bearer "))

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            await (await self._answer(Request(scope, receive)))(scope, receive, send)

    async def _answer(self, request):
        form = dict(parse_qsl((await request.body()).decode()))
        match request.url.path:
            case "/.well-known/oauth-authorization-server":
                paths = {"authorization": "authorize", "token": "token", "registration": "new", "revocation": "revoke"}
                endpoints = {f"{name}_endpoint": f"{self.origin}/{path}" for name, path in paths.items()}
                abilities = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
                abilities["token_endpoint_auth_methods_supported"] = ["none", "client_secret_post"]
                return JSONResponse({"issuer": self.origin, **endpoints, **abilities})
            case "/new":
                client = {"client_id": "made-up", "token_endpoint_auth_method": "none"}
                return JSONResponse(await request.json() | client, 201)
            case "/authorize":
                asked = dict(request.query_params)
                self.authorizations.append(asked)
                outcome = {"code": len(self.authorizations) - 1} if self.consents else {"error": "access_denied"}
                return RedirectResponse(f"{asked['redirect_uri']}?{urlencode(outcome | {'state': asked['state']})}")
            case "/token":
                return self._tokens(form)
            case "/revoke":
                self.revoked.append(form["token"])
                return Response()
        return Response(status_code=404)

    def _tokens(self, form):
        self.token_requests.append(form)
        if form["grant_type"] == "refresh_token":
            scope = self.refresh_tokens.pop(form["refresh_token"], None)
        else:
            asked = self.authorizations[int(form["code"])]
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
            scope = asked.get("scope", "all") if proof.decode() == asked["code_challenge"] else None
        if scope is None:
            return JSONResponse({"error": "invalid_grant"}, 400)
        access, refresh = (f"marker-{secrets.token_hex(8)}" for _ in range(2))
        self.scope_of[access] = self.refresh_tokens[refresh] = scope
        tokens = {"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600}
        return JSONResponse(tokens | {"scope": scope})
