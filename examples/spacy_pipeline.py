"""Add graphs to a spaCy pipeline: python examples/spacy_pipeline.py [MODEL]"""

import sys

import spacy

model = sys.argv[1] if len(sys.argv) > 1 else "builtin:en"
nlp = spacy.blank("en")
nlp.add_pipe("hcl_amr", config={"model": model})
for document in nlp.pipe(["The printer jammed. I called support.", "Nadia wants a refund."]):
    for sentence in document.sents:
        print(sentence.text, sentence._.amr, sep="\n")
