"""Smatch as computed by the `smatch` package, which most papers report."""

import io
import random
import re
from types import SimpleNamespace
from unittest.mock import patch

import smatch

from hcl_amr_dist.amr.corpus import Entry
from hcl_amr_dist.scoring.counts import MatchCounts

type _TripleLists = tuple[list[object], ...]  # (instances, attributes, relations)


def compute_package_counts(gold: Entry, predicted: Entry, seed: int) -> MatchCounts:
    """Score one pair with the package's triples and hill-climbing search. `seed` seeds its restarts.

    A pair that the package cannot read has no counts.
    """
    try:
        gold_triples = _extract_package_triples(gold, variable_prefix="b")
        if predicted.graph is None:
            return MatchCounts(gold=_count_triples(gold_triples))
        predicted_triples = _extract_package_triples(predicted, variable_prefix="a")
    except AttributeError, LookupError:
        return MatchCounts()
    # The package reseeds the global generator, so it is given a private one whose `seed` is a no-op.
    rng = SimpleNamespace(seed=lambda: None, randint=random.Random(seed).randint)
    with patch.multiple(smatch, random=rng, match_triple_dict={}):
        _, matched_count = smatch.get_best_match(*predicted_triples, *gold_triples, "a", "b")
    return MatchCounts(matched_count, _count_triples(gold_triples), _count_triples(predicted_triples))


def _extract_package_triples(entry: Entry, variable_prefix: str) -> _TripleLists:
    assert entry.graph is not None
    with patch.object(smatch.amr, "ERROR_LOG", io.StringIO()):
        graph = smatch.amr.AMR.parse_AMR_line(re.sub(r"\n *", " ", entry.graph.to_penman()))
    graph.rename_node(variable_prefix)
    return tuple(graph.get_triples())


def _count_triples(triples: _TripleLists) -> int:
    return sum(map(len, triples))
