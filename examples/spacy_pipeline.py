"""Add graphs to a spaCy pipeline: python examples/spacy_pipeline.py MODEL"""

import sys

import spacy

nlp = spacy.blank("en")
nlp.add_pipe("hcl_amr", config={"model": sys.argv[1]})
for document in nlp.pipe(["The printer jammed. I called support.", "Nadia wants a refund."]):
    for sentence in document.sents:
        print(sentence.text, sentence._.amr, sep="\n")
