"""OAuth for a remote server. The SDK runs the flow and refreshes the tokens, which the state store keeps."""

import shlex
from functools import partial

from mcp.client.oauth import (
    AuthorizationHandler,
    AuthorizationRequiredError,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StoreKey,
    UserAuth,
    authorize_in_browser,
)

from leastwise.core.masking import describe, mask_text
from leastwise.policy.model import Client
from leastwise.tools.launch import Launch, filled_in
from leastwise.tools.servers.access import Access, LoginStore
from leastwise.tools.servers.failures import NotDelivered, ServerError

_BROWSER_SECONDS = 300


async def stored_auth(access: Access, url: str) -> UserAuth:
    """It never opens a browser, and never goes on without a token."""
    auth = _auth(access, url)
    if await auth.get_tokens() is None:
        raise NotDelivered(f"nobody has logged in to it: run `{_command(access)}`")
    return auth


async def log_in(access: Access, port: int) -> tuple[str, ...]:
    """Gives the scopes that were granted. Raises ServerError."""
    launch = Launch.of(access.server, access.credentials)
    auth = _auth(access, launch.url or "", partial(authorize_in_browser, timeout=_BROWSER_SECONDS), port)
    try:
        await auth.authorize()
        return (await auth.status()).scopes
    except PreRegistrationRequiredError as error:
        advice = "Register one there for http://127.0.0.1/callback, and give the server its `client_id` and `issuer`"
        raise ServerError(f"{error.issuer} does not let clients register themselves. {advice}") from None
    except OAuthError as error:
        raise _failure(error, launch) from None


async def forget(access: Access) -> tuple[bool, bool]:
    """Whether there was a login, and whether its issuer revoked the tokens too. Raises ServerError."""
    launch = Launch.of(access.server, access.credentials)
    auth = _auth(access, launch.url or "")
    try:
        return await auth.get_tokens() is not None, await auth.delete_tokens()
    except OAuthError as error:
        raise _failure(error, launch) from None


def _failure(error: OAuthError, launch: Launch) -> ServerError:
    text = f"{error} ({describe(error.__cause__)})" if error.__cause__ else str(error)
    return ServerError(mask_text(text, launch.secrets))


def explained(error: OAuthError, access: Access) -> str:
    if isinstance(error, AuthorizationRequiredError) or error.reason == "new_token_rejected":
        return f"its login is no longer enough ({error}): run `{_command(access)}`"
    return f"its login could not be used: {error}"


def _command(access: Access) -> str:
    role = access.credentials.login and access.credentials.login.role
    return shlex.join(["leastwise", "login", access.server.name, *(["--role", role] if role else [])])


def _auth(access: Access, url: str, handler: AuthorizationHandler | None = None, port: int = 0) -> UserAuth:
    login = access.credentials.login
    assert login is not None
    client = _registered(login.client) if login.client else None
    # A path for each issuer keeps one from posing as another. A registered client has only the one issuer.
    path = "callback" if client else "{issuer_hash}/callback"
    settings = ServerSettings(
        client=client,
        scopes=login.scopes,
        redirect_uri=f"http://127.0.0.1:{port}/{path}",
        allow_fixed_redirect_uri=client is not None,
        allow_insecure_http=access.server.insecure,
    )
    app = OAuthApp(
        "Leastwise", store=_Store(access.logins), authorization_handler=handler, server_settings={url: settings}
    )
    # The SDK keys the tokens by all three, so a changed URL never gets those of the old one.
    return app.auth(url, user_id=access.server.name, account=login.role)


def _registered(client: Client) -> RegisteredClient:
    secret = client.secret and filled_in(client.secret)
    return RegisteredClient(issuer=filled_in(client.issuer), client_id=filled_in(client.id), client_secret=secret)


class _Store:
    def __init__(self, logins: LoginStore) -> None:
        self._logins = logins

    async def get(self, key: StoreKey, /) -> str | None:
        return await self._logins.get(str(key))

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        return await self._logins.swap(str(key), expected, value, ttl)
