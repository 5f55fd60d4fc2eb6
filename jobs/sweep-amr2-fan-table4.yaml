# AMR 2.0. Fan et al., Table 4: which later tokens are predicted, with no GAT.
extends: amr2-fan.yaml
name: sweep-amr2-fan-table4
model: {fused_heads: 0}
sweep:
  variants:
    baseline: {loss.future_weight: 0}
    adjacent: {loss.future: adjacent}
    random: {loss.future: random}
    all: {loss.future: all}
