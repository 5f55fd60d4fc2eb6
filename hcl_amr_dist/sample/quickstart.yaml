# bart-base on the bundled sample, in a few minutes on a CPU.
name: quickstart
data:
  train: sample:train
  dev: sample:dev
model:
  pretrained: facebook/bart-base
curriculum: {structure_steps: 2, instance_steps: 2, epochs: 6}
training: {learning_rate: 1.5e-4, batch_tokens: 384}
evaluation: {every: 3}
