"""What a store holds by place or by name keeps its meaning. `python -m tests.store.test_layouts` records additions.

A list may only grow at its end. A failure here would misread stores that exist, often without an error.
"""

from pathlib import Path
from typing import get_args

from upriver.model import analysis, cards, claims, facets, records
from upriver.model.claims import Claim, encode_claim
from upriver.model.graph import Ref, RunState
from upriver.model.journal import JOURNAL_FACETS
from upriver.model.keys import key, key_of_bytes, leaf_key, name_key, word_key

RECORD = Path(__file__).with_name("layouts.txt")


def structs_among(kinds):
    return [kind for kind in kinds if "__struct_config__" in dir(kind) and kind.__module__.startswith("upriver")]


def layouts():
    kinds = [kind for module in (analysis, cards, records) for kind in vars(module).values()]
    by_place = [kind for kind in structs_among(kinds) if kind.__struct_config__.array_like]
    logged = structs_among([*vars(facets).values(), *vars(claims).values(), *JOURNAL_FACETS.values()])
    return {
        **{kind.__name__: kind.__struct_encode_fields__ for kind in (*by_place, *logged)},
        **{facet: [kind.__name__] for facet, kind in JOURNAL_FACETS.items()},
        **{kind.__name__: [f"{each.name}={each.value}" for each in kind] for kind in (records.Outcome, cards.Field)},
        "NoteKind": get_args(records.NoteKind),
        "RunState": get_args(RunState),
    }


def test_what_is_stored_by_place_has_not_moved():
    recorded = {name: words for name, *words in map(str.split, RECORD.read_text().splitlines())}
    now = layouts()
    assert {name: list(now.get(name, ())[: len(words)]) for name, words in recorded.items()} == recorded


def test_ids_are_the_same_under_any_version_of_the_encoder():
    table = Ref("postgres://db:5432", 'shop."a.b".Örders')
    claim = Claim(table, facets.Reading(lines=(facets.LineStart(1, 2),)))
    ids = [name_key("prod", table), leaf_key("prod", table), word_key("prod", table.name)]
    ids += [key(records.Shape(-(2**40), (1, 300), job=table)), key_of_bytes(encode_claim(claim))]
    assert ids == [
        -4530259391388633724,
        926222750252084256,
        926222750252084256,
        -4142706032683939729,
        -8518519396934683354,
    ]


if __name__ == "__main__":
    RECORD.write_text("".join(f"{name} {' '.join(words)}\n" for name, words in sorted(layouts().items())))
