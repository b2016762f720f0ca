"""What an operator chooses about the service, and its fixed limits."""

from dataclasses import dataclass, field

MB = 2**20
MAX_SLATE_BODY = 2 * MB  # room for 10,000 excluded ids of 200 characters
MAX_EDIT_BODY = 8 * MB
MAX_EVENTS_BODY = 2 * MB
MAX_NESTING = 16
SMALL_BODY = 16 * 1024  # never refused for want of memory, so large bodies cannot crowd out ordinary ones
MAX_RESERVED = 16 * MB  # larger bodies of slates and events, all together; parsed, they take ten times that


@dataclass(frozen=True)
class Settings:
    api_key: str | None = field(default=None, repr=False)  # None: anyone may ask for slates
    admin_token: str | None = field(default=None, repr=False)  # None: the admin routes are off
    max_queue: int = 128  # waiting requests, for each sampler
    max_processes: int = 8  # that make slates, this one included
    deadline: float = 10.0  # seconds from a request's arrival to its 503
    drain_delay: int = 0  # seconds of serving, not ready, between SIGTERM and closing the port
    max_upload_mb: int = 1024
    access_log: bool = False
    allowed_hosts: tuple[str, ...] | None = None  # beside localhost and bare addresses; None: any name
    cors_origins: tuple[str, ...] = ()
    events: str | None = None  # where the event log goes; None: nothing is recorded
    stuck_after: float = 30.0  # seconds that a batch may overrun before its sampler counts as stuck
