"""Short ways to fill an event log."""

from types import SimpleNamespace

import pyarrow.parquet as pq

from dmsg_service.events.records import EventBatch

EVEN = {"a": 0.5, "b": 0.5}


def served(log, slate_id, items=("x", "y"), **fields):
    plain = dict.fromkeys(("user", "experiment", "shares", "arm"))
    plain |= {"model": "m1", "catalog": "c1", "prompt": "tea", "context": [], "include": [], "seconds": 0.002}
    if fields.get("arm"):
        plain |= {"experiment": "spring", "shares": EVEN}
    shown = [SimpleNamespace(id=item, title=f"Item {item}") for item in items]
    log.slate(slate_id=slate_id, items=shown, **plain | fields)


def happened(log, *events):
    fields = [dict(zip(("slate_id", "item", "type"), event, strict=True)) for event in events]
    return log.events(EventBatch.model_validate({"events": fields}))


def stored(folder, kind):
    files = sorted(folder.glob(f"format-1/{kind}/*/*.parquet"))
    return [row for file in files for row in pq.read_table(file).to_pylist()]
