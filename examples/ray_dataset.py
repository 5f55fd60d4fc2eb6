"""Parse a Ray dataset's column: python examples/ray_dataset.py [MODEL]"""

import sys

import ray.data

from hcl_amr_dist.integrations.ray_data import ParserPredictor

model = sys.argv[1] if len(sys.argv) > 1 else "builtin:en"
tickets = ray.data.from_items([{"ticket": "T1", "body": "The printer jammed. I called support."}])
graphs = tickets.map_batches(
    ParserPredictor,
    fn_constructor_kwargs={"model": model, "column": "body", "split": True},
    batch_size=512,
    compute=ray.data.ActorPoolStrategy(size=1),
    num_cpus=1,
)
for row in graphs.take_all():
    print(row["ticket"], row["sentence"], row["penman"], sep="\n")
