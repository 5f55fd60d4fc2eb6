"""A parser in other processes."""

import copy
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys

import pytest

from hcl_amr_dist import Parser, UserError
from hcl_amr_dist.model.serialization import load_model

SENTENCES = ["It rained.", "We left.", "The boy sleeps."]
FORK_SCRIPT = """
import multiprocessing, sys, torch
from hcl_amr_dist import Parser

def parse_in_child(_):
    torch.set_num_threads(2)
    return parser.parse("The boy sleeps."), Parser.load(sys.argv[1]).parse("The boy sleeps.")

torch.set_num_threads(2)
parser = Parser.load(sys.argv[1])
expected = parser.parse("The boy sleeps.")
torch.ones(1 << 22).sum()  # This starts OpenMP's threads.
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(parse_in_child, [0]).get(60) == [(expected, expected)]
"""


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_copies_give_the_same_results(model_directory, precision):
    loaded = Parser.load(model_directory, precision=precision, margin=1.0)
    constructed = Parser(load_model(model_directory), precision=precision, margin=1.0)
    expected = [result.to_dict() for result in loaded.parse(SENTENCES)]
    for parser in (copy.deepcopy(loaded), pickle.loads(pickle.dumps(loaded)), copy.deepcopy(constructed)):
        assert [result.to_dict() for result in parser.parse(SENTENCES)] == expected
    assert len(pickle.dumps(loaded)) < 1000


def test_pickle_of_a_changed_model_is_rejected(model_directory, tmp_path):
    directory = shutil.copytree(model_directory, tmp_path / "model")
    data = pickle.dumps(Parser.load(directory))
    os.utime(directory / "model.safetensors", (0, 0))
    with pytest.raises(UserError, match="has changed"):
        pickle.loads(data)


def test_process_pool_maps_the_parser(model_directory):
    parser = Parser.load(model_directory)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(parser.parse, SENTENCES, chunksize=1) == parser.parse(SENTENCES)


def test_forked_child_parses_after_its_parent_used_threads(model_directory):
    process = subprocess.run(
        [sys.executable, "-c", FORK_SCRIPT, model_directory], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
