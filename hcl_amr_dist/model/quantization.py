"""Int8 matrix multiplication for inference on an x86 CPU, through PyTorch's oneDNN or FBGEMM operators."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor, nn

from hcl_amr_dist.model.hardware import has_cpu_feature
from hcl_amr_dist.model.network import GraphAttentionNetwork, Network
from hcl_amr_dist.model.serialization import ModelArtifact

# FBGEMM takes a quantized tensor, which PyTorch has deprecated.
_HAS_FBGEMM = hasattr(torch, "_make_per_channel_quantized_tensor")
_INPUT_ZERO_POINT = 128
_MAX_PACKING_THREADS = 4  # The output layer is a quarter of the work.
_QUANTIZED_BLOCK_ROWS = 256
_ROW_MULTIPLE = 8  # oneDNN compiles a kernel for each shape, so larger inputs are padded to this multiple.

warnings.filterwarnings("ignore", ".*quantized tensor creation functions")

type _Product = Callable[[Tensor], Tensor]
"""Rounds rows with values in [-127, 127], possibly in place, and multiplies them by the weights."""


class Int8Linear(nn.Module):
    """Per-channel weight scales and per-row input scales, so that no row affects another."""

    @torch.no_grad()
    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        # Without VNNI, pairs of products accumulate in 16 bits, which weights above 7 bits can overflow.
        has_vnni = has_cpu_feature("avx512_vnni", "avx_vnni")
        max_magnitude = 127 if has_vnni else 63
        scales = weight.new_empty(len(weight))
        quantized = weight.new_empty(weight.shape, dtype=torch.int8)
        # A block stays in the CPU's cache, and its temporary reuses memory instead of faulting in new pages.
        for rows in (
            slice(start, start + _QUANTIZED_BLOCK_ROWS)
            for start in range(0, len(weight), _QUANTIZED_BLOCK_ROWS)
        ):
            scales[rows] = _compute_row_magnitudes(weight[rows])[:, 0] / max_magnitude
            quantized[rows] = (weight[rows] / scales[rows, None]).round_()
        # Without VNNI, oneDNN repacks the weights in every call, which dominates the time of a few rows.
        build_product = _build_fbgemm_product if _HAS_FBGEMM and not has_vnni else _build_onednn_product
        self.multiply = build_product(quantized, scales, torch.zeros(len(scales), dtype=torch.long))
        self._bias = None if bias is None else bias.clone()

    def forward(self, states: Tensor) -> Tensor:
        row_scales = _compute_row_magnitudes(states).div_(127)
        output = self.multiply(states * row_scales.reciprocal())
        if self._bias is None:
            return output.mul_(row_scales)
        return torch.addcmul(self._bias, output, row_scales, out=output)


def _compute_row_magnitudes(matrix: Tensor) -> Tensor:
    """Return each row's largest absolute value, [rows, 1], without a temporary of the matrix's size."""
    return torch.maximum(matrix.amax(1, keepdim=True), matrix.amin(1, keepdim=True).neg_()).clamp_min_(1e-12)


def _build_onednn_product(weight: Tensor, scales: Tensor, zero_points: Tensor) -> _Product:
    packed_weight = torch.ops.onednn.qlinear_prepack(weight, [64, weight.shape[1]])

    def multiply(rows: Tensor) -> Tensor:
        row_count = len(rows)
        padding = -row_count % _ROW_MULTIPLE if row_count > _ROW_MULTIPLE else 0
        quantized = torch.empty(row_count + padding, rows.shape[1], dtype=torch.int8)
        quantized[:row_count] = rows.round_()
        inputs = (quantized.view(torch.uint8).add_(_INPUT_ZERO_POINT), 1.0, _INPUT_ZERO_POINT)
        product: Tensor = torch.ops.onednn.qlinear_pointwise.default(
            *inputs, packed_weight, scales, zero_points, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return product[:row_count]

    return multiply


def _build_fbgemm_product(weight: Tensor, scales: Tensor, zero_points: Tensor) -> _Product:
    quantized = torch._make_per_channel_quantized_tensor(weight, scales.double(), zero_points, 0)
    packed_weight = torch.ops.quantized.linear_prepack(quantized, None)
    multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default
    return lambda rows: multiply(rows, 1.0, _INPUT_ZERO_POINT, packed_weight)


class Int8Network(Network):
    """An inference network. Embeddings, attention, normalization and structure logits stay float32."""

    @staticmethod
    @torch.no_grad()
    def quantize_model(model: ModelArtifact) -> Int8Network:
        network = Int8Network.from_weights(model.architecture, model.weights)
        if network.gat:
            _fold_output_projections(network.gat)
        # The largest matrix comes first, to balance the threads. Packing a matrix uses one thread.
        layers = {"text_head": (network.embedding[: model.architecture.text_token_count], None)} | {
            name: (layer.weight, layer.bias)
            for name, layer in network.named_modules()
            if isinstance(layer, nn.Linear)
        }
        with ThreadPoolExecutor(min(torch.get_num_threads(), _MAX_PACKING_THREADS)) as executor:
            quantized_layers = list(executor.map(lambda tensors: Int8Linear(*tensors), layers.values()))
        for name, layer in zip(layers, quantized_layers, strict=True):
            network.set_submodule(name, layer)
        for parameter in network.parameters():  # A view would keep the whole weights file mapped.
            parameter.data = parameter.clone()
        return network

    def build_text_head(self, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
        return self.get_submodule("text_head")


def _fold_output_projections(gat: GraphAttentionNetwork) -> None:
    """Merge each GAT layer's output projection into the linear layer that directly follows it."""
    layers: list[Any] = list(gat.layers)
    next_linears = [*(layer.qkv for layer in layers[1:]), gat.fusion]
    for layer, next_linear in zip(layers, next_linears, strict=True):
        next_linear.bias = nn.Parameter(next_linear(layer.out.bias))
        next_linear.weight = nn.Parameter(next_linear.weight @ layer.out.weight)
        layer.out = nn.Identity()
