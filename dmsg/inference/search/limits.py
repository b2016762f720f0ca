"""The limits that a prompt states, applied to a request's controls. The request's own fields win."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import pyarrow as pa
import pyarrow.compute as pc

from dmsg.errors import RequestError
from dmsg.inference.model import Model
from dmsg.inference.prompt.amounts import Amount
from dmsg.inference.prompt.reading import Limit, Unwanted
from dmsg.inference.prompt.vocabulary import CLEARED_BY, FAMILIES
from dmsg.inference.request import Understood
from dmsg.inference.search.labels import nearest_labels
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.items.attributes import Condition
from dmsg_catalog.rounding.controls import Controls, within_budget
from dmsg_catalog.rounding.eligible import Eligible
from dmsg_catalog.space import Floats
from dmsg_catalog.words.english import Audience, stems
from dmsg_catalog.words.index import Postings
from dmsg_catalog.words.lexicon import Lexicon
from dmsg_catalog.words.terms import Mark

MOST_ENCODED = 4  # unwanted things that are also ruled out by meaning
SAME_LABEL = 0.5  # the cosine at which an unwanted thing means one of the catalog's categories

_options: WeakKeyDictionary[Catalog, dict[str, list[Condition]]] = WeakKeyDictionary()  # by word


@dataclass
class Limited:
    controls: Controls
    understood: list[Understood] = field(default_factory=list)
    unwanted: list[Floats] = field(default_factory=list)  # the meanings of things that are not wanted
    lacking: list[str] = field(default_factory=list)  # the terms of items that say they lack those things
    for_children: bool = False

    @property
    def eligible(self) -> Eligible:
        return self.controls.eligible

    @eligible.setter
    def eligible(self, eligible: Eligible) -> None:
        self.controls = replace(self.controls, eligible=eligible)

    def bar(self, *lists: Postings, unless: Sequence[Postings] = ()) -> None:
        self.eligible = self.eligible.without(*lists, unless=unless)


def apply_limits(model: Model, lexicon: Lexicon, limits: list[Limit], controls: Controls) -> Limited:
    catalog, limited = lexicon.catalog, Limited(controls)
    filtered = {condition.name for condition in controls.conditions}
    for limit in limits:
        if isinstance(rule := limit.rule, list):
            things = [thing for thing in rule if not _filter_asks_for(controls, thing)]
            if not things:
                continue
            for thing in things:
                _rule_out(model, lexicon, thing, limited)
        elif isinstance(rule, str):
            if catalog.roles.get("gender") in filtered:
                continue
            limited.eligible = for_audience(lexicon, limited.eligible, rule)
            limited.for_children = rule == "children"
        elif rule.kind == "budget":
            if limited.controls.budget is not None:
                continue
            try:
                limited.controls = within_budget(catalog, limited.controls, rule.high)
            except RequestError:  # the included items are dearer
                continue
        elif (name := catalog.roles[rule.kind]) in filtered:
            continue
        else:
            limited.eligible = limited.eligible.meeting([_condition(name, rule)])
        limited.understood.append(limit.understood)
    return limited


def _condition(name: str, amount: Amount) -> Condition:
    low, high = amount.low, amount.high
    if amount.strict:
        low, high = math.nextafter(low, math.inf), math.nextafter(high, -math.inf)
    if amount.negated:
        return Condition(name, frozenset(range(int(low), int(high) + 1)), negated=True)
    return Condition(name, low=low, high=high)


def _filter_asks_for(controls: Controls, thing: Unwanted) -> bool:
    wanted = (value for each in controls.conditions if not each.negated for value in each.values or ())
    return any(isinstance(value, str) and value.casefold() == thing.text.casefold() for value in wanted)


def for_audience(lexicon: Lexicon, eligible: Eligible, audience: Audience) -> Eligible:
    """An item that says nothing of whom it is for is for anyone."""
    if lexicon.holds_works:
        return eligible
    others = [lexicon.rows(Mark.AUDIENCE + name) for name in ("men", "women", "children") if name != audience]
    return eligible.without(*others, unless=[lexicon.rows(Mark.AUDIENCE + audience)])


def _rule_out(model: Model, lexicon: Lexicon, thing: Unwanted, limited: Limited) -> None:
    """By its words, and else by its colours or its meaning."""
    if not thing.terms:
        return
    word = thing.terms[0] if len(thing.terms) == 1 else None
    if word in FAMILIES:
        _rule_out_family(lexicon, word, thing.cleared_by, limited)
        return
    rows = lexicon.with_all(thing.terms, most=None)
    if word is not None and not thing.named:
        limited.lacking.append(Mark.LACKS + word)
        if lexicon.count(Mark.OPTION + word) and (shades := _options_with(lexicon, word)):
            # A dress that comes in black and in red is still offered in red.
            limited.eligible = limited.eligible.meeting(shades)
            limited.bar(rows, unless=[lexicon.rows(Mark.OPTION + word)])
            return
    limited.bar(rows)
    is_label = any(lexicon.count(mark + " ".join(thing.terms)) for mark in (Mark.CATEGORY, Mark.TAG))
    if thing.named or (is_label and lexicon.holds_works):
        return
    if word is not None and not is_label:
        limited.bar(lexicon.rows(Mark.PROSE + word))
    if len(limited.unwanted) < MOST_ENCODED:
        limited.unwanted.append(meaning := model.encode(thing.text).vector)
        if lexicon.holds_works:
            labels = nearest_labels(model, lexicon, meaning)[:1]
            limited.bar(*(lexicon.rows(term) for term, cosine, _ in labels if cosine >= SAME_LABEL))


def _rule_out_family(lexicon: Lexicon, word: str, cleared_by: frozenset[str], limited: Limited) -> None:
    """Items that name any of the family, unless they say that they are free of it."""
    family = FAMILIES[word]
    free = [Mark.LACKS + name for name, members in FAMILIES.items() if members == family]
    free += CLEARED_BY.get(word, ())
    limited.lacking += free
    named = (lexicon.rows(mark + member) for member in family for mark in ("", Mark.PROSE))
    limited.bar(*named, unless=list(map(lexicon.rows, [*free, *cleared_by])))


def _options_with(lexicon: Lexicon, word: str) -> list[Condition]:
    """Conditions that rule out each colour, or other option, whose name holds the word."""
    catalog = lexicon.catalog
    known = _options.setdefault(catalog, {})
    if word not in known:
        known[word] = _find_options(catalog, word)
    return known[word]


def _find_options(catalog: Catalog, word: str) -> list[Condition]:
    conditions = []
    for name in catalog.schema.options:
        columns = (segment.records.attributes.get(name) for segment in catalog.segments)
        names = (column.dictionary for column in columns if isinstance(column, pa.DictionaryArray))
        found = [
            value
            for values in names
            for value in values.filter(pc.match_substring(values, word, ignore_case=True)).to_pylist()
            if word in stems(value)
        ]
        if found:
            conditions.append(Condition(name, frozenset(found), negated=True))
    return conditions
