# Each part alone, to set beside sweep-little-prince.yaml.
extends: little-prince.yaml
name: sweep-little-prince-alone
data: {variants: 8}
model: {dropout: 0.1, fused_heads: 0}
loss: {future_weight: 0}
curriculum: {structure_steps: 0, instance_steps: 0, epochs: 5}
sweep:
  variants:
    history: {model.fused_heads: 4}
    curricula: {curriculum: {structure_steps: 4, instance_steps: 3, epochs: 4}}
    future: {loss.future_weight: 0.1}
