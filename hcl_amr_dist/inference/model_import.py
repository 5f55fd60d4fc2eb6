"""Converting a published amrlib model to a model directory."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from hcl_amr_dist.config.schema import ModelConfig
from hcl_amr_dist.data.concept_vocabulary import ConceptVocabulary
from hcl_amr_dist.errors import InputFileError, UserError
from hcl_amr_dist.inference.model_resolver import resolve_model_directory
from hcl_amr_dist.model.importers import (
    convert_bart,
    extend_model,
    list_weight_files,
    load_bart,
    load_vocabulary,
)
from hcl_amr_dist.model.serialization import ModelArtifact, read_amrlib_settings, validate_model
from hcl_amr_dist.redaction import redact_credentials
from hcl_amr_dist.storage.paths import StoragePath, is_uri
from hcl_amr_dist.storage.transfer import download_file, extract_archive, hash_file, remove_query

logger = logging.getLogger(__name__)

KNOWN_MODELS = {
    name: f"https://github.com/bjascob/amrlib-models/releases/download/{name}-v0_1_0/model_{name}-v0_1_0.tar.gz"
    for name in ("parse_xfm_bart_large", "parse_xfm_bart_base")
}
_KNOWN_SHA256 = {"parse_xfm_bart_large": "2fcfe2113527accb752b6c574994022b3375b66d59da5042356c0f853e879849"}
_KNOWN_MODEL_NOTICE = (
    "amrlib, github.com/bjascob/amrlib-models. Licence: MIT. Trained on AMR 3.0 (LDC2020T02)"
)


def import_model(
    source: str, tokenizer: str | None = None, expected_sha256: str | None = None
) -> ModelArtifact:
    """`source` is a directory, an archive, a URL or a key of `KNOWN_MODELS`.

    `expected_sha256` is the hash of the archive, or of a directory's weights file.
    """
    is_known = source in KNOWN_MODELS and not Path(source).exists()
    location = KNOWN_MODELS[source] if is_known else source
    name = redact_credentials(remove_query(location)) if is_uri(location) else location
    if is_known:
        expected_sha256 = expected_sha256 or _KNOWN_SHA256.get(source)
    with _open_source(location, name, expected_sha256) as (directory, sha256):
        model = _convert_amrlib_model(directory, name, tokenizer)
        weights = {key: weight.clone() for key, weight in model.weights.items()}  # The source is deleted.
    provenance = {"weights": _KNOWN_MODEL_NOTICE} if is_known else {}
    provenance["source"] = name if is_uri(location) else StoragePath.from_location(location).name
    provenance["source_sha256"] = sha256
    return replace(model, weights=weights, branch_order="written", provenance=provenance)


def _convert_amrlib_model(directory: Path, name: str, tokenizer: str | None) -> ModelArtifact:
    settings = read_amrlib_settings(directory / "config.json") or {}
    if not tokenizer and any((directory / file).exists() for file in ("tokenizer.json", "vocab.json")):
        tokenizer = str(directory)
    tokenizer = tokenizer or settings.get("tok_name_or_path") or settings["model_name_or_path"]
    try:
        tokenizer_json = load_vocabulary(resolve_model_directory(tokenizer, False), tokenizer).tokenizer_json
    except UserError as error:
        raise UserError(f"{error}. Name a copy of the tokenizer with --tokenizer") from error
    vocabulary = ConceptVocabulary(tokenizer_json)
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
                f"`{name}` is not a model, an archive, a URL, or one of {', '.join(KNOWN_MODELS)}"
            )
        directory = _find_amrlib_model(path, name) if path.is_dir() else None
        weight_paths = list_weight_files(directory) if directory else []
        if directory and not weight_paths:
            raise InputFileError(str(directory), None, "it has no model.safetensors or pytorch_model.bin")
        sha256 = hash_file(max(weight_paths, key=lambda file: file.stat().st_size, default=path))
        if expected_sha256 and sha256 != expected_sha256.lower():
            raise InputFileError(name, None, f"its SHA-256 is {sha256}, but {expected_sha256} is expected")
        if directory is None:
            root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            logger.info("Extracting the archive")
            extract_archive(path, root, name)
            directory = _find_amrlib_model(root, name)
        yield directory, sha256


def _find_amrlib_model(root: Path, name: str) -> Path:
    """Return the only directory with an amrlib config that is not inside another one."""
    directories = [path.parent for path in sorted(root.rglob("config.json")) if read_amrlib_settings(path)]
    outermost = [directory for directory in directories if set(directories).isdisjoint(directory.parents)]
    if not outermost:
        cause = "not an amrlib BART parser: no config.json has task_specific_params.parse_amr"
        raise InputFileError(name, None, cause)
    if len(outermost) > 1:
        names = ", ".join(str(directory.relative_to(root)) for directory in outermost)
        raise InputFileError(name, None, f"it has several models; import one of these directories: {names}")
    return outermost[0]
