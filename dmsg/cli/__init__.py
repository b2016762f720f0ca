"""The `dmsg` command. Each subcommand is the `command` of the module with its name, loaded on use."""

from importlib import import_module
from typing import Any

import click

from dmsg.errors import CatalogError, DataError, DmsgError

COMMANDS = ("serve", "generate", "catalog", "data", "train", "export", "evaluate", "report", "fetch-encoder")
EXTRA_MODULES = (
    *("duckdb", "matplotlib", "scipy"),
    *("torch", "sentence_transformers", "transformers", "onnxscript", "sklearn"),
)
REPORT_COMMANDS = ("report", "data")  # the [report] extra is enough for these


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except (CatalogError, DataError) as error:
            from dmsg_catalog.reading import with_flags

            raise click.ClickException(with_flags(str(error))) from error
        except (DmsgError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            if (error.name or "").partition(".")[0] not in EXTRA_MODULES:
                raise
            extra = "report" if ctx.invoked_subcommand in REPORT_COMMANDS else "train"
            raise click.ClickException(
                f"this command needs {error.name}, from the [{extra}] extra: "
                f'run `pip install ".[{extra}]"` in a clone of DMSG'
            ) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="dmsg")
def main() -> None:
    """Turn a text prompt into a slate: a playlist or a bundle whose items belong together.

    \b
    Examples:
      dmsg generate "camera kit for travel"
      dmsg serve --catalog products.csv
    """
