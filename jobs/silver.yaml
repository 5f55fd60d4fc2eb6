# All public corpora: epochs with silver graphs, and then on gold graphs alone. It needs a GPU or many cores.
# Some of its corpora are non-commercial or unlicensed: hcl-amr data download all --accept-terms
name: silver
data:
  train:
    ${AMR_CORPORA}/little-prince/train.txt: 2
    ${AMR_CORPORA}/bio/train-part.txt: 0.5    # Its graphs are five times as long.
    ${AMR_CORPORA}/qald/train.txt: 1
    ${AMR_CORPORA}/dialogue/all.txt: 1
    ${AMR_CORPORA}/massive/train.amr.gz: 1
    ${AMR_CORPORA}/examples/amr-dictionary.amr.gz: 1.5
    sample:train: 1    # Model-labelled.
  silver:
    ${AMR_CORPORA}/silver/bamboo-sts.amr.gz: 1
    ${AMR_CORPORA}/silver/bamboo-para.amr.gz: 0.7
    ${AMR_CORPORA}/silver/bamboo-sick.amr.gz: 0.3
    ${AMR_CORPORA}/silver/argument-sentences.amr.gz: 1
    ${AMR_CORPORA}/silver/argument-conclusions.amr.gz: 1
    ${AMR_CORPORA}/silver/ewt-amrbart.amr.gz: 2
  dev: ${AMR_CORPORA}/little-prince/dev.txt
  test:
    little-prince: ${AMR_CORPORA}/little-prince/test.txt
    bio: ${AMR_CORPORA}/bio/dev.txt
    massive: ${AMR_CORPORA}/massive/dev.amr.gz
    guidelines: ${AMR_CORPORA}/examples/amr-guidelines.amr.gz
    scout: ${AMR_CORPORA}/examples/scout.amr.gz
  variants: 3
model: {pretrained: facebook/bart-base, dropout: 0.1}
curriculum: {structure_steps: 0, instance_steps: 0, silver_epochs: 4, epochs: 5}
training: {learning_rate: 3e-4, batch_tokens: 4096, freeze_subwords: true}
evaluation: {every: 5}
