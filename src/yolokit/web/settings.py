"""Where the server listens, and how much it accepts."""

import re
from dataclasses import dataclass, field
from ipaddress import ip_address

from yolokit.core.errors import require

TOKEN_VARIABLE = "YOLOKIT_TOKEN"


@dataclass(frozen=True, kw_only=True)
class ServeOptions:
    """The address and the limits.

    Attributes:
        host: The address to listen on. Any but loopback needs a token.
        port: The port to listen on; 0 takes a free one.
        token: What clients must send as "Authorization: Bearer TOKEN". The default is the
            variable YOLOKIT_TOKEN, which other users of this machine cannot see.
        max_bytes: Answer a larger request with 413.
        max_pixels: Answer an image of more pixels with 413.
        max_queue: Answer with 503 while this many requests are in hand.
    """

    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = field(default=None, repr=False)
    max_bytes: int = 50_000_000
    max_pixels: int = 64_000_000
    max_queue: int = 64

    def __post_init__(self) -> None:
        require(0 <= self.port <= 65535, f"port is {self.port}", "Give a number up to 65535")
        for name in ("max_bytes", "max_pixels", "max_queue"):
            require(getattr(self, name) > 0, f"{name} is {getattr(self, name)}", "Give 1 or more")
        require(
            self.token is None or re.fullmatch("[!-~]+", self.token),
            "the token is empty, or cannot be sent in a header",
            "Use ASCII letters, digits and punctuation",
        )


def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine. No name is looked up."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
