"""How often warnings fire on gold graphs, and how many of a parser's wrong values they catch.

    python benchmarks/graph_warnings.py CORPUS... [--model MODEL] [--show]

A value is a name, a number or a date. A graph has a wrong value if it lacks one of the gold graph's.
"""

import argparse
import re

from copying import Literal, iterate_literals

from hcl_amr_dist import Parser
from hcl_amr_dist.amr.frames import find_unknown_frames
from hcl_amr_dist.amr.graph import Graph
from hcl_amr_dist.amr.graph_warnings import find_warnings
from hcl_amr_dist.amr.lexicon import DATE_ROLES
from hcl_amr_dist.amr.linearization import SENSE_SUFFIX
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.storage.model_names import DEFAULT_MODEL


def collect_values(graph: Graph) -> set[Literal]:
    """Return the names, numbers and dates. A date has only its year, month and day."""
    values = set[Literal]()
    for literal in iterate_literals(graph.remove_wiki()):
        if isinstance(literal, frozenset):
            literal = frozenset(branch for branch in literal if branch[0] in DATE_ROLES)
        if literal and (not isinstance(literal, str) or re.fullmatch(r"-?[\d.]+", literal)):
            values.add(literal)
    return values


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("corpora", nargs="+")
    argument_parser.add_argument("--model", default=DEFAULT_MODEL)
    argument_parser.add_argument("--show", action="store_true", help="print each uncaught wrong value")
    options = argument_parser.parse_args()
    parser = Parser.load(options.model)
    print("| corpus | gold graphs with warnings | values exact | wrong graphs caught | frames that exist |")
    for corpus in options.corpora:
        gold = list(read_corpus(corpus))
        results = parser.parse([entry.sentence for entry in gold])
        fired_count = sum(bool(find_warnings(entry.graph, entry.sentence)) for entry in gold)
        value_count = sum(len(collect_values(entry.graph)) for entry in gold)
        missing_count = 0
        is_caught = []
        for entry, result in zip(gold, results, strict=True):
            missing_values = collect_values(entry.graph) - collect_values(result.amr)
            missing_count += len(missing_values)
            if missing_values:
                is_caught.append(any(not warning.startswith("unknown") for warning in result.warnings))
                if options.show and not is_caught[-1]:
                    print(entry.sentence, missing_values, collect_values(result.amr))
        concepts = [node.concept for result in results for node in result.amr.nodes.values()]
        frame_count = sum(bool(SENSE_SUFFIX.search(concept)) for concept in concepts)
        unknown_count = sum(len(list(find_unknown_frames(result.amr))) for result in results)
        ratios = [
            (fired_count, len(gold)),
            (value_count - missing_count, value_count),
            (sum(is_caught), len(is_caught)),
            (frame_count - unknown_count, frame_count),
        ]
        print(f"| {corpus} |", *(f"{count:,} of {total:,} |" for count, total in ratios), flush=True)


if __name__ == "__main__":
    main()
