"""The training config schema and YAML loading."""

from hcl_amr_dist.config.schema import Config, load_config

__all__ = ["Config", "load_config"]
