"""`dmsg data`: turn a public data set into a data directory, or check one of your own."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from dmsg.training.data import bundlerec, lastfm, mpd
from dmsg.training.data.directory import SPLITS, read_dataset, staging

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The data directory to write.",
)
force_option = click.option("--force", is_flag=True, help="Replace the data that --out already holds.")
source_option = partial(click.option, "--from", "source", metavar="PATH", show_default=False)


@click.group("data")
def command() -> None:
    """Import a public data set for training, or check your own.

    A data directory holds items.csv (id, title, other columns) and train.jsonl, with a line of
    {"prompt": "...", "items": ["id", ...]} for each slate. validation.jsonl and test.jsonl are optional.

    \b
    Examples:
      dmsg data bundlerec --out data/bundles
      dmsg data mpd --from spotify_million_playlist_dataset.zip --limit 100000 --out data/mpd
      dmsg data check my-slates
    """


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


def _import(write: Callable[[Path], dict[str, int]], out: Path, force: bool) -> None:
    with staging(out, force=force) as scratch:
        counts = write(scratch)
    _summarise(out, counts)


def _summarise(directory: Path, counts: dict[str, int]) -> None:
    slates = ", ".join(f"{counts[split]:,} {split}" for split in SPLITS)
    click.echo(f"{directory}: {counts['items']:,} items; slates: {slates}")
