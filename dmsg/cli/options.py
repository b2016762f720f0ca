"""The options that several commands share. Each is also a DMSG_* variable."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from dmsg_catalog.reading import Columns
    from dmsg_catalog.space import Progress


def _together[F: Callable[..., Any]](*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def env_option(name: str, **details: Any) -> Callable[[Any], Any]:
    variable = "DMSG_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, envvar=variable, show_envvar=True, **details)


model_option = env_option("--model", metavar="DIR|URL", help="A model package.  [default: the starter model]")
model_options = _together(
    model_option,
    env_option(
        "--device",
        type=click.Choice(["auto", "cpu", "cuda", "tensorrt"]),
        default="auto",
        help="Where the model runs. A named device that does not load is an error.",
    ),
    env_option(
        "--encoder",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="A folder from `dmsg fetch-encoder`, in place of Hugging Face.",
    ),
)


class _Name(click.types.StringParamType):
    envvar_list_splitter = ","  # a column's name may hold spaces


column_options = _together(
    env_option(
        "--id-column", metavar="NAME", help="The file's column of ids, where the usual names miss it."
    ),
    env_option("--title-column", metavar="NAME", help="The column of titles, likewise."),
    env_option(
        "--keep-column",
        type=_Name(),
        metavar="NAME",
        multiple=True,
        help="Publish a column that is withheld.",
    ),
    env_option("--drop-column", type=_Name(), metavar="NAME", multiple=True, help="Leave a column out."),
    env_option(
        "--role",
        type=_Name(),
        metavar="ROLE=NAME",
        multiple=True,
        help="Give a column a role, as in price=Retail. With no name, no column has the role.",
    ),
    env_option(
        "--encoding", metavar="NAME", help="A text file's encoding, such as cp1252. Default: detected."
    ),
)
catalog_options = _together(
    env_option(
        "--catalog",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A catalog file: CSV, TSV, JSON, XML, Parquet or xlsx.  [default: the sample catalog]",
    ),
    env_option("--store", metavar="DIR|URL", help="A catalog store, from `dmsg catalog build`."),
    column_options,
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")


def take_columns(options: dict[str, Any]) -> Columns:
    """Remove the values of `column_options` from a command's options."""
    from dmsg_catalog.reading import Columns, parse_roles

    named = {name: options.pop(f"{name}_column") for name in ("id", "title", "keep", "drop")}
    return Columns(**named, encoding=options.pop("encoding"), roles=parse_roles(options.pop("role")))


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar on standard error, for the stage in hand. Quick stages show none."""
    from tqdm import tqdm

    tqdm.set_lock(RLock())  # its own is for several processes, and starts one to keep track of it
    bars: dict[str, Any] = {}

    def report(stage: str, done: int, total: int) -> None:
        if stage not in bars:
            for bar in bars.values():
                bar.close()
            bars[stage] = tqdm(desc=stage.capitalize(), total=total, delay=1, mininterval=1, unit="")
        bars[stage].update(done - bars[stage].n)

    try:
        yield report
    finally:
        for bar in bars.values():
            bar.close()


def report_progress() -> None:
    """Print DMSG's own log to standard error, as plain lines."""
    log = logging.getLogger("dmsg")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
