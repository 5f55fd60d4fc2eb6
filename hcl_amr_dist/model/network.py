"""BART with a graph attention network (GAT) fused into the first heads of its decoder.

Tensors are packed, with one row for each token. The caller supplies the attention functions, so training
and cached decoding run the same layers. Attribute names are the tensor names in stored models.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from hcl_amr_dist.model.architecture import Architecture
from hcl_amr_dist.model.pointer_attention import POINTER_HEAD_SIZE

GAT_LAYER_COUNT = 4
GAT_HEAD_SIZE = 64
POSITION_OFFSET = 2  # The first two rows of BART's position embedding are unused.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"gelu": functional.gelu, "relu": functional.relu}
_CUDA_COLUMN_MULTIPLE = 64  # cuBLAS uses much slower kernels for an unaligned output width.

type AttentionFunction = Callable[[Tensor], Tensor]
"""[tokens, 3, heads, head size] projections or [tokens, heads, head size] queries -> [tokens, features]"""


class DecoderAttention(NamedTuple):
    """The attention function of each GAT layer (`history`) and of each decoder layer."""

    history: Sequence[AttentionFunction]
    prefix: Sequence[AttentionFunction]
    source: Sequence[AttentionFunction]


class Linear(nn.Linear):
    """Weights are always loaded. Initializing them on the meta device would import torch's compiler."""

    def reset_parameters(self) -> None:
        pass


class Dropout(nn.Dropout):
    """Random number generation dominates CPU dropout, so each 64-bit sample masks four elements."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        samples = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(1 << 63), None)
        threshold = round((self.p - 0.5) * 65535)
        keep_mask = samples.view(torch.int16)[: input.numel()].view_as(input) >= threshold
        return input * convert_mask_to_float(keep_mask).mul_(1 / (1 - self.p))


class SelfAttention(nn.Module):
    """Self-attention with one projection matrix for queries, keys and values."""

    def __init__(self, hidden_size: int, head_count: int, head_size: int) -> None:
        super().__init__()
        self.head_count = head_count
        self.qkv = Linear(hidden_size, 3 * head_count * head_size)
        self.out = Linear(head_count * head_size, hidden_size)

    def forward(self, states: Tensor, attend: AttentionFunction, fusion: Tensor | None = None) -> Tensor:
        """`fusion`, [tokens, 2, fused heads, head size], is added to the first heads' queries and keys."""
        qkv = self.qkv(states).unflatten(1, (3, self.head_count, -1))
        if fusion is not None:
            if torch.is_grad_enabled():
                qkv = qkv + functional.pad(fusion, (0, 0, 0, self.head_count - fusion.shape[2], 0, 1))
            else:
                qkv[:, :2, : fusion.shape[2]].add_(fusion)
        output: Tensor = self.out(attend(qkv))
        return output


