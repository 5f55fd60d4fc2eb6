# A decay on gold graphs after stage 1.
extends: 1-mixed.yaml
name: builtin-en-1-gold
data:
  train:
    ${AMR_CORPORA}/little-prince/train.txt: 1.6
    ${AMR_CORPORA}/bio/train-part.txt: 0.05
    ${AMR_CORPORA}/qald/train.txt: 0.5
    ${AMR_CORPORA}/dialogue/all.txt: 0.5
    ${AMR_CORPORA}/examples/amr-dictionary.amr.gz: 0.8
    sample:train: 0.7
  silver: null
  variants: 6
model: {pretrained: 'models:/builtin-en-1-mixed/1'}
curriculum: {structure_steps: 0, instance_steps: 0, epochs: 2}
training: {seed: 1, warmup: 0.03, decay: linear, max_updates: null}
evaluation: {every: 2}
