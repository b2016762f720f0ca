"""What the paper's prior makes of a prompt, and the query that follows from it."""

from dataclasses import dataclass

import numpy as np

from dmsg.inference.paper.freshness import Steering
from dmsg_catalog.space import Floats, KeyLayout

INCLUDED = 0.8  # the weight of the included items' mean latent


@dataclass(frozen=True)
class Cues:
    """What the model makes of a prompt."""

    text: Floats  # (text_dim,)
    prior: Floats  # (key_dim,): scores the items that such a prompt usually gets
    centre: Floats  # (latent_dim,): the predicted direction of the slate
    doubt: float  # 0 for a prompt like those in training, up to 1 for one unlike them


def learned_query(layout: KeyLayout, setting: Steering, cues: Cues) -> Floats:
    added = layout.query(
        latent=setting.centre * cues.centre, text=setting.text * cues.text, popularity=setting.popularity
    )
    return ((1 - cues.doubt) * (setting.prior * cues.prior + added)).astype(np.float32, copy=False)
