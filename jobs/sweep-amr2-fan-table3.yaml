# AMR 2.0. Fan et al., Table 3: what the GAT attends to, with no future loss.
extends: amr2-fan.yaml
name: sweep-amr2-fan-table3
loss: {future_weight: 0}
sweep:
  variants:
    baseline: {model.fused_heads: 0}
    adjacent: {model.history: adjacent}
    random: {model.history: random}
    all: {model.history: all}
    ancestor: {model.history: ancestor}
    adjacent-and-ancestor: {model.history: adjacent+ancestor}
