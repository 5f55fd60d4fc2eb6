# AMR 2.0. One search over λ, both head counts, T_sc and T_ic, with early stopping.
extends: amr2-combined.yaml
name: sweep-joint
sweep:
  search: optuna
  samples: 40
  grace_epochs: 4
  space:
    loss.future_weight: {min: 0.01, max: 0.5, log: true}
    model.fused_heads: {min: 1, max: 16}
    model.gat_heads: [4, 8, 12, 16]
    curriculum.structure_steps: {min: 100, max: 4000, log: true}
    curriculum.instance_steps: {min: 50, max: 2000, log: true}
