# λ, fused heads, T_sc and T_ic on the bundled sample, within ten minutes on two cores.
extends: quickstart.yaml
name: sweep-quick
curriculum: {epochs: 3}
evaluation: {every: 1, beam: 1}
sweep:
  search: optuna
  samples: 6
  space:
    loss.future_weight: {min: 0, max: 0.5}
    model.fused_heads: [0, 4, 8]
    curriculum.structure_steps: [0, 1, 2]
    curriculum.instance_steps: [0, 1, 2]
