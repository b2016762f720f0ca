"""`dmsg generate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click
import orjson

from dmsg.cli.options import catalog_options, json_option, model_options, progress_bars, take_columns

if TYPE_CHECKING:
    from dmsg.inference.request import Slate

SHOWN_ATTRIBUTES = 3
SHOWN_FIRST = ("artist", "author", "category", "brand", "price")  # roles
WIDEST_COLUMN = 40  # characters, for all but the title
SHORT_BECAUSE = {
    "nothing_suits": "Nothing in the catalog suits. --fill takes the nearest items anyway.",
    "few_suit": "Nothing else in the catalog suits. --fill takes the nearest items anyway.",
    "few_eligible": "No other item in the catalog is eligible.",
    "max_per": "--max-per has room for no more.",
    "budget": "The budget has room for no more.",
}


def _json_object(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise click.BadParameter(f"not JSON ({error.msg}); an example is '{{\"brand\": 1}}'") from None


@click.command("generate")
@click.argument("prompt", required=False)
@click.option(
    "--prompts",
    type=click.File(encoding="utf-8-sig"),
    help="A UTF-8 file with a prompt on each line, or - for standard input.",
)
@model_options
@catalog_options
@click.option("--size", type=int, help="Items in a slate, 1 to 100.  [default: the model's]")
@click.option("--seed", type=int, help="Repeats a slate.  [default: random]")
@click.option("--steps", type=int, help="DDIM steps.  [default: 50]")
@click.option(
    "--freshness", type=float, help="0 is the safest slate, 1 the most varied.  [default: the model's]"
)
@click.option("--order", type=click.Choice(["centroid", "model", "shuffle"]), help="[default: centroid]")
@click.option("--include", metavar="ID", multiple=True, help="Build the slate around this item. Repeatable.")
@click.option("--exclude", metavar="ID", multiple=True, help="Leave this item out. Repeatable.")
@click.option("--context", metavar="ID", multiple=True, help="The user has this item already. Repeatable.")
@click.option("--filter", metavar="JSON", callback=_json_object, help="""Such as '{"price": {"max": 50}}'.""")
@click.option("--max-per", metavar="JSON", callback=_json_object, help="""Such as '{"brand": 1}'.""")
@click.option("--budget", type=float, help="The most that the slate's prices may add up to.")
@click.option("--fill", is_flag=True, help="Fill the slate even with items that do not suit.")
@click.option("--literal", is_flag=True, help="Take no limits and no spelling corrections from the prompt.")
@click.option(
    "--fields",
    "--field",
    metavar="NAME",
    multiple=True,
    help="Show this attribute. Repeatable.  [default: all]",
)
@click.option("--user", metavar="ID", help="Accepted as over HTTP, where it picks an experiment's arm.")
@json_option
def command(
    prompt: str | None,
    prompts: TextIO | None,
    model: str | None,
    device: str,
    encoder: Path | None,
    catalog: Path | None,
    store: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Make a slate for PROMPT, or one for each line of --prompts.

    With --prompts and --json, each slate is a line of JSON that also holds its prompt.

    \b
    Examples:
      dmsg generate "camera kit for travel"
      dmsg generate "pasta night" --catalog products.csv --size 8 --max-per '{"brand": 2}'
      dmsg generate "yoga kit, nothing pink" --budget 100
      dmsg generate --context cam-01
      dmsg generate --prompts prompts.txt --json > slates.jsonl
    """
    if prompt is not None and prompts is not None:
        raise click.UsageError("give either a PROMPT or --prompts FILE")
    if prompt is None and prompts is None and not (given["context"] or given["include"]):
        raise click.UsageError("give either a PROMPT or --prompts FILE, or else --context or --include")
    from dmsg.api import load

    texts = [prompt or ""] if prompts is None else _read_prompts(prompts)
    columns = take_columns(given)
    fields = {name: value for name, value in given.items() if value not in (None, ())}
    with progress_bars() as progress:
        loaded = load(
            model, catalog, store=store, columns=columns, device=device, encoder=encoder, progress=progress
        )
        slates = loaded.generate_many(texts, **fields)
        for done, (text, slate) in enumerate(zip(texts, slates, strict=True), 1):
            if not as_json:
                _print_table(text, slate, loaded.catalog.schema.roles)
            elif prompts is None:
                click.echo(orjson.dumps(slate))
            else:
                click.echo(orjson.dumps({"prompt": text, **orjson.loads(orjson.dumps(slate))}))
            progress("generating", done, len(texts))


def _read_prompts(file: TextIO) -> list[str]:
    from dmsg.inference.request import MAX_PROMPT

    try:
        lines = [line.strip() for line in file]
    except UnicodeDecodeError:
        raise click.ClickException(f"{file.name} is not UTF-8 text: save it as UTF-8") from None
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_PROMPT:
            raise click.ClickException(
                f"{file.name}, line {number}: a prompt has at most {MAX_PROMPT:,} characters"
            )
    if not any(lines):
        raise click.ClickException(f"{file.name} holds no prompts: write one on each line")
    return [line for line in lines if line]


def _print_table(prompt: str, slate: Slate, roles: dict[str, str]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def plain(value: object) -> Text:
        """Users' text is neither markup nor terminal codes."""
        text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        return Text("".join(c if c.isprintable() else " " for c in text))

    present = [name for item in slate.items for name in item.attributes]
    first = [roles[role] for role in SHOWN_FIRST if roles.get(role) in present]
    names = list(dict.fromkeys([*first, *present]))[: max(SHOWN_ATTRIBUTES, len(first))]
    notes = [*(each.label for each in slate.understood), f"seed {slate.seed}"]
    if slate.truncated:
        notes.append("the prompt was cut to fit the encoder")
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name in ("id", "title", *names):
        table.add_column(plain(name), overflow="fold", max_width=None if name == "title" else WIDEST_COLUMN)
    for item in slate.items:
        table.add_row(*map(plain, (item.id, item.title, *(item.attributes.get(name, "") for name in names))))
    console = Console()
    console.print(plain(prompt), Text.assemble("(", plain("; ".join(notes)), ")", style="dim"))
    if slate.items:
        console.print(table)
    if slate.short_because is not None:
        console.print(SHORT_BECAUSE[slate.short_because])
    console.print()
