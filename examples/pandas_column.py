"""Parse a DataFrame's column: python examples/pandas_column.py [MODEL]"""

import sys

import pandas as pd

from hcl_amr_dist import Parser
from hcl_amr_dist.integrations.pandas import parse_dataframe

model = sys.argv[1] if len(sys.argv) > 1 else "builtin:en"
tickets = pd.DataFrame(
    {"body": ["The printer jammed. I called support.", "Nadia wants a refund."]}, ["T1", "T2"]
)
graphs = parse_dataframe(Parser.load(model), tickets, column="body", split=True)
print(tickets.join(graphs)[["sentence", "penman"]].to_string())
