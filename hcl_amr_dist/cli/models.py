"""`hcl-amr models`"""

import json
import re
import shutil
from pathlib import Path
from typing import Annotated

import typer

from hcl_amr_dist.cli.options import (
    JsonOption,
    ModelArgument,
)
from hcl_amr_dist.cli.printing import print_table
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.storage.model_names import MODEL_CARD_FILENAME, find_builtin_directory, is_builtin_name

models_app = typer.Typer(
    help="Convert models, and manage the registry in MLFLOW_TRACKING_URI, or else in runs/mlflow.db.",
    no_args_is_help=True,
)

_ModelArgument = Annotated[
    str, typer.Argument(metavar="MODEL", help="NAME/VERSION or NAME@ALIAS, with or without models:/.")
]
_CONFIG_KEY_BY_COLUMN = {
    "λ": "loss.future_weight",
    "fused": "model.fused_heads",
    "GAT": "model.gat_heads",
    "T_sc": "curriculum.structure_steps",
    "T_ic": "curriculum.instance_steps",
    "epochs": "curriculum.epochs",
}


@models_app.command("list")
def list_models(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Default: every model.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List versions with their scores, training corpus and main settings."""
    from hcl_amr_dist.tracking.catalog import list_versions

    versions = list_versions(name and name.removeprefix("models:/"))
    if as_json:
        print(json.dumps([version.to_dict() for version in versions], indent=2))
        return
    header = ["version", "corpus", "dev", "test", *_CONFIG_KEY_BY_COLUMN]
    rows = [
        [
            " @".join([f"{version.name}/{version.number}", *version.aliases]),
            version.format_setting("data.train"),
            version.format_scores()["dev"],
            " ".join(list(version.format_scores().values())[1:]),
            *map(version.format_setting, _CONFIG_KEY_BY_COLUMN.values()),
        ]
        for version in versions
    ]
    print_table("Registered models", header, rows, text_column_count=2)


@models_app.command("show")
def show_model(model: _ModelArgument, as_json: JsonOption = False) -> None:
    """Show a version's scores, settings and input hashes, or the model card of builtin:en."""
    if is_builtin_name(model):
        card = _read_builtin_card(model)
        print(json.dumps({"uri": model, "card": card}, indent=2) if as_json else card.rstrip())
        return
    from hcl_amr_dist.tracking.catalog import find_version

    version = find_version(model)
    if as_json:
        print(json.dumps(version.to_dict(), indent=2))
        return
    scores = version.format_scores()
    fields = {
        "aliases": ", ".join(version.aliases),
        "registered": version.created_at,
        "MLflow run": version.run_id,
        "dev Smatch": scores["dev"],
        **{f"test Smatch, {name}": scores[f"test.{name}"] for name in version.test_smatch},
        **version.settings,
        **version.provenance,
        **{f"sha256.{name}": digest for name, digest in version.input_hashes.items()},
        **{f"version.{name}": number for name, number in version.package_versions.items()},
    }
    print_table(version.uri, ["", "value"], fields.items(), text_column_count=2)


@models_app.command("promote")
def promote_model(
    model: _ModelArgument,
    alias: Annotated[str, typer.Option("--alias", help="The alias to assign.")] = "champion",
) -> None:
    """Assign @champion, or another alias, to a version."""
    from hcl_amr_dist.tracking.catalog import find_version, set_version_alias

    version = find_version(model)
    alias = alias.removeprefix("@")
    previous_number = set_version_alias(version, alias)
    suffix = f" (was {previous_number})" if previous_number else ""
    print(f"models:/{version.name}@{alias} is version {version.number}{suffix}")


@models_app.command("export")
def export_model(
    model: _ModelArgument,
    output_directory: Annotated[Path, typer.Argument(metavar="DIRECTORY", help="A new or empty directory.")],
) -> None:
    """Write a version, or builtin:en, as a self-contained model directory with a model card."""
    from hcl_amr_dist.inference.model_resolver import resolve_model_directory
    from hcl_amr_dist.storage.outputs import create_output_directory
    from hcl_amr_dist.tracking.catalog import find_version, render_model_card

    if is_builtin_name(model):
        card = _read_builtin_card(model)
    else:
        version = find_version(model)
        model = version.uri
        card = render_model_card(version)
    with create_output_directory(output_directory) as staging_directory:
        for path in resolve_model_directory(model).iterdir():
            shutil.copyfile(path, staging_directory / path.name)
        (staging_directory / MODEL_CARD_FILENAME).write_text(card, encoding="utf-8")
    print(f"Wrote {model} to {output_directory}")


@models_app.command("compress")
def compress_trained_model(
    model: ModelArgument,
    output_directory: Annotated[Path, typer.Argument(metavar="DIRECTORY", help="A new or empty directory.")],
    base: Annotated[
        str, typer.Option("--base", help="The BART that the model was trained from.")
    ] = "facebook/bart-base",
    max_megabytes: Annotated[
        float,
        typer.Option("--max-megabytes", min=0, max=100_000, help="The size limit, in millions of bytes."),
    ] = 50,
) -> None:
    """Store a model as a quantized difference from its BART. The result is a MODEL for every command."""
    from hcl_amr_dist.inference.model_resolver import resolve_model_directory
    from hcl_amr_dist.model.compressed_directory import compress_model
    from hcl_amr_dist.storage.outputs import create_output_directory

    with create_output_directory(output_directory) as staging_directory:
        model_directory = resolve_model_directory(model)
        base_directory = resolve_model_directory(base)
        compress_model(model_directory, base, base_directory, int(max_megabytes * 1e6), staging_directory)
        byte_count = sum(path.stat().st_size for path in staging_directory.iterdir())
    print(f"Wrote {byte_count / 1e6:.1f} MB to {output_directory}")


@models_app.command("import")
def import_published_model(
    source: Annotated[
        str,
        typer.Argument(
            help="parse_xfm_bart_large, parse_xfm_bart_base, or an amrlib directory, archive or URL."
        ),
    ],
    output_directory: Annotated[Path, typer.Option("--output", "-o", help="A new or empty directory.")],
    name: Annotated[
        str | None, typer.Option("--name", help="Also register the model under this name.")
    ] = None,
    tokenizer: Annotated[
        str | None,
        typer.Option("--tokenizer", help="A directory or repository. Default: as the model names it."),
    ] = None,
    sha256: Annotated[str | None, typer.Option("--sha256", help="The archive's expected hash.")] = None,
) -> None:
    """Convert published weights to a model directory."""
    from hcl_amr_dist.config.schema import NAME_PATTERN
    from hcl_amr_dist.inference.model_import import import_model
    from hcl_amr_dist.model.serialization import save_model
    from hcl_amr_dist.storage.outputs import create_output_directory

    if name is not None and not re.fullmatch(NAME_PATTERN, name):
        raise UserError(f"--name may contain letters, digits, `.`, `_` and `-` (got {name!r})")
    with create_output_directory(output_directory) as staging_directory:
        model = import_model(source, tokenizer, sha256)
        save_model(model, staging_directory)
    print(f"folder: {output_directory}")
    for key, value in model.provenance.items():
        print(f"{key}: {value}")
    if name:
        from hcl_amr_dist.tracking.imports import register_imported_model

        print(f"model: {register_imported_model(name, output_directory, model.provenance)}")


def _read_builtin_card(model: str) -> str:
    return (find_builtin_directory(model) / MODEL_CARD_FILENAME).read_text(encoding="utf-8")
