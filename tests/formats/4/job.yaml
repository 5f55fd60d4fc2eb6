name: stored
data: {train: corpus.amr, silver: silver.amr, dev: corpus.amr, variants: 1}
model: {pretrained: model, dropout: 0, fused_heads: 2, gat_heads: 1}
curriculum: {structure_steps: 1, instance_steps: 0, epochs: 2}
training: {learning_rate: 1e-2, batch_tokens: 64, precision: float32, freeze_subwords: true}
evaluation: {every: 2, beam: 1}
