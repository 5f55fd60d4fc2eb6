# The best point of sweep-pooled.yaml against plain BART, on other seeds.
extends: sweep-pooled.yaml
name: sweep-pooled-ablation
data:
  dev:
    - ${AMR_CORPORA}/qald/train.txt
    - ${AMR_CORPORA}/dialogue/all.txt
  test:
    little-prince: ${AMR_CORPORA}/little-prince/test.txt
    bio: ${AMR_CORPORA}/bio/train-part.txt
sweep:
  search: grid
  space: null
  seeds: [1, 2, 3]
  variants:
    plain:
      model.fused_heads: 0
      loss.future_weight: 0
      curriculum: {structure_steps: 0, instance_steps: 0}
      training.max_updates: 200    # Its updates are cheaper.
    best:
      model: {fused_heads: 9, gat_heads: 4}
      loss.future_weight: 0.0856
      curriculum: {structure_steps: 1, instance_steps: 1}
