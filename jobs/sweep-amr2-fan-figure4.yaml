# AMR 2.0. Fan et al., Figure 4: λ, with no GAT.
extends: amr2-fan.yaml
name: sweep-amr2-fan-figure4
model: {fused_heads: 0}
sweep:
  space:
    loss.future_weight: [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5]
