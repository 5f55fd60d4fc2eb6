# With and without the papers' four parts, in short runs. The curricula replace one epoch's tokens.
extends: little-prince.yaml
name: sweep-little-prince
data: {variants: 8}
model: {dropout: 0.1}
curriculum: {structure_steps: 0, instance_steps: 0, epochs: 5}
sweep:
  seeds: [0, 1, 2]
  variants:
    plain: {model.fused_heads: 0, loss.future_weight: 0}
    everything: {curriculum: {structure_steps: 4, instance_steps: 3, epochs: 4}}
