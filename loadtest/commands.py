"""DMSG from the outside: its command line, and catalog files to feed it."""

import csv
import os
import subprocess
import sys
from importlib.resources import files
from itertools import cycle
from pathlib import Path

from dmsg.errors import DmsgError
from loadtest.server import INHERITED
from loadtest.traffic import prompts

STARTER = Path(str(files("dmsg.starter")))
SAMPLE_CATALOG = STARTER / "catalog.csv"


def python(*args: object, stdin: bytes = b"") -> bytes:
    """Run this interpreter to its end, and give what it printed."""
    env = {k: v for k, v in os.environ.items() if not k.startswith("DMSG_") or k in INHERITED}
    done = subprocess.run([sys.executable, *map(str, args)], input=stdin, capture_output=True, env=env)
    if done.returncode:
        raise DmsgError(f"a command ended with {done.returncode}. It printed:\n{done.stderr.decode()}")
    return done.stdout


def dmsg(*args: object) -> bytes:
    return python("-m", "dmsg", *args)


def write_catalog(path: Path, count: int, *, changed: int = 0, seed: int = 0) -> Path:
    """Sample products, each with a suffix that makes its title its own. The first `changed` get another."""
    with SAMPLE_CATALOG.open(encoding="utf-8") as source, path.open("w", encoding="utf-8", newline="") as out:
        reader = csv.DictReader(source)
        writer = csv.DictWriter(out, reader.fieldnames or [])
        writer.writeheader()
        for number, row, suffix in zip(range(count), cycle(reader), prompts(seed)):
            title = f"{row['title']}, {suffix}" + " (new)" * (number < changed)
            writer.writerow({**row, "id": f"{seed}-{number}", "title": title})
    return path
