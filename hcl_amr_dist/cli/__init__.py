"""The `hcl-amr` command line.

Each command imports its dependencies when it runs, so that `--help` and `score` start quickly.
"""

import sys
from typing import Annotated

import typer

from hcl_amr_dist.cli.data import data_app
from hcl_amr_dist.cli.draw import draw_graphs
from hcl_amr_dist.cli.evaluate import evaluate_parser
from hcl_amr_dist.cli.inspect import run_inspection
from hcl_amr_dist.cli.models import models_app
from hcl_amr_dist.cli.parse import parse_sentences
from hcl_amr_dist.cli.score import score_predictions
from hcl_amr_dist.cli.self_check import check_cluster
from hcl_amr_dist.cli.serve import serve_parser
from hcl_amr_dist.cli.submit import submit_app
from hcl_amr_dist.cli.train import train_parser
from hcl_amr_dist.cli.tune import run_sweep
from hcl_amr_dist.cli.version import print_version
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.redaction import redact_credentials
from hcl_amr_dist.signals import interrupt_on_sigterm

app = typer.Typer(
    help="Train and run AMR parsers, which convert English sentences to meaning graphs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("train")(train_parser)
app.command("tune")(run_sweep)
app.command("parse")(parse_sentences)
app.command("score")(score_predictions)
app.command("evaluate")(evaluate_parser)
app.command("serve")(serve_parser)
app.command("draw")(draw_graphs)
app.command("inspect")(run_inspection)
app.command("self-check")(check_cluster)
app.add_typer(data_app, name="data")
app.add_typer(models_app, name="models")
app.add_typer(submit_app, name="submit")

_VERSION_OPTION = typer.Option(
    "--version", callback=print_version, is_eager=True, help="Print the versions and the default device."
)


@app.callback()
def _configure_output(version: Annotated[bool, _VERSION_OPTION] = False) -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]


def main() -> None:
    try:
        with interrupt_on_sigterm():
            app()
    except UserError as error:
        sys.exit(redact_credentials(f"error: {error}"))
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
