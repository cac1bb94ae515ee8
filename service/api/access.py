"""Who may reach the service. It is decided from the headers, before any upload is read."""

import logging
import secrets
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, cast

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.datastructures import URL, Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gallery.catalogue.keys import Keys
from gallery.records import Unavailable
from service.api.errors import RETRY
from service.api.local_users import is_another_user
from service.api.threads import Threads
from service.logs import Audit, Record
from service.settings import Settings, is_loopback

Role = Literal["admin", "index", "search"]
KEY_FILE = "api-key"
SETTING_NAMES = {"admin": "HAMW_API_KEY", "index": "HAMW_INDEX_KEY", "search": "HAMW_SEARCH_KEY"}
PUBLIC_PATHS = {"/", "/health", "/docs", "/openapi.json"}
PUBLIC_FOLDERS = ("/web/", "/docs/")

log = logging.getLogger("hamw")


class Caller(NamedTuple):
    name: str | None  # of the key; None where the server needs none
    role: Role


class Revoked(Exception):
    pass


def load_keys(settings: Settings) -> dict[Role, str]:
    """The keys of the settings. An admin key that is needed and not set is generated."""
    given = {"admin": settings.api_key, "index": settings.index_key, "search": settings.search_key}
    keys: dict[Any, str] = {role: key.get_secret_value() for role, key in given.items() if key}
    if settings.needs_key and "admin" not in keys:
        path = settings.data_dir / KEY_FILE
        keys["admin"] = settings.generated_secret(KEY_FILE)
        log.info("HAMW_API_KEY is not set, so the admin key is the one in %s", path)
    if len(set(keys.values())) < len(keys):
        raise ValueError("HAMW_API_KEY, HAMW_INDEX_KEY and HAMW_SEARCH_KEY must differ")
    return keys


class AccessControl:
    def __init__(
        self, app: ASGIApp, settings: Settings, keys: dict[Role, str], named: Keys
    ) -> None:
        self.app, self.settings, self.keys, self.named = app, settings, keys, named
        self.lookups = Threads(4)

    def _is_foreign(self, headers: Headers, public: bool) -> bool:
        """A page from elsewhere, or a name that was pointed at this machine."""
        allowed, host = self.settings.allowed_hosts, headers.get("host", "").lower()
        try:
            name, origin = URL(f"//{host}").hostname or "", URL(headers.get("origin", f"//{host}"))
            return not (
                (is_loopback(name) or name in allowed)
                and (origin.netloc.lower() == host or origin.hostname in allowed)
                and (public or headers.get("sec-fetch-site", "none") in ("none", "same-origin"))
            )
        except ValueError:
            return True

    async def _caller(self, headers: Headers) -> Caller | None:
        scheme, _, sent = headers.get("authorization", "").partition(" ")
        sent = sent.strip() if scheme.lower() == "bearer" else ""
        for role, key in self.keys.items():
            if secrets.compare_digest(sent.encode("latin-1"), key.encode()):
                return Caller(SETTING_NAMES[role], role)
        if self.keys and not sent:
            return None
        # Asked anew each time, so that a revoked key is refused at once.
        named, any_added = await self.lookups.run(self.named.find, sent)
        if named:
            return Caller(named.name, cast(Role, named.role))
        return None if self.keys or any_added else Caller(None, "admin")

    def _until_revoked(self, headers: Headers, send: Send) -> Send:
        """A stream of events outlasts its request, so each part needs the key to be valid still."""
        is_stream = False

        async def send_checked(message: Message) -> None:
            nonlocal is_stream
            if message["type"] == "http.response.start":
                kind = Headers(raw=message["headers"]).get("content-type", "")
                is_stream = kind.startswith("text/event-stream")
            elif is_stream and not await self._caller(headers):
                await send({"type": "http.response.body"})
                raise Revoked
            await send(message)

        return send_checked

    async def _refusal(self, scope: Scope, headers: Headers) -> Response | None:
        public = scope["path"] in PUBLIC_PATHS or scope["path"].startswith(PUBLIC_FOLDERS)
        if is_loopback(self.settings.host) and self._is_foreign(headers, public):
            detail = "a foreign Host or Origin; behind a proxy, set HAMW_ALLOWED_HOSTS"
            return JSONResponse({"detail": detail}, 403)
        try:
            caller = None if public else await self._caller(headers)
        except Unavailable as error:
            return JSONResponse({"detail": str(error)}, 503, RETRY)
        if not (public or caller):
            detail = "send a valid key as `Authorization: Bearer KEY`"
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        if caller and not caller.name and is_another_user(scope["client"], scope["server"]):
            detail = "another user runs this server; they can give you a key with `hamw keys add`"
            return JSONResponse({"detail": detail}, 403)
        scope.setdefault("state", {})["caller"] = caller
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        app = await self._refusal(scope, headers) or self.app
        try:
            await app(scope, receive, self._until_revoked(headers, send))
        except* Revoked:
            log.info("a stream of events ended, because its key is no longer valid")


def recorder(audit: Audit, scope: Scope) -> Record:
    """Writes to the audit log in the name of whoever sent the request."""
    caller, (client, _) = scope["state"]["caller"], scope.get("client") or (None, None)
    return partial(audit.record, key=caller.name, role=caller.role, client=client)


def needs(*roles: Role) -> Any:
    """A route's dependency: one of these roles, or admin."""
    documented = HTTPBearer(auto_error=False, description="Needed once a key is set.")

    async def check(request: Request, _: Annotated[object, Depends(documented)]) -> None:
        if request.state.caller.role not in ("admin", *roles):
            raise HTTPException(
                403, f"this needs a key of the role {' or '.join((*roles, 'admin'))}"
            )

    return Depends(check)
