# For `hcl-amr self-check`. The settings come with the package, in hcl_amr_dist/sample/self-check.yaml.
extends: sample:self-check
