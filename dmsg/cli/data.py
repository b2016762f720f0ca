"""`dmsg data`: make a data directory from orders, an event log or a public data set, or check one."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import click

from dmsg.cli.options import column_options, env_option, take_columns
from dmsg.cli.report import since_option
from dmsg.starter import KITS
from dmsg.training.data import bundlerec, kits, lastfm, mpd, orders
from dmsg.training.data.directory import (
    SPLITS,
    SourceSlate,
    read_dataset,
    split_in_time,
    staging,
)
from dmsg.training.data.order_lines import OrderColumns, read_order_lines
from dmsg.training.data.own_slates import CatalogFile, OwnSlates, write_own
from dmsg_catalog.reading import AUTOMATIC

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The data directory to write.",
)
force_option = click.option("--force", is_flag=True, help="Replace the data that --out already holds.")
catalog_option = env_option(
    "--catalog",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The catalog file that you serve, so that a model learns under its ids and from its text.",
)
source_option = partial(click.option, "--from", "source", metavar="PATH", show_default=False)


@click.group("data")
def command() -> None:
    """Make a data directory for training, or check your own.

    A data directory holds items.csv (id, title, other columns) and train.jsonl, with a line of
    {"prompt": "...", "items": ["id", ...]} for each slate. The prompt, validation.jsonl and test.jsonl are
    optional.

    \b
    Examples:
      dmsg data orders orders.csv --catalog products.csv --out data/orders
      dmsg data events events --out data/clicks
      dmsg data bundlerec --out data/bundles
      dmsg data mpd --from spotify_million_playlist_dataset.zip --limit 100000 --out data/mpd
      dmsg data check my-slates
    """


@command.command("orders")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@out_option
@force_option
@catalog_option
@click.option(
    "--before",
    type=click.DateTime(),
    metavar="DATE",
    help="Train on the orders before this day, and hold out the rest.  [default: hold out the last fifth]",
)
@click.option("--order-column", metavar="NAME", help="The orders' numbers, where the usual names miss them.")
@click.option("--item-column", metavar="NAME", help="The items' ids, likewise.")
@click.option("--name-column", metavar="NAME", help="The items' names, likewise.")
@click.option("--date-column", metavar="NAME", help="The orders' dates, likewise.")
@column_options
def orders_command(file: Path, out: Path, force: bool, before: datetime | None, **options: Any) -> None:
    """A shop's order lines: Shopify's, WooCommerce's, or any file with an order and an item column.

    Returns and postage are left out, and nothing about the buyers is kept.
    """
    given = OrderColumns(*(options.pop(f"{part}_column") for part in ("order", "item", "name", "date")))
    encoding, catalog = options["encoding"], _catalog_file(options)

    def write(directory: Path) -> dict[str, int]:
        own = orders.order_slates(read_order_lines(file, given, encoding), before, click.echo)
        return write_own(own, catalog, click.echo, directory)

    _import(write, out, force)


@command.command("events")
@click.argument("events")
@out_option
@force_option
@catalog_option
@since_option
@column_options
def events_command(events: str, out: Path, force: bool, since: datetime | None, **options: Any) -> None:
    """What people clicked, added and bought, from the log that `dmsg serve --events EVENTS` writes."""
    from dmsg_service.events.database import open_database
    from dmsg_service.events.engagement import COLUMNS, find_engagement

    catalog = _catalog_file(options)
    with open_database(events, COLUMNS, since) as database:
        for warning in database.warnings:
            click.echo(f"Warning: {warning}", err=True)
        found = find_engagement(database)
        if catalog is None:
            click.echo("With no --catalog, the items are those shown, by title, and variants stay apart.")
        splits = split_in_time(found.count)
        slates = (SourceSlate(split, *choice) for split, choice in zip(splits, found.choices, strict=True))
        _import(partial(write_own, OwnSlates(slates, found.titles, {}), catalog, click.echo), out, force)


@command.command("kits")
@source_option(
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=KITS,
    help="A folder of kit files. Default: the starter model's, which are model-written.",
)
@out_option
@force_option
def kits_command(source: Path, out: Path, force: bool) -> None:
    """Text files that say which kinds of product belong together."""
    _import(partial(kits.import_kits, source), out, force)


@command.command("bundlerec")
@source_option(default=bundlerec.UPSTREAM, help="A folder, zip or URL. Default: download a pinned commit.")
@out_option
@force_option
def bundlerec_command(source: str, out: Path, force: bool) -> None:
    """Amazon product bundles, each with a written intent (Sun et al., SIGIR 2022)."""
    _import(partial(bundlerec.import_bundlerec, source), out, force)


@command.command("lastfm")
@source_option(default=lastfm.UPSTREAM, help="A folder, zip or URL. Default: download from GroupLens.")
@out_option
@force_option
def lastfm_command(source: str, out: Path, force: bool) -> None:
    """Artists that a listener gave one tag (HetRec 2011; non-commercial use only)."""
    _import(partial(lastfm.import_lastfm, source), out, force)


@command.command("mpd")
@source_option(type=click.Path(exists=True), required=True, help="The data set's zip, or a folder of slices.")
@out_option
@force_option
@click.option("--limit", type=click.IntRange(min=1), help="Read only the first N playlists.", metavar="N")
@click.option(
    "--min-count",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Keep the tracks that N or more train playlists hold.",
)
def mpd_command(source: str, out: Path, force: bool, limit: int | None, min_count: int) -> None:
    """Spotify's Million Playlist Dataset, from your own copy."""
    _import(partial(mpd.import_mpd, source, limit=limit, min_count=min_count), out, force)


@command.command("check")
@click.argument("data_dir", type=click.Path(exists=True, file_okay=False, path_type=Path))
def check_command(data_dir: Path) -> None:
    """Read a data directory as training does, and name its first fault."""
    dataset = read_dataset(data_dir)
    _summarise(data_dir, {part: len(getattr(dataset, part)) for part in ("items", *SPLITS)})


def _catalog_file(options: dict[str, Any]) -> CatalogFile | None:
    columns = take_columns(options)
    if options["catalog"]:
        return CatalogFile(options["catalog"], columns)
    if replace(columns, encoding=None) != AUTOMATIC:
        raise click.UsageError("--id-column, --title-column, --role and their like describe a --catalog")
    return None


def _import(write: Callable[[Path], dict[str, int]], out: Path, force: bool) -> None:
    with staging(out, force=force) as scratch:
        counts = write(scratch)
    _summarise(out, counts)


def _summarise(directory: Path, counts: dict[str, int]) -> None:
    slates = ", ".join(f"{counts[split]:,} {split}" for split in SPLITS)
    click.echo(f"{directory}: {counts['items']:,} items; slates: {slates}")
