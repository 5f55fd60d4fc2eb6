"""Regional `torch.compile` for training: five graphs, whatever the number of layers and batch shapes."""

from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import Any

import torch
from torch import Tensor

from hcl_amr_dist.training.loss import JointLoss


def compile_regions(module: JointLoss, **options: Any) -> None:
    """Compile both embeddings, the layers and the loss in place. `options` are `torch.compile`'s."""
    network = module.network
    regions: list[tuple[object, str]] = [(network, "embed_source"), (network, "embed_target")]
    regions += [(layer, "forward") for layer in (*network.encoder.layers, *network.decoder.layers)]
    for owner, method_name in [*regions, (module, "compute_losses")]:
        compiled = torch.compile(getattr(owner, method_name), **options)
        setattr(owner, method_name, partial(_call_with_dynamic_rows, compiled))


def _call_with_dynamic_rows(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` with a symbolic row count.

    `dynamic=True` would also make the vocabulary size symbolic, which prevents vectorized loads.
    """
    _mark_rows_dynamic(arguments)
    return function(*arguments)


def _mark_rows_dynamic(value: object) -> None:
    match value:
        case Tensor():
            torch._dynamo.maybe_mark_dynamic(value, 0)
        case tuple() | list():
            for item in value:
                _mark_rows_dynamic(item)
        case partial():
            _mark_rows_dynamic([value.func, *value.keywords.values()])
        case MethodType():
            _mark_rows_dynamic(value.__self__)
