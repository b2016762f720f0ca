"""`dmsg catalog`: build, list and switch the versions in a store."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import orjson

from dmsg.cli.options import column_options, json_option, model_options, progress_bars, take_columns

if TYPE_CHECKING:
    from dmsg_catalog.store.ledger import VersionInfo
    from dmsg_catalog.store.versions import Store

store_option = click.option(
    "--store",
    "location",
    required=True,
    envvar="DMSG_STORE",
    show_envvar=True,
    metavar="DIR|URL",
    help="A folder, or s3://BUCKET/PREFIX.",
)


@click.group("catalog")
def command() -> None:
    """Build, list and switch catalog versions. A service on the same store follows by itself.

    \b
    Examples:
      dmsg catalog build products.csv --store catalogs
      dmsg catalog list --store catalogs
      dmsg catalog rollback --store s3://shop/catalogs
    """


@command.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@store_option
@model_options
@column_options
@click.option("--activate/--no-activate", default=True, help="Make the new version the active one.")
@json_option
def build(file: Path, location: str, activate: bool, as_json: bool, **options: Any) -> None:
    """Add a CSV, TSV, JSON, JSON Lines, Parquet or xlsx file to a store, as a version.

    Only new and changed items are embedded.

    \b
    Examples:
      dmsg catalog build products.csv --store catalogs
      dmsg catalog build tracks.xlsx --store catalogs --model playlists --id-column ISRC
      dmsg catalog build winter.csv --store catalogs --no-activate
    """
    from dmsg.api import open_model
    from dmsg_catalog.reading import read_items

    store = _store(location)
    store.active()  # a store that cannot be used fails here, before the slow work
    items, report = read_items(file, take_columns(options))
    if not as_json:
        click.echo("\n".join(report.lines()))
    space = open_model(**options).space
    with progress_bars() as progress:
        info = store.build(items, space, activate=activate, progress=progress)
    active = store.active() == info.version
    if as_json:
        _print_json({**_summary(info, active), "report": report})
    elif active:
        click.echo(f"Active: {_sentence(info)}")
    else:
        click.echo(
            f"Built {_sentence(info)}\nTo serve it: dmsg catalog activate {info.version} --store {location}"
        )


@command.command("list")
@store_option
@json_option
def list_versions(location: str, as_json: bool) -> None:
    """Show a store's versions, newest first. A star marks the active one.

    \b
    Example:
      dmsg catalog list --store catalogs --json
    """
    store = _store(location)
    versions, active = store.versions()[::-1], store.active()
    if as_json:
        _print_json([_summary(info, info.version == active) for info in versions])
        return
    if not versions:
        click.echo(f"The store {store.location} holds no catalog: add one with `dmsg catalog build`.")
        return
    row = "{:1} {:12}  {:20}  {:>10}  {:6}  {:>6}  {}".format
    click.echo(row("", "VERSION", "CREATED", "ITEMS", "INDEX", "RECALL", "EDIT OF"))
    for info in versions:
        star, base = "*" * (info.version == active), info.base.version if info.edits else ""
        cells = star, info.version, info.created, f"{info.items:,}", info.index, f"{info.recall:.3f}", base
        click.echo(row(*cells).rstrip())


@command.command()
@click.argument("version")
@store_option
@json_option
def activate(version: str, location: str, as_json: bool) -> None:
    """Verify a version, and make it the active one.

    \b
    Example:
      dmsg catalog activate 3f9a1c07be42 --store catalogs
    """
    _print_active(_store(location).activate(version), as_json)


@command.command()
@store_option
@json_option
def rollback(location: str, as_json: bool) -> None:
    """Go back to the version that was active before. Repeat it to go further back.

    \b
    Example:
      dmsg catalog rollback --store catalogs
    """
    _print_active(_store(location).rollback(), as_json)


@command.command()
@store_option
@click.option("--keep", type=click.IntRange(min=0), default=3, help="How many of the newest versions stay.")
@json_option
def prune(location: str, keep: int, as_json: bool) -> None:
    """Delete old versions. The active one always stays.

    \b
    Example:
      dmsg catalog prune --store catalogs --keep 2
    """
    gone = _store(location).prune(keep)
    if as_json:
        _print_json({"removed": gone})
    else:
        click.echo(f"Removed {', '.join(gone)}." if gone else "Nothing to remove.")


def _store(location: str) -> "Store":
    from dmsg_catalog.store.versions import Store

    return Store(location)


def _summary(info: "VersionInfo", active: bool) -> dict[str, Any]:
    fields = {
        name: getattr(info, name) for name in ("version", "created", "items", "index", "recall", "space")
    }
    return {**fields, "edit_of": info.base.version if info.edits else None, "active": active}


def _sentence(info: "VersionInfo") -> str:
    search = "exact search" if info.index == "exact" else f"{info.index} index, recall {info.recall:.3f}"
    return f"version {info.version}, {info.items:,} item{'s' * (info.items != 1)}, {search}."


def _print_active(info: "VersionInfo", as_json: bool) -> None:
    if as_json:
        _print_json(_summary(info, active=True))
    else:
        click.echo(f"Active: {_sentence(info)}")


def _print_json(value: object) -> None:
    click.echo(orjson.dumps(value, option=orjson.OPT_INDENT_2))
