# bart-base on The Little Prince, with all four parts on. docs/corpora.md says where to get the corpus.
name: little-prince
data:
  train: ${AMR_CORPORA}/little-prince/train.txt
  dev: ${AMR_CORPORA}/little-prince/dev.txt
  test:
    in-domain: ${AMR_CORPORA}/little-prince/test.txt
  variants: 24
model: {pretrained: facebook/bart-base, dropout: 0.15, history: adjacent, fused_heads: 4, gat_heads: 12}
loss: {future: adjacent, future_weight: 0.1}
curriculum: {structure_steps: 5, instance_steps: 5, epochs: 28}
training: {learning_rate: 2e-4, batch_tokens: 512, freeze_subwords: true}
evaluation: {every: 7}
