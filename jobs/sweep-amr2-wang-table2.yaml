# AMR 2.0. Wang et al. (2022), Table 2: each curriculum left out in turn.
extends: amr2-wang.yaml
name: sweep-amr2-wang-table2
sweep:
  seeds: [0, 1, 2]
  variants:
    both: {}
    no-instance: {curriculum.instance_steps: 0}
    no-structure: {curriculum.structure_steps: 0}
    neither: {curriculum.structure_steps: 0, curriculum.instance_steps: 0}
