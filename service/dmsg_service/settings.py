"""What an operator chooses about the service, and its fixed limits."""

from dataclasses import dataclass, field

MB = 2**20
MAX_SLATE_BODY = 2 * MB  # room for 10,000 excluded ids of 200 characters
MAX_EDIT_BODY = 8 * MB
MAX_NESTING = 16


@dataclass(frozen=True)
class Settings:
    api_key: str | None = field(default=None, repr=False)  # None: anyone may ask for slates
    admin_token: str | None = field(default=None, repr=False)  # None: the admin routes are off
    max_queue: int = 128  # waiting requests, for each sampler
    deadline: float = 10.0  # seconds from a request's arrival to its 503
    drain_delay: int = 0  # seconds of serving, not ready, between SIGTERM and closing the port
    max_upload_mb: int = 1024
    access_log: bool = False
    stuck_after: float = 30.0  # seconds that a batch may overrun before its sampler counts as stuck
