"""What a request will cost, told before it runs."""

from dmsg.inference.generator import work
from dmsg.inference.model import Model
from dmsg.inference.request import SlateRequest

LARGE = 4  # default requests
DEFAULT = SlateRequest(prompt="default")

# Each costs about one default request more, on a CPU.
PROMPT_BYTES = 200  # to read and encode
BODY_BYTES = 16 * 1024  # of ids or values, to look up


def cost(model: Model, request: SlateRequest, body_size: int) -> float:
    """In default requests."""
    sampling = work(model, request) / work(model, DEFAULT)
    return max(sampling, 1) + len(request.prompt.encode()) // PROMPT_BYTES + body_cost(body_size)


def body_cost(size: int) -> int:
    return size // BODY_BYTES
