"""Converting a published amrlib model to a model directory."""

import json
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from hcl_amr_dist.config.schema import ModelConfig
from hcl_amr_dist.data.concept_vocabulary import ConceptVocabulary
from hcl_amr_dist.data.transfer import download_file, extract_archive, hash_file
from hcl_amr_dist.errors import InputFileError, UserError
from hcl_amr_dist.inference.model_resolver import resolve_model_directory
from hcl_amr_dist.model.importers import convert_bart, extend_model, load_bart, load_vocabulary
from hcl_amr_dist.model.serialization import ModelArtifact
from hcl_amr_dist.storage.paths import StoragePath, redact_credentials

logger = logging.getLogger(__name__)

KNOWN_MODELS = {
    name: f"https://github.com/bjascob/amrlib-models/releases/download/{name}-v0_1_0/model_{name}-v0_1_0.tar.gz"
    for name in ("parse_xfm_bart_large", "parse_xfm_bart_base")
}
_KNOWN_MODEL_NOTICE = (
    "amrlib, github.com/bjascob/amrlib-models. Licence: MIT. Trained on AMR 3.0 (LDC2020T02)"
)


def import_model(
    source: str, tokenizer: str | None = None, expected_sha256: str | None = None
) -> ModelArtifact:
    """`source` is a directory, an archive, a URL or a key of `KNOWN_MODELS`."""
    is_known = source in KNOWN_MODELS and not Path(source).exists()
    location = KNOWN_MODELS[source] if is_known else source
    with _open_source(location, expected_sha256) as (root, sha256):
        directory, settings = _find_amrlib_model(root, source)
        if not tokenizer:
            is_included = any((directory / name).exists() for name in ("tokenizer.json", "vocab.json"))
            tokenizer = (
                str(directory)
                if is_included
                else settings.get("tok_name_or_path") or settings["model_name_or_path"]
            )
        try:
            tokenizer_json = load_vocabulary(
                resolve_model_directory(tokenizer, False), tokenizer
            ).tokenizer_json
        except UserError as error:
            raise UserError(f"{error}. Name a copy of the tokenizer with --tokenizer") from error
        vocabulary, bart = ConceptVocabulary(tokenizer_json), load_bart(directory, source)
        if abs(bart.config.vocab_size - vocabulary.subword_count) > 128:
            sizes = f"{bart.config.vocab_size:,} tokens, and `{tokenizer}` has {vocabulary.subword_count:,}"
            raise InputFileError(source, None, f"the model has {sizes}")
        model = extend_model(
            convert_bart(bart, vocabulary),
            vocabulary,
            ModelConfig(fused_heads=0, attachment=False, pointer_attention=False),
            0,
        )
        weights = {name: weight.clone() for name, weight in model.weights.items()}  # The source is deleted.
    provenance = {"weights": _KNOWN_MODEL_NOTICE} if is_known else {}
    provenance |= {
        "source": redact_credentials(location)
        if "://" in location
        else StoragePath.from_location(location).name
    }
    return replace(
        model, weights=weights, branch_order="written", provenance=provenance | {"source_sha256": sha256}
    )


@contextmanager
def _open_source(location: str, expected_sha256: str | None) -> Iterator[tuple[Path, str]]:
    """Yield a directory, and the hash of the archive or else of the largest file, which has the weights."""
    is_url = location.startswith(("http://", "https://"))
    path = download_file(location, expected_sha256) if is_url else Path(location).expanduser()
    files = [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]
    if not (files and files[0].exists()):
        raise UserError(
            f"`{location}` is not a model, an archive, a URL, or one of {', '.join(KNOWN_MODELS)}"
        )
    sha256 = hash_file(max(files, key=lambda file: file.stat().st_size))
    if expected_sha256 and sha256 != expected_sha256.lower():
        raise InputFileError(location, None, f"its SHA-256 is {sha256}, but {expected_sha256} is expected")
    if path.is_dir():
        yield path, sha256
        return
    with tempfile.TemporaryDirectory() as directory:
        logger.info("Extracting the archive")
        extract_archive(path, Path(directory), location)
        yield Path(directory), sha256
    if is_url:
        path.unlink()


def _find_amrlib_model(root: Path, source: str) -> tuple[Path, dict[str, str]]:
    """Return the outermost directory whose config has amrlib's settings, and those settings."""
    for path in sorted(root.rglob("config.json"), key=lambda path: (len(path.parts), path)):
        try:
            settings = json.loads(path.read_bytes())["task_specific_params"]["parse_amr"]
            if "model_name_or_path" in settings:
                return path.parent, settings
        except KeyError, TypeError, ValueError:
            continue
    raise InputFileError(
        source, None, "not an amrlib BART parser: no config.json has task_specific_params.parse_amr"
    )
