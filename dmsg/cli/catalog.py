"""`dmsg catalog`: build, list and switch the versions in a store."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import orjson

from dmsg.cli.options import column_options, json_option, model_options, progress_bars, take_columns

if TYPE_CHECKING:
    from dmsg_catalog.replacing import Replacement
    from dmsg_catalog.space import ItemSpace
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
@click.option("--dry-run", is_flag=True, help="Report what the file would do, and change nothing.")
@click.option("--force", is_flag=True, help="Go on even if over half of the active items would be lost.")
@json_option
def build(
    file: Path, location: str, activate: bool, dry_run: bool, force: bool, as_json: bool, **options: Any
) -> None:
    """Add a catalog file to a store, as a version.

    Only new and changed items are embedded. Edits that are made meanwhile are applied on top.

    \b
    Examples:
      dmsg catalog build products.csv --store catalogs
      dmsg catalog build tracks.xlsx --store catalogs --model playlists --id-column ISRC
      dmsg catalog build winter.csv --store catalogs --dry-run
    """
    from dmsg_catalog.reading import with_flags
    from dmsg_catalog.replacing import read_replacement

    store, columns = _store(location), take_columns(options)
    # Only an active version can be edited. A store that cannot be used fails here, before the slow work.
    editable = store.active() is not None and activate and not dry_run
    with store.building() if editable else nullcontext() as journal, progress_bars() as progress:
        replacement = read_replacement(store, file, columns)
        if not as_json:
            click.echo(
                "\n".join([*map(with_flags, replacement.report.lines()), replacement.changes.sentence()])
            )
        if dry_run:
            _print_dry_run(replacement, as_json)
            return
        if not force:
            replacement.refuse_a_large_loss("--force")
        spaces = _spaces(store, **options)
        info, not_applied = replacement.add_to(store, spaces, progress), list[str]()
        if journal:
            info, not_applied = store.finish(journal, info.version, spaces[0])
        elif activate:
            store.activate(info.version)
    for reason in not_applied:
        click.echo(f"An edit made during the build does not fit the new file: {reason}", err=True)
    active = store.active() == info.version
    if as_json:
        details = {"report": replacement.report, "changes": replacement.changes, "not_applied": not_applied}
        _print_json({**_summary(info, active), **details})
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
        star = "*" if info.version == active else ""
        base = info.base.version if info.edits else ""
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
@click.option("--from", "leaving", metavar="VERSION", help="Do nothing unless this version is active.")
@json_option
def rollback(location: str, leaving: str | None, as_json: bool) -> None:
    """Go back to the version that was active before. Repeat it to go further back.

    \b
    Example:
      dmsg catalog rollback --store catalogs
    """
    _print_active(_store(location).rollback(leaving=leaving), as_json)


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


def _store(location: str) -> Store:
    from dmsg_catalog.store.versions import Store

    return Store(location)


def _spaces(store: Store, model: str | None, **options: Any) -> list[ItemSpace]:
    """The item spaces that the store is served in, so that no replica has to embed the new version."""
    from dmsg.api import open_model

    first = open_model(model or store.model(), **options).space
    others = {
        package.space: package for package in store.ledger().lineup.packages if package.space != first.id
    }
    return [first, *(open_model(store.address(package), **options).space for package in others.values())]


def _print_dry_run(replacement: Replacement, as_json: bool) -> None:
    if as_json:
        _print_json({"dry_run": True, **replacement.preview(), "report": replacement.report})
    elif replacement.loss:
        click.echo(f"Nothing was changed. The build would need --force: {replacement.loss}.")
    else:
        click.echo("Nothing was changed.")


def _summary(info: VersionInfo, active: bool) -> dict[str, Any]:
    fields = {
        name: getattr(info, name) for name in ("version", "created", "items", "index", "recall", "space")
    }
    return {**fields, "edit_of": info.base.version if info.edits else None, "active": active}


def _sentence(info: VersionInfo) -> str:
    search = "exact search" if info.index == "exact" else f"{info.index} index, recall {info.recall:.3f}"
    return f"version {info.version}, {info.items:,} item{'s' * (info.items != 1)}, {search}."


def _print_active(info: VersionInfo, as_json: bool) -> None:
    if as_json:
        _print_json(_summary(info, active=True))
    else:
        click.echo(f"Active: {_sentence(info)}")


def _print_json(value: object) -> None:
    click.echo(orjson.dumps(value, option=orjson.OPT_INDENT_2))
