"""Let the operating system put ordinary slate requests ahead of other work."""

import os
import sys

# Niceness. On a contended core these get about a quarter and a tenth of the time, so neither starves.
BACKGROUND = 5  # large requests, swaps and edits
BUILDS = 10
SPARE_TIME = 19  # a helper's loading: it gets little more than the time that nothing else wants


def step_back(niceness: int) -> None:
    """Lower the priority of the calling thread, and of those that it starts."""
    if sys.platform == "linux":  # elsewhere niceness belongs to the whole process
        os.nice(niceness)
