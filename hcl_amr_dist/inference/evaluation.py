"""Scoring a model on held-out sets. Training, sweeps and `hcl-amr evaluate` all use `score_held_out`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import torch
from torch import distributed

from hcl_amr_dist.amr.graph_inputs import CorpusInput, read_entries
from hcl_amr_dist.config import Config
from hcl_amr_dist.data.prepare import HeldOutSet
from hcl_amr_dist.inference.parser import Parser
from hcl_amr_dist.model.serialization import ModelArtifact
from hcl_amr_dist.scoring.comparison import compare
from hcl_amr_dist.scoring.counts import MatchCounts
from hcl_amr_dist.scoring.options import ScoringKeywords
from hcl_amr_dist.scoring.results import Scores


class Evaluation(NamedTuple):
    counts: MatchCounts
    entries: list[str]  # each sentence's output, as an entry of a PENMAN file


def score_held_out(
    held_out_sets: Sequence[HeldOutSet], predicted: CorpusInput, name: str, **options: Unpack[ScoringKeywords]
) -> Scores:
    """Score `predicted`, which has one graph for each sentence of `held_out_sets`, in order.

    A predicted `:wiki` is ignored for a set that annotates none. `name` is the system's name in messages.
    """
    gold = [replace(pair.entry, graph=pair.graph) for held_out in held_out_sets for pair in held_out.pairs]
    wiki_mask = [held_out.has_wiki for held_out in held_out_sets for _ in held_out.pairs]
    predictions = [
        entry if has_wiki else entry.remove_wiki()
        for entry, has_wiki in zip(read_entries(predicted, name), wiki_mask, strict=True)
    ]
    options["ignore_wiki"] = options.get("ignore_wiki", False) or not any(wiki_mask)
    options["pair_by"] = "order"
    return compare(gold, {name: predictions}, **options).systems[0]


def evaluate_model(
    model: ModelArtifact, held_out: HeldOutSet, config: Config, device: torch.device
) -> Evaluation:
    """Parse and score `held_out`.

    Every rank of the default process group must call this. The sentences are sharded among them.
    """
    world_size = distributed.get_world_size()
    shard = replace(held_out, pairs=held_out.pairs[distributed.get_rank() :: world_size])
    parser = Parser(model, device, config.training.precision)
    results = parser.parse([pair.sentence for pair in shard.pairs], config.evaluation.beam)
    counts = MatchCounts()
    if results:
        convention = config.evaluation.convention
        scores = score_held_out(
            [shard], results, config.name, convention=convention, fine_grained=False, resamples=1
        )
        counts = scores.smatch
    entries = [result.to_entry(pair.entry.id) for pair, result in zip(shard.pairs, results, strict=True)]
    shards: list[Any] = [None] * world_size
    distributed.all_gather_object(shards, Evaluation(counts, entries))
    return Evaluation(
        sum((other.counts for other in shards), MatchCounts()),
        [shards[index % world_size].entries[index // world_size] for index in range(len(held_out.pairs))],
    )
