"""Converting a published checkpoint to a model directory."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from hcl_amr_dist.config.schema import ModelConfig
from hcl_amr_dist.errors import InputFileError, UserError
from hcl_amr_dist.inference.model_resolver import resolve_model_directory
from hcl_amr_dist.linearizations import detect_published_format, find_published_formats
from hcl_amr_dist.linearizations.base import Release
from hcl_amr_dist.model.importers import (
    convert_bart,
    extend_model,
    list_weight_files,
    load_bart,
    load_vocabulary,
)
from hcl_amr_dist.model.serialization import ModelArtifact, validate_model
from hcl_amr_dist.redaction import redact_credentials
from hcl_amr_dist.storage.hashing import hash_file, validate_hash
from hcl_amr_dist.storage.paths import StoragePath, is_uri
from hcl_amr_dist.storage.transfer import download_file, extract_archive, remove_query

logger = logging.getLogger(__name__)


def import_model(
    source: str, tokenizer: str | None = None, expected_sha256: str | None = None
) -> ModelArtifact:
    """Return the model of `source`: a directory, an archive, a URL or a release's name.

    `expected_sha256` is the hash of the archive, or of a directory's weights file.
    """
    release = None if Path(source).exists() else _collect_releases().get(source)
    location = release.url if release else source
    name = redact_credentials(remove_query(location)) if is_uri(location) else location
    if release:
        expected_sha256 = expected_sha256 or release.sha256
    with _open_source(location, name, expected_sha256) as (directory, sha256):
        model = _convert_checkpoint(directory, name, tokenizer)
        weights = {key: weight.clone() for key, weight in model.weights.items()}  # The source is deleted.
    provenance = {"weights": release.notice} if release else {}
    provenance["source"] = name if is_uri(location) else StoragePath.from_location(location).name
    provenance["source_sha256"] = sha256
    return replace(model, weights=weights, branch_order="written", provenance=provenance)


def _collect_releases() -> dict[str, Release]:
    return {name: release for member in find_published_formats() for name, release in member.releases.items()}


def _convert_checkpoint(directory: Path, name: str, tokenizer: str | None) -> ModelArtifact:
    published_format = detect_published_format(directory)
    assert published_format
    tokenizer = tokenizer or published_format.find_tokenizer_name(directory)
    try:
        tokenizer_json = load_vocabulary(resolve_model_directory(tokenizer, False), tokenizer).tokenizer_json
    except UserError as error:
        raise UserError(f"{error}. Name a copy of the tokenizer with --tokenizer") from error
    vocabulary = published_format(tokenizer_json)
    bart = load_bart(directory, name)
    if abs(bart.config.vocab_size - vocabulary.subword_count) > 128:
        sizes = f"{bart.config.vocab_size:,} tokens, and `{tokenizer}` has {vocabulary.subword_count:,}"
        raise InputFileError(name, None, f"the model has {sizes}")
    config = ModelConfig(fused_heads=0, attachment=False, pointer_attention=False)
    model = extend_model(convert_bart(bart, vocabulary), vocabulary, config, 0)
    try:
        validate_model(model)
    except ValueError as error:
        raise InputFileError(name, None, f"the model is corrupt: {error}") from error
    return model


@contextmanager
def _open_source(location: str, name: str, expected_sha256: str | None) -> Iterator[tuple[Path, str]]:
    """Yield the model's directory, and the hash of its archive or else of its weights."""
    is_url = location.startswith(("http://", "https://"))
    with ExitStack() as stack:
        path = stack.enter_context(download_file(location)) if is_url else Path(location).expanduser()
        if not path.exists():
            raise UserError(
                f"`{name}` is not a model, an archive, a URL, or one of {', '.join(_collect_releases())}"
            )
        directory = _find_checkpoint(path, name) if path.is_dir() else None
        weight_paths = list_weight_files(directory) if directory else []
        if directory and not weight_paths:
            raise InputFileError(str(directory), None, "it has no model.safetensors or pytorch_model.bin")
        sha256 = hash_file(max(weight_paths, key=lambda file: file.stat().st_size, default=path))
        validate_hash(sha256, expected_sha256, name)
        if directory is None:
            root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            logger.info("Extracting the archive")
            extract_archive(path, root, name)
            directory = _find_checkpoint(root, name)
        yield directory, sha256


def _find_checkpoint(root: Path, name: str) -> Path:
    """Return the only directory with a checkpoint that is not inside another one."""
    directories = [
        path.parent for path in sorted(root.rglob("config.json")) if detect_published_format(path.parent)
    ]
    outermost = [directory for directory in directories if set(directories).isdisjoint(directory.parents)]
    if not outermost:
        markers = " or ".join(member.checkpoint_marker for member in find_published_formats())
        raise InputFileError(name, None, f"not a published BART parser: no config.json has {markers}")
    if len(outermost) > 1:
        names = ", ".join(str(directory.relative_to(root)) for directory in outermost)
        raise InputFileError(name, None, f"it has several models; import one of these directories: {names}")
    return outermost[0]
