"""From documents to a table of who did what: python examples/who_did_what.py [MODEL]"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from hcl_amr_dist import Parser
from hcl_amr_dist.integrations.pandas import parse_dataframe


def extract_events(triples: list[list[str]]) -> Iterator[tuple[str, str, str, bool]]:
    """Yield the agent, action, patient and negation of each frame that has an :ARG0."""
    nodes: dict[str, dict[str, str]] = defaultdict(dict)
    for source, role, target in triples:
        nodes[source][role] = target

    def describe_node(variable: str) -> str:
        node = nodes.get(variable, {})
        parts = [
            value.strip('"') for role, value in nodes.get(node.get(":name", ""), {}).items() if ":op" in role
        ]
        return " ".join(parts) or node.get(":instance", variable)

    for node in nodes.values():
        if ":ARG0" in node and re.search(r"-\d\d$", node[":instance"]):
            agent = describe_node(node[":ARG0"])
            patient = describe_node(node.get(":ARG1", ""))
            yield agent, node[":instance"], patient, node.get(":polarity") == "-"


model = sys.argv[1] if len(sys.argv) > 1 else "builtin:en"
documents = pd.Series(
    {"T1": "Nadia bought a printer. The shop did not send the cable.", "T2": "I called Omar."}
)
sentences = parse_dataframe(Parser.load(model), documents, split=True, triples=True)
rows = [
    (row.Index, row.start, row.end, *event)
    for row in sentences.itertuples()
    for event in extract_events(row.triples)
]
print(pd.DataFrame(rows, columns=["document", "start", "end", "agent", "action", "patient", "negated"]))
