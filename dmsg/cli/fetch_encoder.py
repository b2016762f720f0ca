"""`dmsg fetch-encoder`."""

from pathlib import Path

import click

from dmsg.cli.options import model_option


@click.command("fetch-encoder")
@model_option
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Where to save it."
)
@click.option("--gpu", is_flag=True, help="Also save the float graph, which GPUs run (90 MB).")
def command(model: str | None, out: Path, gpu: bool) -> None:
    """Save the model's text encoder, for a machine that cannot reach Hugging Face.

    \b
    Example:
      dmsg fetch-encoder --out encoder && dmsg serve --encoder encoder
    """
    from dmsg.inference.model import encoder_files
    from dmsg.inference.package.download import local_copy
    from dmsg.inference.package.manifest import read_manifest
    from dmsg.starter import STARTER_MODEL

    package = local_copy(model or STARTER_MODEL)
    encoder_files(package, read_manifest(package), None).save(out, ["int8", "float"] if gpu else ["int8"])
    click.echo(f"Saved the encoder. Use it with --encoder {out}")
