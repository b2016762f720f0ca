"""Simulated users. Each has one real list in mind, asks with its prompt, and clicks the list's items.

python -m loadtest.events.users DATA_DIR [--split validation] [--users 1000] [--url http://127.0.0.1:8000]
"""

import argparse
from collections.abc import Collection
from pathlib import Path
from random import Random

import httpx

from dmsg.training.data.directory import SPLITS, read_dataset

SIZE = 8  # items in a slate
SEEDS = 2**31


def visit(http: httpx.Client, user: str, prompt: str, wanted: Collection[str], pages: int) -> int:
    """One user asks, and then asks for more, `pages` times in all. Returns their clicks."""
    rng, seen, clicks = Random(user), list[str](), 0
    for _ in range(pages):
        request = {"prompt": prompt, "user": user, "size": SIZE, "fill": True, "exclude": seen}
        slate = http.post("/slate", json={**request, "seed": rng.randrange(SEEDS)}).raise_for_status().json()
        shown = [item["id"] for item in slate["items"]]
        events = [
            {"slate_id": slate["slate_id"], "item": item, "type": "click"} for item in shown if item in wanted
        ]
        if events:
            http.post("/events", json={"events": events}).raise_for_status()
        seen += shown
        clicks += len(events)
    return clicks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--split", choices=SPLITS, default="train", help="whose lists the users have in mind")
    parser.add_argument("--users", type=int, default=1_000, help="at most one for each list")
    parser.add_argument("--pages", type=int, default=1, help="slates that each user looks at")
    parser.add_argument("--url", default="http://127.0.0.1:8000", help="of a service with --events")
    args = parser.parse_args()

    dataset = read_dataset(args.data_dir)
    ids = dataset.items.table["id"].to_pylist()
    lists = [slate for slate in getattr(dataset, args.split) if slate.prompt]
    chosen = Random(0).sample(lists, min(args.users, len(lists)))
    with httpx.Client(base_url=args.url, timeout=60, trust_env=False) as http:
        clicks = sum(
            visit(http, f"{args.split}-{number}", slate.prompt, {ids[row] for row in slate.rows}, args.pages)
            for number, slate in enumerate(chosen)
        )
    print(f"{len(chosen):,} simulated users clicked {clicks:,} items.")


if __name__ == "__main__":
    main()
