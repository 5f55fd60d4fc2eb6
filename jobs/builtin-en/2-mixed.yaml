# Stage 2 of builtin:en: every silver graph, with larger batches, at the constant learning rate.
extends: 1-mixed.yaml
name: builtin-en-2-mixed
data:
  train:
    ${AMR_CORPORA}/little-prince/train.txt: 3
    ${AMR_CORPORA}/bio/train-part.txt: 0.8
    ${AMR_CORPORA}/qald/train.txt: 3
    ${AMR_CORPORA}/dialogue/all.txt: 3
    ${AMR_CORPORA}/examples/amr-dictionary.amr.gz: 3
    sample:train: 3
  silver:
    ${AMR_CORPORA}/silver/ewt-amrbart.amr.gz: 1.5
    ${AMR_CORPORA}/silver/sts-forums.amr.gz: 1.5
    ${AMR_CORPORA}/silver/sts-headlines.amr.gz: 1
    ${AMR_CORPORA}/silver/sts-captions.amr.gz: 1
    ${AMR_CORPORA}/silver/argument-sentences.amr.gz: 1
    ${AMR_CORPORA}/silver/argument-conclusions.amr.gz: 1
  variants: 12
model: {pretrained: 'models:/builtin-en-1-mixed/1'}
curriculum: {structure_steps: 0, instance_steps: 0}
training: {seed: 2, warmup: 0.144, max_updates: 221, batch_tokens: 1024}
