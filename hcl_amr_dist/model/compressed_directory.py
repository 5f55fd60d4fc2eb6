"""The compressed model directory, and its assembly into a model directory in the user's cache.

parser.json                     the model's settings, unchanged
model-difference.safetensors    the weights, as a quantized difference from a pretrained BART
difference.json                 that BART's name and revision, the files' hashes, and the weights' shapes
"""

import hashlib
import json
import logging
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from safetensors.torch import load_file

from hcl_amr_dist.errors import InputFileError, UserError
from hcl_amr_dist.model.importers import list_weight_files, load_pretrained
from hcl_amr_dist.model.serialization import (
    MANIFEST_FILENAME,
    MODEL_FILENAMES,
    SETTINGS_FILENAME,
    TOKENIZER_FILENAME,
    WEIGHTS_FILENAME,
    ModelArtifact,
    load_model,
    save_weights,
)
from hcl_amr_dist.model.weight_differences import decode_differences, encode_differences
from hcl_amr_dist.storage.atomic import sync_path, write_atomically
from hcl_amr_dist.storage.hashing import hash_file
from hcl_amr_dist.storage.hub import download_repository_files, is_repository_name
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.storage.records import RecordFormat

logger = logging.getLogger(__name__)

DIFFERENCE_FILENAME = "model-difference.safetensors"

_FORMAT = RecordFormat()
_BASE_FILE_PATTERNS = ("config.json", "merges.txt", "vocab.json", "tokenizer*.json")
_METADATA_BYTES_PER_WEIGHT = 400  # a bound on its entries in the safetensors header and in the manifest


@dataclass(frozen=True)
class _Manifest:
    """The field names are stored. `base` is a local directory if `base_revision` is None."""

    base: str
    base_revision: str | None
    base_sha256: dict[str, str]  # by filename
    difference_sha256: str
    shapes: dict[str, list[int]]


def compress_model(
    model_directory: Path, base: str, base_directory: Path, max_bytes: int, output_directory: Path
) -> None:
    """Write at most `max_bytes` to `output_directory`. `base_directory` has the files of the BART `base`."""
    model = load_model(model_directory)
    base_model = load_pretrained(base_directory, base)
    _validate_base_model(model, base_model, base)
    settings_path = Path(
        shutil.copyfile(model_directory / SETTINGS_FILENAME, output_directory / SETTINGS_FILENAME)
    )
    metadata_bytes = settings_path.stat().st_size + _METADATA_BYTES_PER_WEIGHT * len(model.weights)
    encoded = encode_differences(model.weights, base_model.weights, max_bytes - metadata_bytes)
    save_weights(encoded, output_directory / DIFFERENCE_FILENAME)
    is_repository = is_repository_name(base)
    manifest = _Manifest(
        base if is_repository else str(base_directory.resolve()),
        base_directory.name if is_repository else None,
        {path.name: hash_file(path) for path in _list_base_files(base_directory)},
        hash_file(output_directory / DIFFERENCE_FILENAME),
        {name: list(weight.shape) for name, weight in model.weights.items()},
    )
    StoragePath(str(output_directory / MANIFEST_FILENAME)).write_record(_FORMAT, asdict(manifest))


def assemble_model(directory: Path, name: str) -> Path:
    """Return the cached model directory of the compressed `directory`, which `name` refers to in messages.

    The first call assembles it, and concurrent calls wait for that one. Later calls need no network.
    """
    identity = b"".join(
        (directory / filename).read_bytes() for filename in (MANIFEST_FILENAME, SETTINGS_FILENAME)
    )
    entry_directory = user_cache_path("hcl-amr-dist") / "models" / hashlib.sha256(identity).hexdigest()[:16]
    model_directory = entry_directory / "model"
    if _is_complete(model_directory):
        return model_directory
    try:
        entry_directory.mkdir(parents=True, exist_ok=True)
        with FileLock(entry_directory.with_suffix(".lock")):
            if not _is_complete(model_directory):
                logger.info(f"Assembling {name} in {model_directory}, for this and every later use")
                shutil.rmtree(entry_directory)  # A killed process or a cache cleaner leaves partial files.
                _write_model_directory(directory, model_directory)
    except OSError as error:
        raise UserError(
            f"cannot assemble {name} in {entry_directory}: {error}. XDG_CACHE_HOME selects another cache"
        ) from error
    return model_directory


