"""Parsing and scoring a held-out set."""

from typing import Any, NamedTuple

import torch
from torch import distributed

from hcl_amr_dist.config import Config
from hcl_amr_dist.data.prepare import HeldOutSet
from hcl_amr_dist.inference.parser import Parser
from hcl_amr_dist.model.serialization import ModelArtifact
from hcl_amr_dist.scoring.counts import MatchCounts
from hcl_amr_dist.scoring.evaluation import SCORERS

_TIMEOUT_SECONDS = 2.0  # per pair


class Evaluation(NamedTuple):
    counts: MatchCounts
    entries: list[str]  # each sentence's output, as an entry of a PENMAN file


def ignores_wiki(config: Config, held_out: HeldOutSet) -> bool:
    """A predicted `:wiki` is no error on a corpus that does not annotate it."""
    return config.data.wiki != "written" and not any(pair.graph.has_role(":wiki") for pair in held_out.pairs)


def evaluate_model(
    model: ModelArtifact, held_out: HeldOutSet, config: Config, device: torch.device
) -> Evaluation:
    """Every rank of the default process group must call this. The sentences are sharded among them."""
    rank, world_size = distributed.get_rank(), distributed.get_world_size()
    pairs = held_out.pairs[rank::world_size]
    parser = Parser(model, device, config.training.precision)
    results = parser.parse([pair.sentence for pair in pairs], config.evaluation.beam)
    outputs = list(zip(pairs, results, strict=True))
    graph_pairs = [(pair.graph, result.amr) for pair, result in outputs]
    if ignores_wiki(config, held_out):
        graph_pairs = [(gold, predicted and predicted.remove_wiki()) for gold, predicted in graph_pairs]
    matches, _ = SCORERS[config.evaluation.convention](graph_pairs, False, _TIMEOUT_SECONDS)
    counts = sum((match.counts for match in matches), MatchCounts())
    shards: list[Any] = [None] * world_size
    distributed.all_gather_object(
        shards, (counts, [result.to_entry(pair.entry.id) for pair, result in outputs])
    )
    shard_counts, shard_entries = zip(*shards, strict=True)
    entries = [shard_entries[index % world_size][index // world_size] for index in range(len(held_out.pairs))]
    return Evaluation(sum(shard_counts[1:], shard_counts[0]), entries)
