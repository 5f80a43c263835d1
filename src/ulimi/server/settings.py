"""Where the server listens, whom it answers, and how much it takes on."""

import ipaddress
import re
from dataclasses import dataclass

from ulimi.errors import UsageError

SHORTEST_TOKEN = 16
MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Limits:
    """`queue` counts the requests that wait for a worker, and `streams` the open WebSockets."""

    upload_bytes: int = 100 * MEGABYTE
    audio_seconds: float = 3600
    queue: int = 64
    streams: int = 8
    work_seconds: float = 600
    silence_seconds: float = 60
    """How long a client may send nothing in the middle of an upload or a stream."""

    @property
    def held_bytes(self) -> int:
        """All the uploads in memory together."""
        return max(8 * self.upload_bytes, 100 * MEGABYTE)


@dataclass(frozen=True)
class Access:
    """`hosts` and `origins` are accepted beside the server's own."""

    host: str = "127.0.0.1"
    token: str | None = None
    hosts: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.token is None:
            if not is_loopback(self.host):
                raise UsageError(
                    f"other machines could reach {self.host!r}, so a token is needed: "
                    f"set ULIMI_TOKEN to a secret of {SHORTEST_TOKEN} characters or more"
                )
        elif len(self.token) < SHORTEST_TOKEN or not re.fullmatch(r"[!-~]+", self.token):
            raise UsageError(
                f"a token has at least {SHORTEST_TOKEN} characters, all ASCII and none a space"
            )
        for host in self.hosts:
            if not re.fullmatch(r"[\w.-]+", host):
                raise UsageError(f"--allow-host takes a name such as lid.example.org, not {host!r}")
        for origin in self.origins:
            if not re.fullmatch(r"https?://[\w.:\[\]-]+", origin):
                raise UsageError(
                    f"--allow-origin takes an origin such as https://example.org, not {origin!r}"
                )

    def answers_to(self, name: str) -> bool:
        """Whether a Host header may hold this name.

        A hostile page can point a name of its own at this machine (DNS rebinding), but it cannot
        do that with an address.
        """
        if name in (host.lower() for host in (self.host, *self.hosts)) or is_loopback(name):
            return True
        return self.token is not None and _address(name) is not None


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
