# AMR 2.0. Fan et al., Table 2: how many heads see the GAT, with no future loss.
extends: amr2-fan.yaml
name: sweep-amr2-fan-table2
loss: {future_weight: 0}
sweep:
  space:
    model.fused_heads: [0, 2, 4, 6, 8, 10, 12, 14, 16]
