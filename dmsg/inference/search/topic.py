"""Whether a catalog has anything to do with a prompt.

The weights are a logistic fit, rounded, to the Bundle data set's training intents on their own domain's
catalog and on others. The floors lean towards answering: an empty slate is the worse mistake.
"""

import math

import numpy as np

from dmsg.inference.prompt.vocabulary import ADJECTIVES, OTHER_USERS
from dmsg.inference.search.matches import Matches
from dmsg_catalog.space import Mask
from dmsg_catalog.words.terms import Mark

NEAREST = 3  # items whose mean cosine is the evidence; one alone is often chance
HEARD = 10  # items whose words count
# Added for the nearest category's cosine, the share of words in those items, and a category's noun.
LABEL, KNOWN, FILED = 0.15, 0.09, 0.05
PER_TENFOLD = 0.026  # a larger catalog has something nearer to anything
# The evidence needed for a thing in a word or two, for one in more, and for a need or an occasion.
FLOOR_THING, FLOOR_SENTENCE, FLOOR_LOOSE = 0.43, 0.36, 0.24
FLOOR_HELD = 0.3  # the cosine needed of an item that has all the words, some only in its description
SERVED = 0.02  # a shop that mentions dogs in this share of its items caters for them
FEW = 50  # so few items say little of what a shop is about, and rarely use the shopper's own word
FEW_ALLOWANCE = 0.1


def is_on_topic(found: Matches, passing: Mask | None) -> bool:
    """`passing` holds the items that are of the kind asked for, if the catalog's words say."""
    query, lexicon = found.query, found.lexicon
    if len(query.likened) or query.medium or (lexicon.holds_works and passing is not None):
        return True
    words = [word for word in query.words if word not in ADJECTIVES and word[0] != Mark.LACKS]
    witnesses = ~found.nobody if passing is None else passing
    with_all = witnesses
    for word in words:
        with_all = with_all & found.mentions(word)
    if words and with_all.any() and (found.with_all.any() or found.cosines[with_all].max() >= FLOOR_HELD):
        return True

    if words and not any(word.isalpha() or lexicon.share(word) for word in words):
        return False  # one model number looks much like another to an encoder
    count = lexicon.catalog.row_count
    served = max(SERVED, NEAREST / count)
    if any(word in OTHER_USERS and lexicon.share(word) < served for word in query.details):
        return False

    if not len(nearest := np.flatnonzero(witnesses)):
        return False
    nearest = nearest[np.argsort(found.cosines[nearest])[-HEARD:]]
    cosines = found.cosines[nearest]
    known = sum(found.mentions(word)[nearest].any() for word in words) / len(words) if words else 1
    filed = bool(found.filed.any())
    evidence = float(cosines[-1] + FEW_ALLOWANCE if count < FEW else cosines[-NEAREST:].mean())
    evidence += LABEL * query.nearest_label + KNOWN * known + FILED * filed - PER_TENFOLD * math.log10(count)
    if lexicon.holds_works or not query.nouns:
        return evidence >= FLOOR_LOOSE
    return evidence >= (FLOOR_THING if len(words) <= 2 else FLOOR_SENTENCE)
