"""`hcl-amr submit`"""

import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Context, Option

from hcl_amr_dist.cli.printing import print_table
from hcl_amr_dist.cli.train import Overrides
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.storage.model_names import RegistryUri, is_registry_uri
from hcl_amr_dist.storage.paths import is_uri

if TYPE_CHECKING:
    from hcl_amr_dist.distributed.job_client import JobClient
    from hcl_amr_dist.distributed.job_package import JobPackage

logger = logging.getLogger(__name__)

submit_app = typer.Typer(help="Run a command on a Ray cluster, through its Jobs API.", no_args_is_help=True)

_FORWARDED_ARGUMENTS = {"allow_extra_args": True, "ignore_unknown_options": True}
_ConfigArgument = Annotated[str, Argument(metavar="CONFIG", help="A YAML file on this machine.")]
_JobArgument = Annotated[str, Argument(metavar="JOB", help="The id that submitting printed.")]


@dataclass(frozen=True)
class _SubmitOptions:
    address: str
    detach: bool
    ship: bool


@submit_app.callback()
def _store_options(
    context: Context,
    address: Annotated[
        str, Option("--address", envvar="RAY_API_SERVER_ADDRESS", help="The cluster's dashboard.")
    ] = "http://127.0.0.1:8265",
    detach: Annotated[bool, Option("--detach", help="Print the job's id, and do not wait.")] = False,
    ship: Annotated[
        bool, Option("--ship/--no-ship", help="Upload local corpora and models; else the nodes need them.")
    ] = True,
) -> None:
    context.obj = _SubmitOptions(address, detach, ship)


@submit_app.command("train")
def submit_training(context: Context, config: _ConfigArgument, overrides: Overrides = None) -> None:
    """Train on the cluster. Resubmitting the same job resumes it."""
    _submit_config(context, "train", config, overrides or [])


@submit_app.command("tune")
def submit_sweep(context: Context, config: _ConfigArgument, overrides: Overrides = None) -> None:
    """Run a sweep on the cluster. Resubmitting the same job resumes it."""
    _submit_config(context, "tune", config, overrides or [])


@submit_app.command("self-check")
def submit_self_check(
    context: Context, config: _ConfigArgument = "sample:self-check", overrides: Overrides = None
) -> None:
    """Test the cluster, its storage and its registry, in a few minutes."""
    _submit_config(context, "self-check", config, overrides or [])


@submit_app.command("parse", context_settings=_FORWARDED_ARGUMENTS)
def submit_parsing(context: Context) -> None:
    """Parse on the cluster. It takes the arguments of `hcl-amr parse`, and requires input files and -o."""
    _submit_model_command(context, "parse")


@submit_app.command("evaluate", context_settings=_FORWARDED_ARGUMENTS)
def submit_evaluation(context: Context) -> None:
    """Evaluate on the cluster. It takes the arguments of `hcl-amr evaluate`."""
    _submit_model_command(context, "evaluate")


@submit_app.command("list")
def list_jobs(context: Context) -> None:
    """List the jobs submitted by this command."""
    rows = [
        [
            job.submission_id,
            job.status.value.lower(),
            _format_time(job.start_time),
            _format_time(job.end_time),
        ]
        for job in _connect_client(context).list_jobs()
    ]
    print_table(
        f"Jobs at {context.obj.address}", ["job", "status", "started", "ended"], rows, text_column_count=4
    )


@submit_app.command("show")
def show_job(context: Context, job: _JobArgument) -> None:
    """Show a job's status."""
    details = _connect_client(context).get_job(job)
    print(f"status: {details.status.value.lower()}\ncommand: {details.entrypoint}")
    print(f"started: {_format_time(details.start_time)}\nended: {_format_time(details.end_time)}")
    print(details.message or "")


@submit_app.command("follow")
def follow_job(context: Context, job: _JobArgument) -> None:
    """Print a job's log until it ends, and exit with its status."""
    _follow_until_exit(_connect_client(context), job)


