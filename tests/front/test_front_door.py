import json
import os
import subprocess
import sys

import orjson
import pytest
from click.testing import CliRunner

import dmsg
from dmsg.cli import COMMANDS, main
from tests.servers import serve


@pytest.fixture(scope="module")
def loaded():
    return dmsg.load()


def cli(*args, **options):
    return CliRunner().invoke(main, [str(arg) for arg in args], **options)


def test_the_command_and_python_give_the_same_slate(loaded):
    options = ["--size", 4, "--seed", 7, "--freshness", 0.8, "--steps", 20, "--order", "model"]
    controls = [
        "--include",
        "ita-02",
        "--exclude",
        "ita-03",
        "--filter",
        '{"price": {"max": 9}}',
        "--max-per",
        '{"brand": 1}',
    ]
    printed = json.loads(cli("generate", "pasta night", *options, *controls, "--json").stdout)
    slate = loaded.generate(
        "pasta night", size=4, seed=7, freshness=0.8, steps=20, order="model",
        include=["ita-02"], exclude=["ita-03"], filter={"price": {"max": 9}}, max_per={"brand": 1},
    )  # fmt: skip
    assert printed == json.loads(orjson.dumps(slate))
    assert list(printed) == ["items", "seed", "model", "catalog", "truncated", "understood", "short_because"]
    assert slate.items[0].id == "ita-02" and "ita-03" not in [item.id for item in slate.items]
    assert len({item.attributes["brand"] for item in slate.items if item.attributes["price"] <= 9}) == 4


def test_the_command_takes_context_a_budget_and_fields(loaded):
    options = ["--context", "sna-02", "--budget", 15, "--field", "price", "--fill", "--literal", "--seed", 1]
    printed = json.loads(cli("generate", "snacks, no nuts", *options, "--json").stdout)
    slate = loaded.generate(
        "snacks, no nuts", context=["sna-02"], budget=15, fields=["price"], fill=True, literal=True, seed=1
    )
    assert printed["items"] and printed == json.loads(orjson.dumps(slate))
    assert "Nothing in the catalog suits" in cli("generate", "lawn mower").stdout


def test_bulk_work_keeps_its_order(loaded, tmp_path):
    prompts = [f"café gift {i}" for i in range(45)]
    (tmp_path / "prompts.txt").write_bytes("\r\n\r\n".join(prompts).encode("utf-8-sig"))
    lines = cli("generate", "--prompts", tmp_path / "prompts.txt", "--seed", 1, "--json").stdout.splitlines()
    assert [json.loads(line)["prompt"] for line in lines] == prompts
    wanted = [[item.id for item in loaded.generate(prompt, seed=1).items] for prompt in prompts]
    assert [[item["id"] for item in json.loads(line)["items"]] for line in lines] == wanted


def test_many_requests_may_each_have_their_own_fields(loaded):
    assert [len(s.items) for s in loaded.generate_many(["tea", {"prompt": "tea", "size": 2}], size=3)] == [
        3,
        2,
    ]


def test_an_option_that_an_error_names_works_wherever_a_file_is_read(tmp_path):
    file = tmp_path / "items.csv"
    file.write_text("ref,what,my notes\n7,Green tea,ours\n")
    assert "--title-column" in cli("generate", "tea", "--catalog", file).output
    options = ["--catalog", file, "--id-column", "ref", "--title-column", "what"]
    printed = cli("generate", "tea", *options, "--json", env={"DMSG_DROP_COLUMN": "my notes"}).stdout
    with serve(*options, "--drop-column", "my notes") as server:
        served = server.http.post("/slate", json={"prompt": "tea"}).json()
    loaded = dmsg.load(catalog=file, columns=dmsg.Columns(id="ref", title="what", drop=("my notes",)))
    for slate in (json.loads(printed), served, json.loads(orjson.dumps(loaded.generate("tea")))):
        assert [(i["id"], i["title"], i["attributes"]) for i in slate["items"]] == [("7", "Green tea", {})]
    assert "none is named" in cli("generate", "tea", "--id-column", "ref").output


def test_the_table_shows_the_price_before_lesser_columns(tmp_path):
    (tmp_path / "items.csv").write_text("title,description,brand,type,price\nTrowel,Sturdy,Acme,Tools,7.25")
    table = cli("generate", "trowel", "--catalog", tmp_path / "items.csv").stdout
    assert "7.25" in table and "Sturdy" not in table


def test_the_table_shows_users_text_as_text(tmp_path):
    (tmp_path / "items.json").write_text(
        json.dumps([{"id": "007", "title": "[/bold] tea", "[b]x": "\x1b[31mred"}])
    )
    options = ["--catalog", tmp_path / "items.json", "--keep-column", "[b]x", "--fill"]
    result = cli("generate", "[/red] :smile: \x1b]0;title\x07", *options, color=True)
    assert all(text in result.stdout for text in ("007", "[/bold] tea", "[b]x", "[/red] :smile:"))
    assert "\x1b" not in result.stdout


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"prompt": " "}, "prompt"),
        ({"prompt": "a" * 2001}, "prompt"),
        ({"prompt": "\ud800"}, "prompt"),
        ({"size": 0}, "size"),
        ({"size": True}, "size"),
        ({"freshness": float("nan")}, "freshness"),
        ({"exclude": "cam-01"}, "exclude"),
        ({"sise": 3}, "sise"),
        ({"filter": {"colour": "red"}}, "filter"),
    ],
)
def test_python_names_the_wrong_field(loaded, fields, field):
    with pytest.raises(dmsg.RequestError) as caught:
        loaded.generate(**{"prompt": "tea", **fields})
    assert caught.value.field == field


@pytest.mark.parametrize(
    ("args", "code", "cause"),
    [
        (["generate"], 2, "PROMPT or --prompts"),
        (["generate", "tea", "--filter", "{"], 2, "not JSON"),
        (["generate", "tea", "--size", 101], 1, "size: Input should be less than or equal to 100"),
        (["generate", "tea", "--model", "nowhere"], 1, "not a model package"),
        (["generate", "--prompts", os.devnull], 1, "holds no prompts"),
    ],
)
def test_errors_are_one_line_with_the_right_code(args, code, cause):
    result = cli(*args)
    assert result.exit_code == code and cause in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(name):
    assert "Example" in cli(name, "--help").stdout


def test_generating_loads_no_training_library_and_sends_no_telemetry():
    script = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY")
from dmsg.cli import main
main(["generate", "tea"], standalone_mode=False)
assert os.environ["ORT_DISABLE_TELEMETRY"] == os.environ["HF_HUB_DISABLE_TELEMETRY"] == "1"
assert not {"torch", "onnx", "transformers", "training"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