def _validate_base_model(model: ModelArtifact, base_model: ModelArtifact, base: str) -> None:
    if base_model.architecture.structure_token_count:
        raise UserError(f"--base must be a pretrained BART, but `{base}` is a parser")
    has_same_shapes = all(
        name in model.weights and model.weights[name].shape[1:] == weight.shape[1:]
        for name, weight in base_model.weights.items()
    )
    if (
        not has_same_shapes
        or model.vocabulary.tokenizer.get_vocab() != base_model.vocabulary.tokenizer.get_vocab()
    ):
        raise UserError(
            f"the model's shapes or subwords differ from those of `{base}`; name its BART with --base"
        )


def _list_base_files(base_directory: Path) -> list[Path]:
    """Return the files that transformers reads."""
    setting_paths = [path for pattern in _BASE_FILE_PATTERNS for path in base_directory.glob(pattern)]
    return [*sorted(setting_paths), *list_weight_files(base_directory)]


def _is_complete(model_directory: Path) -> bool:
    return all((model_directory / filename).is_file() for filename in MODEL_FILENAMES)


def _write_model_directory(directory: Path, model_directory: Path) -> None:
    manifest = _read_manifest(directory / MANIFEST_FILENAME)
    difference_path = directory / DIFFERENCE_FILENAME
    if not _has_hash(difference_path, manifest.difference_sha256):
        raise InputFileError(
            str(difference_path), None, f"it is missing or corrupt, according to {MANIFEST_FILENAME}"
        )
    base_model = load_pretrained(_fetch_base_directory(manifest), manifest.base)
    weights = decode_differences(load_file(difference_path), base_model.weights, manifest.shapes)
    with write_atomically(model_directory) as staging_directory:
        staging_directory.mkdir()
        save_weights(weights, staging_directory / WEIGHTS_FILENAME)
        (staging_directory / TOKENIZER_FILENAME).write_text(
            base_model.vocabulary.tokenizer_json, encoding="utf-8"
        )
        shutil.copyfile(directory / SETTINGS_FILENAME, staging_directory / SETTINGS_FILENAME)
        for path in staging_directory.iterdir():
            sync_path(path)


def _read_manifest(path: Path) -> _Manifest:
    try:
        return _Manifest(**_FORMAT.migrate_record(json.loads(path.read_bytes()), str(path)))
    except (KeyError, TypeError, ValueError) as error:
        raise InputFileError(str(path), None, f"the file is corrupt: {error}") from error


def _fetch_base_directory(manifest: _Manifest) -> Path:
    """Return the directory of the base's files, each verified. A corrupt download is deleted."""
    base_directory = Path(manifest.base)
    if manifest.base_revision:
        logger.info(f"Fetching {manifest.base} from Hugging Face, unless it is cached")
        base_directory = download_repository_files(
            manifest.base, list(manifest.base_sha256), manifest.base_revision
        )
    for filename, sha256 in manifest.base_sha256.items():
        path = base_directory / filename
        if _has_hash(path, sha256):
            continue
        cause = f"it is missing, or its SHA-256 is not {sha256}"
        if manifest.base_revision and path.is_file():
            path.resolve().unlink()
            cause = f"its SHA-256 is not {sha256}, so it was deleted; the same command downloads it again"
        raise InputFileError(str(path), None, cause)
    return base_directory


def _has_hash(path: Path, expected_sha256: str) -> bool:
    return path.is_file() and hash_file(path) == expected_sha256
