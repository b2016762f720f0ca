"""Prompts in the forms that shoppers use, for things that the sample catalog sells."""

from collections.abc import Iterator, Sequence
from itertools import cycle, product
from random import Random
from typing import Any

import orjson

from loadtest.synthetic import COLOURS, invented
from loadtest.traffic import OCCASIONS, QUALITIES

THINGS = (
    "camera lens tripod headphones speaker laptop keyboard monitor charger cable router microphone tablet "
    "jacket boots sneakers dress shirt jeans socks gloves backpack watch necklace sunglasses sweater shorts "
    "coffee pasta sauce chocolate cookies noodles crackers cereal"
)
FORMS = {
    "A thing": "{quality} {thing} for {occasion}",
    "With a price": "{quality} {occasion} {thing} under ${price}",
    "With a colour": "{quality} {colour} {thing} for {occasion}",
    "With a brand": "{brand} {quality} {occasion} {thing}",
    "With something unwanted": "{quality} {occasion} {thing}, not {colour}",
    "With a slip": "{quality} {misspelt} for {occasion}",
    "A kit": "{quality} {occasion} kit with {thing}",
}
MIX = tuple(FORMS.values())
BRANDS = 20  # the commonest of a synthetic catalog
PRICES = (20, 200)


def prompts(seed: int = 0, forms: Sequence[str] = MIX) -> Iterator[str]:
    """Each form in turn. No subject comes twice in 6,000 prompts, so each misses the prompt cache."""
    random = Random(seed)
    subjects = list(product(QUALITIES.split(), THINGS.split(), OCCASIONS.split()))
    random.shuffle(subjects)
    for form, (quality, thing, occasion) in zip(cycle(forms), cycle(subjects), strict=False):
        yield form.format(
            quality=quality,
            thing=thing,
            occasion=occasion,
            misspelt=thing[:2] + thing[3] + thing[2] + thing[4:],
            price=random.randint(*PRICES),
            colour=random.choice(COLOURS).lower(),
            brand=invented(random.randrange(BRANDS)),
        )


def bodies(seed: int = 0, forms: Sequence[str] = MIX, **fields: Any) -> Iterator[bytes]:
    return (orjson.dumps({"prompt": prompt, **fields}) for prompt in prompts(seed, forms))
