# bart-base on the bundled sample. The settings come with the package, in hcl_amr_dist/sample/quickstart.yaml.
extends: sample:quickstart
