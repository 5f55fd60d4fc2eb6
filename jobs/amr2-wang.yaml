# AMR 2.0. Wang et al. (2022): both curricula, and a plain BART decoder.
name: amr2-wang
data:
  train: ${AMR_CORPORA}/amr2.0/data/amrs/split/training/*.txt
  dev: ${AMR_CORPORA}/amr2.0/data/amrs/split/dev/*.txt
  test:
    in-domain: ${AMR_CORPORA}/amr2.0/data/amrs/split/test/*.txt
  branch_order: written
  wiki: written
  remove_overlap: false    # The official splits share some sentences.
model: {pretrained: facebook/bart-large, dropout: 0.25, fused_heads: 0, attachment: false, pointer_attention: false}
loss: {future_weight: 0, label_smoothing: 0}
curriculum: {structure_steps: 1000, instance_steps: 500, epochs: 30, variant: authors-code}
training:
  optimizer: radam
  learning_rate: 3e-5
  warmup: 0
  decay: constant
  weight_decay: 0.004
  clip: 2.5
  count_padding: true
  batch_tokens: 2048
  batches_per_update: 10
evaluation: {convention: amr-evaluation, coverage_penalty: 0, frame_penalty: 0}
