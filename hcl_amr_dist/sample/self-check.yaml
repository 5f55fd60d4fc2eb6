# A short run for `hcl-amr self-check`. An update has work for up to eight workers.
name: self-check
data: {train: "sample:train", dev: "sample:dev"}
model: {pretrained: facebook/bart-base}
curriculum: {structure_steps: 4, instance_steps: 0, epochs: 1}
training: {learning_rate: 5e-5, batch_tokens: 256, batches_per_update: 8}
evaluation: {beam: 1}
cluster: {workers: 2}
