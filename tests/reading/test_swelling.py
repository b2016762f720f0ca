"""Small files that stand for huge tables are read cheaply or refused, under a memory cap."""

import gzip
import json
import subprocess
import sys

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

HEADROOM = 600 << 20  # bytes, beyond what the imports take
READ = f"""
import json, re, resource, sys
from pathlib import Path
import openpyxl, pyarrow.parquet
from dmsg.errors import CatalogError
from dmsg_catalog.reading import items_from_records, read_items

items_from_records([{{"title": "Lamp"}}])
cap = int(re.search(r"VmData:\\s+(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024 + {HEADROOM}
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
results = {{}}
for path in Path(sys.argv[1]).iterdir():
    try:
        results[path.name] = len(read_items(path)[0])
    except CatalogError as error:
        results[path.name] = str(error)
print(json.dumps(results))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_small_files_cannot_take_gigabytes(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "title"], [1, "Lamp"]):
        book.active.append(row)
    book.active["Z1048576"] = "x"
    book.save(tmp_path / "corner.xlsx")
    one_text = pa.DictionaryArray.from_arrays(np.zeros(200_000, np.int8), ["x" * 50_000])
    pq.write_table(pa.table({"title": one_text}), tmp_path / "repeated.parquet", store_schema=False)
    nothing = pa.nulls(2_000_000, pa.bool_())
    pq.write_table(pa.table({f"c{n}": nothing for n in range(30)}), tmp_path / "empty.parquet")
    (tmp_path / "zeros.gz").write_bytes(gzip.compress(b"0" * (10 << 20)) * 10)
    (tmp_path / "wide.csv").write_text("title" + "," * 1_900 + "\nLamp" * 100_000)
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    (tmp_path / "nested.xml").write_text(f'<!DOCTYPE a [<!ENTITY e0 "lamp">{entities}]><item>&e9;</item>')

    done = subprocess.run([sys.executable, "-c", READ, tmp_path], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    assert results.pop("corner.xlsx") == 1
    assert "not valid XML" in results.pop("nested.xml")
    assert all("out of all proportion" in message for message in results.values()), results
