# silver.yaml at the scale of a CPU: a sample of each corpus, on top of an existing parser.
# hcl-amr train jobs/silver-short.yaml model.pretrained=models:/open-corpora/1
extends: silver.yaml
name: silver-short
data:
  train:
    ${AMR_CORPORA}/little-prince/train.txt: 0.5
    ${AMR_CORPORA}/bio/train-part.txt: 0.05
    ${AMR_CORPORA}/qald/train.txt: 0.3
    ${AMR_CORPORA}/dialogue/all.txt: 0.4
    ${AMR_CORPORA}/massive/train.amr.gz: 0.4
    ${AMR_CORPORA}/examples/amr-dictionary.amr.gz: 1
    sample:train: 0.3
  silver:
    ${AMR_CORPORA}/silver/bamboo-sts.amr.gz: 0.1
    ${AMR_CORPORA}/silver/bamboo-para.amr.gz: 0.03
    ${AMR_CORPORA}/silver/bamboo-sick.amr.gz: 0.05
    ${AMR_CORPORA}/silver/argument-sentences.amr.gz: 0.2
    ${AMR_CORPORA}/silver/argument-conclusions.amr.gz: 0.35
    ${AMR_CORPORA}/silver/ewt-amrbart.amr.gz: 0.4
  test:
    little-prince: ${AMR_CORPORA}/little-prince/test.txt
    massive: ${AMR_CORPORA}/massive/dev.amr.gz
    guidelines: ${AMR_CORPORA}/examples/amr-guidelines.amr.gz
    scout: ${AMR_CORPORA}/examples/scout.amr.gz
curriculum: {silver_epochs: 1, epochs: 1}
training: {learning_rate: 1.5e-4, batch_tokens: 768}
