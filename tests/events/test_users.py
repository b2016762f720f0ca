import json
import subprocess
import sys

from dmsg_service.events.report.figures import make_report
from tests.events.logs import stored
from tests.servers import serve


def test_simulated_users_click_their_own_lists_items_and_no_others(tmp_path):
    (tmp_path / "items.csv").write_text("id,title\n" + "".join(f"i{n},Thing {n}\n" for n in range(16)))
    lists = {"tea": ["i1", "i9", "i15"], "cake": ["i2"]}
    lines = [json.dumps({"prompt": prompt, "items": items}) for prompt, items in lists.items()]
    (tmp_path / "train.jsonl").write_text("\n".join(lines))
    with serve("--catalog", tmp_path / "items.csv", "--events", tmp_path / "log") as server:
        command = [sys.executable, "-m", "loadtest.events.users", tmp_path, "--url", server.url]
        subprocess.run([*command, "--pages", "2"], check=True)  # two pages show all 16 items

    prompts = {slate["slate_id"]: slate["prompt"] for slate in stored(tmp_path / "log", "slates")}
    clicks = [(prompts[event["slate_id"]], event["item"]) for event in stored(tmp_path / "log", "events")]
    assert sorted(clicks) == sorted((prompt, item) for prompt, items in lists.items() for item in items)
    [arm] = make_report(tmp_path / "log").experiments[0].arms
    assert (arm.users, arm.slates, arm.rates["click"]) == (2, 4, 1)
