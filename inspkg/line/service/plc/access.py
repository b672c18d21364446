"""Decides who may use the OPC UA server.

1. Nobody is an administrator, so nobody can add or delete a node, or write a read-only one.
2. With a certificate, a session needs an encrypted channel, the user's name and the password.
3. A session belongs to its connection. After a lost connection, a client logs in again.
"""

import hmac
import logging
from typing import NoReturn

from asyncua import ua
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.internal_server import InternalServer
from asyncua.server.internal_session import InternalSession
from asyncua.server.user_managers import UserManager
from asyncua.ua.uaerrors import BadServiceUnsupported

from inspkg.line.service.settings import PlcSecurity

log = logging.getLogger("inspkg")


class GuardedCore(InternalServer):
    """The part of asyncua's server that holds the sessions."""

    def __init__(self, security: PlcSecurity | None) -> None:
        super().__init__(_Logins(security))
        token = ua.UserNameIdentityToken if security else ua.AnonymousIdentityToken
        self.supported_tokens = (token,)  # type: ignore[assignment]

    def register_external_session(self, session: InternalSession) -> None:
        """Offer no session to another connection.

        asyncua numbers its sessions, and attaches a connection to one before it checks the login.
        """

    def register_server(self, *_: object, **__: object) -> NoReturn:
        """Refuse to list other servers. asyncua would store any number of them, with no login."""
        raise BadServiceUnsupported


class _Logins(UserManager):
    def __init__(self, security: PlcSecurity | None) -> None:
        self._security = security

    def get_user(
        self,
        iserver: InternalServer,
        username: str | None = None,
        password: str | None = None,
        certificate: bytes | None = None,
    ) -> User | None:
        security = self._security
        if security is None:
            return User(UserRole.User)
        # Any client may open a plain channel to ask for the endpoints. It has no certificate.
        if not certificate:
            log.warning("An OPC UA client was refused, because its channel is not encrypted.")
            return None
        knows_password = hmac.compare_digest((password or "").encode(), security.password.encode())
        if username != security.user or not knows_password:
            log.warning("An OPC UA client was refused, because its user or password is wrong.")
            return None
        return User(UserRole.User, security.user)
