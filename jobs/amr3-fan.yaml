# AMR 3.0. Fan et al.: history and future in the decoder, and no curriculum.
name: amr3-fan
data:
  train: ${AMR_CORPORA}/amr3.0/data/amrs/split/training/*.txt
  dev: ${AMR_CORPORA}/amr3.0/data/amrs/split/dev/*.txt
  test:
    in-domain: ${AMR_CORPORA}/amr3.0/data/amrs/split/test/*.txt
  branch_order: written
  wiki: written
  remove_overlap: false    # The official splits share some sentences.
model: {pretrained: facebook/bart-large, dropout: 0.25, fused_heads: 4, attachment: false, pointer_attention: false}
loss: {future_weight: 0.1, label_smoothing: 0}
curriculum: {structure_steps: 0, instance_steps: 0, epochs: 40}
training:
  optimizer: radam
  learning_rate: 3e-5
  warmup: 0
  decay: constant
  weight_decay: 0.004
  clip: 2.5
  count_padding: true
  batch_tokens: 512
  batches_per_update: 20
evaluation: {convention: amr-evaluation, coverage_penalty: 0, frame_penalty: 0}
