"""Compressed model directories: their size, their error, and their assembly."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch

from hcl_amr_dist import Parser, UserError
from hcl_amr_dist.inference.model_resolver import resolve_model_directory
from hcl_amr_dist.model.importers import load_pretrained
from hcl_amr_dist.model.serialization import load_model, save_model
from hcl_amr_dist.model.weight_differences import decode_differences, encode_differences
from tests.hub_server import COMMIT, REPOSITORY, serve_repository
from tests.tiny import save_tiny_bart

MAX_MEGABYTES = 0.35
NOISE_STD = 0.01


@pytest.fixture(autouse=True)
def isolate_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def trained_directory(model_directory, tmp_path_factory):
    """A model whose weights differ from its BART's, except for the subword embeddings."""
    model = load_model(model_directory)
    generator = torch.Generator().manual_seed(0)
    weights = {
        name: weight + NOISE_STD * torch.randn(weight.shape, generator=generator) * (name != "embedding")
        for name, weight in model.weights.items()
    }
    directory = tmp_path_factory.mktemp("trained")
    save_model(replace(model, weights=weights), directory)
    return directory


@pytest.fixture
def compressed_directory(invoke_cli, trained_directory, tiny_bart, tmp_path):
    options = ["--base", tiny_bart, "--max-megabytes", MAX_MEGABYTES]
    invoke_cli("models", "compress", trained_directory, tmp_path / "compressed", *options)
    return tmp_path / "compressed"


@pytest.mark.parametrize("bits_per_weight", [2.5, 4, 6])
def test_error_is_near_the_bound_for_the_size(bits_per_weight):
    generator = torch.Generator().manual_seed(0)
    base = {"matrix": torch.randn(256, 1024, generator=generator)}
    weights = {"matrix": base["matrix"] + NOISE_STD * torch.randn(256, 1024, generator=generator)}
    max_bytes = int(bits_per_weight * weights["matrix"].numel() / 8)
    encoded = encode_differences(weights, base, max_bytes)
    assert sum(tensor.nbytes for tensor in encoded.values()) <= max_bytes
    error = decode_differences(encoded, base, {"matrix": [256, 1024]})["matrix"] - weights["matrix"]
    rate_distortion_bound = NOISE_STD * 2**-bits_per_weight
    assert rate_distortion_bound < error.std() < 1.35 * rate_distortion_bound


def test_outlier_is_not_clipped():
    matrix = torch.randn(8, 4096, generator=torch.Generator().manual_seed(0))
    matrix[0, 0] = 1e4
    encoded = encode_differences({"matrix": matrix}, {}, matrix.numel())
    assert decode_differences(encoded, {}, {"matrix": [8, 4096]})["matrix"][0, 0] == pytest.approx(1e4)


def test_assembled_model_approximates_the_trained_one(compressed_directory, trained_directory, tiny_bart):
    byte_count = sum(path.stat().st_size for path in compressed_directory.iterdir())
    assert 0.9 * MAX_MEGABYTES < byte_count / 1e6 <= MAX_MEGABYTES
    expected = load_model(trained_directory)
    actual = load_model(resolve_model_directory(compressed_directory))
    assert replace(actual, weights={}) == replace(expected, weights={})
    assert actual.weights.keys() == expected.weights.keys()
    for name, weight in load_pretrained(tiny_bart, "tiny").weights.items():
        error = (actual.weights[name] - expected.weights[name])[: len(weight)]
        is_exact = weight.ndim == 1 or name == "embedding"
        assert error.abs().max() == 0 if is_exact else 0 < error.std() < NOISE_STD / 5, name
    assert Parser.load(compressed_directory).parse("The boy sleeps.").graph


def test_incomplete_cache_entry_is_assembled_again(compressed_directory):
    directory = resolve_model_directory(compressed_directory)
    expected = (directory / "model.safetensors").read_bytes()
    (directory / "model.safetensors").unlink()
    (directory.parent / ".killed.partial").mkdir()
    assert resolve_model_directory(compressed_directory) == directory
    assert (directory / "model.safetensors").read_bytes() == expected
    assert list(directory.parent.iterdir()) == [directory]


@pytest.mark.parametrize("filename", ["model-difference.safetensors", "difference.json", "parser.json"])
def test_truncated_file_is_rejected(compressed_directory, filename):
    path = compressed_directory / filename
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(UserError, match="corrupt"):
        Parser.load(compressed_directory)


def test_unwritable_cache_is_reported(compressed_directory, tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(UserError, match="XDG_CACHE_HOME"):
        Parser.load(compressed_directory)


def test_invalid_options_are_rejected(invoke_cli, trained_directory, tiny_bart, tmp_path):
    (tmp_path / "narrow").mkdir()
    options_by_message = {
        "need at least 0.2 MB": ["--base", tiny_bart, "--max-megabytes", 0.1],
        "name its BART with --base": ["--base", save_tiny_bart(tmp_path / "narrow", hidden_size=32)],
        "is a parser": ["--base", trained_directory],
    }
    for message, options in options_by_message.items():
        with pytest.raises(UserError, match=message):
            invoke_cli("models", "compress", trained_directory, tmp_path / "compressed", *options)
    assert not (tmp_path / "compressed").exists()


def test_base_is_downloaded_once_verified_and_then_not_needed(
    run_cli, trained_directory, tiny_bart, tmp_path
):
    content_by_filename = {path.name: path.read_bytes() for path in tiny_bart.iterdir()}
    weight_bytes = content_by_filename["model.safetensors"]
    compressed_directory = tmp_path / "compressed"
    with serve_repository(content_by_filename) as (endpoint, sent_filenames):
        environment = os.environ | {
            "HF_ENDPOINT": endpoint,
            "HF_HOME": str(tmp_path / "hub"),
            "HF_HUB_ETAG_TIMEOUT": "1500000000",  # The HTTP client overflows at this value.
            "HF_HUB_DOWNLOAD_TIMEOUT": "1500000000",
        }

        def run_parse(_=None):
            return run_cli("parse", compressed_directory, "--beam", 1, input="Go.", env=environment)

        options = ["--base", REPOSITORY, "--max-megabytes", MAX_MEGABYTES]
        process = run_cli(
            "models", "compress", trained_directory, compressed_directory, *options, env=environment
        )
        assert process.returncode == 0, process.stderr
        assert json.loads((compressed_directory / "difference.json").read_text())["base_revision"] == COMMIT

        shutil.rmtree(tmp_path / "hub")
        content_by_filename["model.safetensors"] = weight_bytes[:-1] + bytes([weight_bytes[-1] ^ 1])
        assert "so it was deleted" in run_parse().stderr

        content_by_filename["model.safetensors"] = weight_bytes
        sent_filenames.clear()
        with ThreadPoolExecutor() as executor:
            processes = list(executor.map(run_parse, range(2)))
        assert sent_filenames == ["model.safetensors"]
        assert sum("Assembling" in process.stderr for process in processes) == 1
    shutil.rmtree(tmp_path / "hub")
    [output] = {process.stdout for process in [*processes, run_parse()]}
    assert "# ::snt Go." in output


def test_weights_have_the_mode_of_the_other_files(compressed_directory, trained_directory):
    for directory in (trained_directory, compressed_directory, resolve_model_directory(compressed_directory)):
        assert len({path.stat().st_mode for path in directory.iterdir()}) == 1
