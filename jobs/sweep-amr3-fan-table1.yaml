# AMR 3.0. Fan et al., Table 1: history and future, alone and together.
extends: amr3-fan.yaml
name: sweep-amr3-fan-table1
sweep:
  seeds: [0, 1, 2]
  variants:
    baseline: {model.fused_heads: 0, loss.future_weight: 0}
    history: {loss.future_weight: 0}
    future: {model.fused_heads: 0}
    both: {}
