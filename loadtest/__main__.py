import math
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from dmsg.errors import DmsgError
from loadtest.commands import SAMPLE_CATALOG
from loadtest.scenarios import LOADS
from loadtest.server import serve

LOCUSTFILE = Path(__file__).with_name("locustfile.py")


@click.command(context_settings={"show_default": True})
@click.argument("scenarios", nargs=-1, type=click.Choice(list(LOADS)))
@click.option(
    "--url", help="A running service; DMSG_API_KEY holds its key.  [default: start one on loopback]"
)
@click.option("--rate", default=100.0, type=click.FloatRange(0.001, 2_000), help="Base requests a second.")
@click.option("--seconds", default=20.0, type=click.FloatRange(0.001, 3_600), help="Of each scenario.")
@click.option("--p99-ms", default=150.0, type=click.FloatRange(0), help="Fail above this P99.")
@click.option("--errors", default=0.0, type=click.FloatRange(0, 1), help="Fail above this share of errors.")
@click.option("--out", default="reports", type=click.Path(file_okay=False, path_type=Path))
def main(scenarios: tuple[str, ...], url: str | None, out: Path, **limits: float) -> None:
    """Run the named Locust scenarios, or all. Exits with 1 if any passes a limit, or sends nothing."""
    if url and "swap" in scenarios:
        raise click.UsageError("`swap` replaces the catalog, so it runs only on its own service: drop --url")
    if url is not None and not url.startswith(("http://", "https://")):
        raise click.BadParameter("must start with http:// or https://", param_hint="--url")
    if any(map(math.isnan, limits.values())):
        raise click.UsageError("a rate, a time or a limit must be a number")
    out.mkdir(parents=True, exist_ok=True)
    # Locust reads its options from LOCUST_ variables too.
    env, failed = {k: v for k, v in os.environ.items() if not k.startswith("LOCUST_")}, False
    with ExitStack() as stack:
        host = url or _own_service(stack, env)
        for scenario in scenarios or [name for name in LOADS if name != "swap" or not url]:
            report = out / f"loadtest-{scenario}"
            options = {**limits, "scenario": scenario, "host": host.rstrip("/"), "locustfile": LOCUSTFILE}
            options |= {"html": report.with_suffix(".html"), "samples": report.with_suffix(".csv")}
            flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
            quiet = ["--headless", "--only-summary", "--loglevel=WARNING", "--users=1"]
            failed |= (
                subprocess.run([sys.executable, "-m", "locust", *quiet, *flags], env=env).returncode != 0
            )
    click.echo(f"Reports and raw samples: {out / 'loadtest-*'}")
    sys.exit(failed)


def _own_service(stack: ExitStack, env: dict[str, str]) -> str:
    """The starter model, on a scratch store. Its admin token is added to `env`."""
    token = {"DMSG_ADMIN_TOKEN": secrets.token_hex()}
    env |= token
    store = stack.enter_context(TemporaryDirectory(prefix="dmsg-loadtest-"))
    try:
        return stack.enter_context(serve("--store", store, "--catalog", SAMPLE_CATALOG, env=token)).url
    except DmsgError as error:
        raise click.ClickException(str(error)) from error


main()
