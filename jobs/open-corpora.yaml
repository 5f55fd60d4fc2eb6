# A parser for everyday text, from corpora that need no licence. docs/corpora.md says where to get them.
extends: little-prince.yaml
name: open-corpora
data:
  train:
    ${AMR_CORPORA}/little-prince/train.txt: 1
    ${AMR_CORPORA}/bio/train-part.txt: 0.3    # Its graphs are five times as long.
    ${AMR_CORPORA}/qald/train.txt: 1.5
    ${AMR_CORPORA}/dialogue/all.txt: 1
    sample:train: 2    # Model-labelled. The others have hardly a full date.
  test:
    little-prince: ${AMR_CORPORA}/little-prince/test.txt
    bio: ${AMR_CORPORA}/bio/dev.txt
    qald: ${AMR_CORPORA}/qald/train.txt
    dialogue: ${AMR_CORPORA}/dialogue/all.txt
  set_aside: 100
  variants: 8
model: {dropout: 0.1}
curriculum: {structure_steps: 2, instance_steps: 2, epochs: 8}
evaluation: {every: 8}
