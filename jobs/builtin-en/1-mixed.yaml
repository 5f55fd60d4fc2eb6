# Stage 1 of builtin:en: both curricula, and then gold and silver graphs at a constant learning rate.
# No training corpus forbids commercial use. MASSIVE does, and only its dev set is read.
name: builtin-en-1-mixed
data:
  train:
    ${AMR_CORPORA}/little-prince/train.txt: 2.5
    ${AMR_CORPORA}/bio/train-part.txt: 0.15    # Its graphs are five times as long.
    ${AMR_CORPORA}/qald/train.txt: 1.5
    ${AMR_CORPORA}/dialogue/all.txt: 1.25
    ${AMR_CORPORA}/examples/amr-dictionary.amr.gz: 2
    sample:train: 1.5    # Model-labelled.
  silver:
    ${AMR_CORPORA}/silver/ewt-amrbart.amr.gz: 0.55
    ${AMR_CORPORA}/silver/sts-forums.amr.gz: 0.5
    ${AMR_CORPORA}/silver/sts-headlines.amr.gz: 0.12
    ${AMR_CORPORA}/silver/sts-captions.amr.gz: 0.08
    ${AMR_CORPORA}/silver/argument-sentences.amr.gz: 0.1
    ${AMR_CORPORA}/silver/argument-conclusions.amr.gz: 0.25
  dev:
  - ${AMR_CORPORA}/little-prince/dev.txt
  - ${AMR_CORPORA}/qald/train.txt
  - ${AMR_CORPORA}/dialogue/all.txt
  - ${AMR_CORPORA}/massive/dev.amr.gz
  - ${AMR_CORPORA}/examples/amr-guidelines.amr.gz
  - ${AMR_CORPORA}/examples/scout.amr.gz
  set_aside: 100
  remove_overlap: true
  variants: 4
  informal_fraction: 0.15
model: {pretrained: facebook/bart-base, dropout: 0.1, history: adjacent, fused_heads: 4, gat_heads: 12}
loss: {future: adjacent, future_weight: 0.1}
curriculum: {structure_steps: 2, instance_steps: 2, silver_epochs: 1, epochs: 0}
training:
  learning_rate: 1.5e-4
  warmup: 0.079
  decay: constant
  max_updates: 720
  batch_tokens: 512
  freeze_subwords: true
  checkpoint_seconds: 300
evaluation: {beam: 1}
