"""`dmsg export`."""

from pathlib import Path

import click

from dmsg.cli.options import report_progress


@click.command("export")
@click.argument("checkpoint_dir", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The package's folder."
)
@click.option(
    "--without-encoder",
    is_flag=True,
    help="Leave out the default text encoder (110 MB). The package then fetches it on first use.",
)
@click.option("--force", is_flag=True, help="Replace the model package in --out.")
def command(checkpoint_dir: Path, out: Path, without_encoder: bool, force: bool) -> None:
    """Turn a checkpoint into a model package, and check its graphs against PyTorch.

    \b
    Example:
      dmsg export runs/bundles --out models/bundles
    """
    from dmsg_export.export import export

    report_progress()
    manifest = export(checkpoint_dir, out, with_encoder=not without_encoder, force=force)
    click.echo(f"Wrote model {manifest.version}.\nNext: dmsg serve --model {out} --catalog ITEMS_FILE")
