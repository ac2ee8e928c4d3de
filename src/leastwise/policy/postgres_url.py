"""A `postgresql://` URL, read so that its password can reach no message."""

import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from leastwise.core.values import printable

# With a bare `@`, `/` or `?` in a password, libpq would take part of it for a host or a database, and name that.
_UNAMBIGUOUS = re.compile(r"postgres(?:ql)?://(?:[^@/?\0]*@)?[^@\0]*")
_HOW_TO_WRITE_IT = (
    "Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with only libpq's options after `?`,"
    " and percent-encode any of `@ / ? & %` in its parts."
)
# Keepalives notice a peer that has vanished, and stop a firewall from dropping an idle connection.
_DEFAULTS = {"fallback_application_name": "leastwise", "keepalives_idle": 30, "keepalives_interval": 10}


class PostgresUrl:
    def __init__(self, url: str, whose: str) -> None:
        """Raises ValueError, which quotes nothing, for a URL that cannot be read."""
        settings = _settings_in(url)
        if settings is None:
            raise ValueError(f"{whose} URL cannot be read. {_HOW_TO_WRITE_IT}")
        self._settings = settings
        user, host, port, database = (str(settings.get(key, "")) for key in ("user", "host", "port", "dbname"))
        self.user, self.database = user, database
        self.login = user, host, port or "5432"
        self.name = printable(f"postgresql://{user and f'{user}@'}{host}{port and f':{port}'}/{database}")

    def settings(self, seconds: int) -> dict[str, Any]:
        """For a connection that must be made within so many seconds."""
        seconds = min(seconds, int(self._settings.get("connect_timeout") or 0) or seconds)
        return _DEFAULTS | self._settings | {"connect_timeout": seconds, "client_encoding": "UTF8"}

    def connect(self, seconds: int) -> psycopg.Connection[Any]:
        """Raises ConnectionError."""
        try:
            return psycopg.connect(autocommit=True, **self.settings(seconds))
        except (psycopg.Error, OSError, UnicodeError) as error:
            reason = self.failure(error)
        # Out here, since psycopg's exception holds the connection's settings.
        raise ConnectionError(reason)

    def failure(self, error: Exception) -> str:
        return f"cannot connect to {self.name}: {' '.join(str(error).split())}"


def _settings_in(url: str) -> dict[str, Any] | None:
    try:
        settings = conninfo_to_dict(url) if _UNAMBIGUOUS.fullmatch(url) else None
    except psycopg.Error, UnicodeError:
        return None
    # A URL that lacks its host has the password where the port belongs.
    numbers = settings and f"{settings.get('port', '')}".replace(",", "") + f"{settings.get('connect_timeout', '')}"
    return None if numbers and not re.fullmatch("[0-9]+", numbers) else settings
