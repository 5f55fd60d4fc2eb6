# A search over λ, both head counts, T_sc and T_ic, in short runs with equally many updates.
extends: open-corpora.yaml
name: sweep-pooled
data:
  dev:
    - ${AMR_CORPORA}/little-prince/dev.txt
    - ${AMR_CORPORA}/bio/train-part.txt
    - ${AMR_CORPORA}/qald/train.txt
    - ${AMR_CORPORA}/dialogue/all.txt
  test: null
  set_aside: 50
  variants: 0
model: {define_pointers: false}
training: {batch_tokens: 320, max_updates: 180}
evaluation: {beam: 3}
sweep:
  search: optuna
  samples: 6
  early_stopping: false
  space:
    loss.future_weight: {min: 0.01, max: 0.5, log: true}
    model.fused_heads: {min: 1, max: 12}
    model.gat_heads: [4, 8, 12]
    curriculum.structure_steps: {min: 0, max: 2}
    curriculum.instance_steps: {min: 0, max: 2}
