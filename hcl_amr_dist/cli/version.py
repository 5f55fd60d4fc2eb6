"""`hcl-amr --version`"""

import platform
from importlib.metadata import version

import typer

_LIBRARIES = {"Ray": "ray", "torch": "torch", "DeepSpeed": "deepspeed"}


def print_version(is_requested: bool) -> None:
    if not is_requested:
        return
    import torch

    from hcl_amr_dist.model.hardware import select_device

    print(f"hcl-amr-dist {version('hcl-amr-dist')}\nPython {platform.python_version()}")
    for name, distribution in _LIBRARIES.items():
        print(name, version(distribution))
    device = select_device()
    print(f"device: cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "device: cpu")
    raise typer.Exit