class TransformerLayer(nn.Module):
    """A post-norm BART layer. A decoder layer also has cross-attention."""

    def __init__(self, architecture: Architecture, is_decoder: bool, dropout: float) -> None:
        super().__init__()
        hidden_size = architecture.hidden_size
        self.head_count = architecture.decoder_head_count if is_decoder else architecture.encoder_head_count
        ffn_size = architecture.decoder_ffn_size if is_decoder else architecture.encoder_ffn_size
        self.activation = ACTIVATIONS[architecture.activation]
        self.dropout = Dropout(dropout)
        self.attention = SelfAttention(hidden_size, self.head_count, hidden_size // self.head_count)
        self.attention_norm = nn.LayerNorm(hidden_size)
        if is_decoder:
            self.cross_query = Linear(hidden_size, hidden_size)
            self.cross_out = Linear(hidden_size, hidden_size)
            self.cross_norm = nn.LayerNorm(hidden_size)
        self.expand = Linear(hidden_size, ffn_size)
        self.contract = Linear(ffn_size, hidden_size)
        self.final_norm = nn.LayerNorm(hidden_size)

    def forward(
        self,
        states: Tensor,
        attend: AttentionFunction,
        attend_to_source: AttentionFunction | None = None,
        fusion: Tensor | None = None,
    ) -> Tensor:
        states = self._add_and_normalize(self.attention_norm, states, self.attention(states, attend, fusion))
        if attend_to_source is not None:
            context = attend_to_source(self.cross_query(states).unflatten(1, (self.head_count, -1)))
            states = self._add_and_normalize(self.cross_norm, states, self.cross_out(context))
        residual = self.contract(self.activation(self.expand(states)))
        return self._add_and_normalize(self.final_norm, states, residual)

    def _add_and_normalize(self, norm: nn.LayerNorm, states: Tensor, residual: Tensor) -> Tensor:
        normalized: Tensor = norm(states + self.dropout(residual))
        return normalized.to(states.dtype)


class TransformerStack(nn.Module):
    """The layers of the encoder or the decoder. `forward` computes the first layer's input."""

    def __init__(self, architecture: Architecture, is_decoder: bool, dropout: float) -> None:
        super().__init__()
        self.embedding_scale = architecture.embedding_scale
        self.dropout = Dropout(dropout)
        position_count = architecture.max_positions + POSITION_OFFSET
        self.positions = nn.Parameter(torch.empty(position_count, architecture.hidden_size))
        self.norm = nn.LayerNorm(architecture.hidden_size)
        layer_count = architecture.decoder_layer_count if is_decoder else architecture.encoder_layer_count
        self.layers = nn.ModuleList(
            TransformerLayer(architecture, is_decoder, dropout) for _ in range(layer_count)
        )

    def forward(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        scaled = embeddings * self.embedding_scale
        position_embeddings = functional.embedding(positions + POSITION_OFFSET, self.positions)
        states: Tensor = self.dropout(self.norm(scaled + position_embeddings))
        if states.is_cuda and torch.is_autocast_enabled("cuda"):
            # The layers keep their input's dtype, and normalization is bound by memory bandwidth.
            return states.to(torch.get_autocast_dtype("cuda"))
        return states


class GraphAttentionNetwork(nn.Module):
    """Attention over the token graph, and its projection to the fused heads of every decoder layer."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        hidden_size = architecture.hidden_size
        self.layers = nn.ModuleList(
            SelfAttention(hidden_size, architecture.gat_head_count, GAT_HEAD_SIZE)
            for _ in range(GAT_LAYER_COUNT)
        )
        head_size = hidden_size // architecture.decoder_head_count
        self.output_shape = (architecture.decoder_layer_count, 2, architecture.fused_head_count, head_size)
        self.fusion = Linear(hidden_size, torch.Size(self.output_shape).numel(), bias=False)

    def forward(self, embeddings: Tensor, attention: Sequence[AttentionFunction]) -> Tensor:
        """[tokens, hidden size] -> [tokens, decoder layers, 2, fused heads, head size]"""
        # The GAT has no residual connection or normalization, so it preserves the scale of this input.
        states = functional.layer_norm(embeddings, embeddings.shape[1:])
        for layer, attend in zip(self.layers, attention, strict=True):
            states = layer(states, attend)
        fusion: Tensor = self.fusion(states).unflatten(1, self.output_shape)
        return fusion


class Network(nn.Module):
    """The parser's parameters. `embedding` is tied across both inputs and `OutputHead`."""

    def __init__(self, architecture: Architecture, dropout: float = 0.0) -> None:
        super().__init__()
        self.architecture = architecture
        hidden_size = architecture.hidden_size
        token_count = architecture.text_token_count + architecture.structure_token_count
        self.embedding = nn.Parameter(torch.empty(token_count, hidden_size))
        self.structure_bias = nn.Parameter(torch.empty(architecture.structure_token_count))
        self.encoder = TransformerStack(architecture, False, dropout)
        self.decoder = TransformerStack(architecture, True, dropout)
        self.memory = Linear(hidden_size, architecture.decoder_layer_count * 2 * hidden_size)
        self.attachment = (
            Linear(2 * hidden_size, hidden_size, bias=False) if architecture.attachment else None
        )
        self.gat = GraphAttentionNetwork(architecture) if architecture.fused_head_count else None
        self.pointer = (
            Linear(hidden_size, 2 * POINTER_HEAD_SIZE, bias=False) if architecture.pointer_attention else None
        )

    @classmethod
    def from_weights(
        cls, architecture: Architecture, weights: dict[str, Tensor], dropout: float = 0.0
    ) -> Self:
        """Build a network that shares the storage of `weights`."""
        with torch.device("meta"):
            network = cls(architecture, dropout)
        network.load_state_dict(weights, assign=True)
        return network

    def get_cache_shapes(self) -> list[tuple[int, int]]:
        """Return (heads, head size) for each decoder layer, each GAT layer, and the pointer attention."""
        architecture = self.architecture
        head_count = self.architecture.decoder_head_count
        shapes = [(head_count, architecture.hidden_size // head_count)] * architecture.decoder_layer_count
        shapes += [(architecture.gat_head_count, GAT_HEAD_SIZE)] * GAT_LAYER_COUNT if self.gat else []
        return shapes + ([(1, POINTER_HEAD_SIZE)] if self.pointer else [])

    def embed_tokens(self, tokens: Tensor) -> Tensor:
        # On a CPU, a sparse gradient avoids filling a vocabulary-sized matrix for each lookup.
        is_sparse = tokens.is_cpu and not torch.compiler.is_compiling()
        return functional.embedding(tokens, self.embedding, sparse=is_sparse)

    def embed_source(self, tokens: Tensor, positions: Tensor) -> Tensor:
        """Return the first encoder layer's input."""
        states: Tensor = self.encoder(self.embed_tokens(tokens), positions)
        return states

    def embed_target(
        self, tokens: Tensor, positions: Tensor, history: Sequence[AttentionFunction]
    ) -> tuple[Tensor, Tensor | None]:
        """Return the first decoder layer's input, and the GAT's output if the network has a GAT."""
        embeddings = self.embed_tokens(tokens[:, 0])
        fusion = None if self.gat is None else self.gat(embeddings, history)
        if self.attachment is not None:
            embeddings = embeddings + self.attachment(self.embed_tokens(tokens[:, 1:]).flatten(1))
        return self.decoder(embeddings, positions), fusion

    def encode(self, tokens: Tensor, positions: Tensor, attend: AttentionFunction) -> tuple[Tensor, ...]:
        """Return each decoder layer's cross-attention keys and values, [tokens, 2, heads, head size]."""
        states = self.embed_source(tokens, positions)
        for layer in self.encoder.layers:
            states = layer(states, attend)
        shape = (self.architecture.decoder_layer_count, 2, self.architecture.decoder_head_count, -1)
        memory: tuple[Tensor, ...] = self.memory(states).unflatten(1, shape).unbind(1)
        return memory

    def decode(self, tokens: Tensor, positions: Tensor, attention: DecoderAttention) -> Tensor:
        """Return the states that predict the next tokens. `tokens` is from `gather_decoder_inputs`."""
        states, fusion = self.embed_target(tokens, positions, attention.history)
        fusions = [None] * len(self.decoder.layers) if fusion is None else fusion.unbind(1)
        for index, layer in enumerate(self.decoder.layers):
            states = layer(states, attention.prefix[index], attention.source[index], fusions[index])
        return states

    def compute_token_logits(self, states: Tensor, token_ids: Tensor, bias: Tensor | None = None) -> Tensor:
        """Return the logits of `token_ids`: [rows, len(token_ids)]."""
        weight = self.embed_tokens(token_ids)
        if states.is_cpu:
            return functional.linear(states, weight, bias)
        padding = -len(token_ids) % _CUDA_COLUMN_MULTIPLE
        padded_bias = None if bias is None else functional.pad(bias, (0, padding))
        logits = functional.linear(states, functional.pad(weight, (0, 0, 0, padding)), padded_bias)
        return logits[:, : len(token_ids)]

    def build_text_head(self, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
        """Return the function from states to [rows, text tokens] logits.

        Call this before any embedding lookup. Autograd then computes the head's dense gradient last, and
        adds the lookups' sparse gradients to it in place.
        """
        weight: Tensor = self.embedding
        text_token_count = self.architecture.text_token_count
        if not weight.is_cpu:
            weight = weight[: text_token_count + -text_token_count % _CUDA_COLUMN_MULTIPLE]
        weight = weight.view_as(weight) if weight.dtype == dtype else weight.to(dtype)
        return lambda states: functional.linear(states, weight)[:, :text_token_count]


def convert_mask_to_float(mask: Tensor) -> Tensor:
    """Return `mask` as float32. A CPU converts uint8 several times as fast as bool."""
    return (mask.view(torch.uint8) if mask.is_cpu else mask).float()
