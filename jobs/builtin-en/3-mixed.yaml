# Stage 3 of builtin:en: a whole epoch, with normalized values and without doubtful silver graphs.
extends: 2-mixed.yaml
name: builtin-en-3-mixed
data:
  train:
    ${AMR_CORPORA}/little-prince/train.txt: 3
    ${AMR_CORPORA}/bio/train-part.txt: 0.8
    ${AMR_CORPORA}/qald/train.txt: 3
    ${AMR_CORPORA}/dialogue/all.txt: 3
    ${AMR_CORPORA}/examples/amr-dictionary.amr.gz: 3
    sample:train: 3
    sample:values: 8
  drop_doubtful: true
model: {pretrained: 'models:/builtin-en-2-mixed/1', normalize_values: true}
training: {seed: 3, warmup: 0.02, max_updates: null}
