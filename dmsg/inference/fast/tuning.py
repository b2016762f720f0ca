"""The numbers that steer sampling, and what a request's `freshness` makes of them."""

from dataclasses import dataclass

from dmsg.inference.request import DEFAULT_FRESHNESS

COLDEST = 0.02  # the temperature at freshness 0
HOTTEST = 3  # at freshness 1, as a multiple of the default's


@dataclass(frozen=True)
class Tuning:
    """How a model samples. Training chooses these on slates that it held out."""

    temperature: float  # at the default freshness
    pull: float  # the weight of what the finished slots change in the network's query
    apart: float  # of the network's likeness term, which keeps substitutes out
    centre: float = 0  # of an item's cosine to the expected slate
    spread: float = 0  # of a penalty for a high cosine to an item that is in the slate
    partners: float = 0  # the share of the probability that goes to the given items' partners
    cooling: float = 1  # multiplies the temperature where items are given

    def temperature_at(self, freshness: float, *, given: bool) -> float:
        share = freshness / DEFAULT_FRESHNESS
        default = self.temperature * (self.cooling if given else 1)
        if share <= 1:
            return max(COLDEST, share * default)
        return default + (share - 1) * (HOTTEST * self.temperature - default)
