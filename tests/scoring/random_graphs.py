"""Random graph generators for the scoring tests."""

import random

from hcl_amr_dist.amr.graph import Graph, Node
from hcl_amr_dist.scoring.triples import TriplePair, extract_triples

_ROLES = [":ARG0", ":ARG1", ":ARG0-of", ":mod", ":domain"]


def generate_graph(rng: random.Random, variable_count: int, concepts: str = "ab") -> Graph:
    """Generate a graph with self-loops, cycles and parallel edges.

    It has few distinct concepts and roles, so that many mappings are nearly optimal.
    """
    nodes = {f"v{index}": Node(rng.choice(concepts), []) for index in range(variable_count)}
    variables = list(nodes)
    for index in range(1, variable_count):
        nodes[rng.choice(variables[:index])].branches.append((rng.choice(_ROLES), variables[index]))
    for _ in range(rng.randrange(variable_count + 1)):
        nodes[rng.choice(variables)].branches.append((rng.choice(_ROLES), rng.choice([*variables, "-", "1"])))
    return Graph("v0", nodes)


def generate_triple_pairs(pair_count: int, variable_count: int) -> list[TriplePair]:
    rng = random.Random(0)
    triples = [extract_triples(generate_graph(rng, variable_count)) for _ in range(2 * pair_count)]
    return list(zip(triples[::2], triples[1::2], strict=True))


def generate_isomorphic_graph(graph: Graph, rng: random.Random) -> Graph:
    """Rename the variables of `graph`, and shuffle its nodes and branches."""
    new_variables = [f"zz{number}" for number in rng.sample(range(9999), len(graph.nodes))]
    renamed = dict(zip(graph.nodes, new_variables, strict=True))
    nodes = {}
    for variable, (concept, branches) in rng.sample(list(graph.nodes.items()), len(graph.nodes)):
        shuffled_branches = rng.sample(branches, len(branches))
        renamed_branches = [(role, renamed.get(target, target)) for role, target in shuffled_branches]
        nodes[renamed[variable]] = Node(concept, renamed_branches)
    return Graph(renamed[graph.top], nodes)
