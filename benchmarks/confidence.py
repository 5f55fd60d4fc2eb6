"""Smatch by quintile of the parser's confidence.

python benchmarks/confidence.py "$AMR_CORPORA/little-prince/dev.txt" [--model MODEL]
"""

import argparse

from scipy.stats import spearmanr

from hcl_amr_dist import Parser, score
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.storage.model_names import DEFAULT_MODEL

BUCKET_COUNT = 5


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("--model", default=DEFAULT_MODEL)
    argument_parser.add_argument("corpus")
    options = argument_parser.parse_args()
    gold = list(read_corpus(options.corpus))
    results = Parser.load(options.model).parse([entry.sentence for entry in gold])
    counts = [pair.smatch for pair in score(gold, results, fine_grained=False).pairs]
    ranked = sorted(
        zip((item.confidence or 0 for item in results), counts, strict=True), key=lambda pair: pair[0]
    )
    print("| confidence | sentences | Smatch |")
    for bucket in range(BUCKET_COUNT):
        confidences, bucket_counts = zip(
            *ranked[len(ranked) * bucket // BUCKET_COUNT : len(ranked) * (bucket + 1) // BUCKET_COUNT],
            strict=True,
        )
        total = sum(bucket_counts[1:], bucket_counts[0])
        print(f"| {confidences[0]:.2f}–{confidences[-1]:.2f} | {len(bucket_counts)} | {100 * total.f1:.1f} |")
    correlation = spearmanr(
        [confidence for confidence, _ in ranked], [item.f1 for _, item in ranked]
    ).statistic
    print(f"Spearman's correlation, by sentence: {correlation:.2f}")


if __name__ == "__main__":
    main()