@submit_app.command("stop")
def stop_job(context: Context, job: _JobArgument) -> None:
    """Stop a job. Resubmitting it resumes it."""
    print(f"status: {_connect_client(context).stop_job(job).value.lower()}")


def _submit_model_command(context: Context, name: str) -> None:
    from hcl_amr_dist.distributed.job_client import validate_persistent_location
    from hcl_amr_dist.storage.files import find_files
    from hcl_amr_dist.storage.outputs import validate_output_path

    command: Any = context.find_root().command.commands[name]  # type: ignore[attr-defined]
    parameters = dict(command.make_context(f"hcl-amr {name}", list(context.args)).params)
    if any("${" in argument for argument in context.args):
        raise UserError(f"`{name}` does not expand ${{VARIABLE}}; expand it in the shell")
    output = parameters["output"]
    if output or name == "parse":
        validate_persistent_location("-o", output)
    options = [
        option.opts[0] if option.is_flag else f"{option.opts[0]}={parameters[option.name]}"
        for option in command.params
        if option.param_type_name == "option" and parameters.get(option.name) not in (None, option.default)
    ]

    def build_package(package: JobPackage) -> list[str]:
        inputs = list(map(package.add_source, parameters["inputs"] or ["-"]))
        model = package.add_model(parameters["model"])
        if context.obj.ship and output:  # The job reads copies, so it cannot check this.
            validate_output_path(
                output, find_files([path for path in (*inputs, model) if path.startswith("/")])
            )
        return [name, *options, "--", model, *inputs]

    _submit_job(context, build_package, [parameters["model"]])


def _submit_config(context: Context, command: str, path: str, overrides: list[str]) -> None:
    from hcl_amr_dist.batch.distillation_text import validate_distillation_text
    from hcl_amr_dist.config.loading import read_settings
    from hcl_amr_dist.config.schema import build_config
    from hcl_amr_dist.sweep import build_sweep

    settings = read_settings(path, overrides, keep_unset=True)
    config = (
        build_sweep(settings, path, overrides).base_config
        if command == "tune"
        else build_config(settings, path)
    )

    from hcl_amr_dist.distributed.job_client import validate_persistent_location
    from hcl_amr_dist.distributed.job_package import CONFIG_FILENAME

    validate_persistent_location("output", config.output)

    def build_package(package: JobPackage) -> list[str]:
        package.add_config(settings)
        if context.obj.ship:  # Otherwise only the nodes may have the files.
            local_sources = [
                source for source in config.distillation.text if not is_uri(source) and "${" not in source
            ]
            validate_distillation_text(config, local_sources)
        return [command, CONFIG_FILENAME]

    _submit_job(
        context, build_package, [config.model.pretrained, *config.distillation.teachers], config.output
    )


def _submit_job(
    context: Context,
    build_package: Callable[[JobPackage], list[str]],
    models: list[str],
    output: str | None = None,
) -> None:
    from hcl_amr_dist.distributed.job_package import JobPackage

    with tempfile.TemporaryDirectory() as directory:
        package = JobPackage(Path(directory), context.obj.ship)
        arguments = build_package(package)
        client = _connect_client(context)
        for uri in (
            model for model in models if is_registry_uri(model) and not RegistryUri.parse(model).store
        ):
            client.require_registry(uri, output)
        job_id = client.submit_job(arguments, package)
    if context.obj.detach:
        print(job_id)
    else:
        logger.info(f"Submitted {job_id}")
        _follow_until_exit(client, job_id)


def _follow_until_exit(client: JobClient, job_id: str) -> None:
    try:
        raise typer.Exit(client.follow_job(job_id))
    except KeyboardInterrupt:
        logger.info(f"The job continues. See: hcl-amr submit --address {client.address} follow|stop {job_id}")
        raise


def _connect_client(context: Context) -> JobClient:
    from hcl_amr_dist.distributed.job_client import JobClient

    return JobClient(context.obj.address)


def _format_time(milliseconds: int | None) -> str:
    return datetime.fromtimestamp(milliseconds // 1000).isoformat(" ") if milliseconds else ""
