"""Training with BART's own subword embeddings frozen.

They are over a quarter of bart-base's parameters, and then need no gradient, optimizer state or checkpoint.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from hcl_amr_dist.model.network import Network

ADDED_TOKEN_LEARNING_RATE_FACTOR = 5  # Added tokens are initialized furthest from their trained values.


class FrozenSubwordNetwork(Network):
    """After `freeze_subwords`, `embedding` has only the rows of the added tokens."""

    subword_embedding: Tensor
    subword_output_weight: Tensor

    def freeze_subwords(self, subword_rows: Tensor, dtype: torch.dtype) -> None:
        """Replace the first rows of `embedding` with `subword_rows`, uncopied so that workers share it."""
        self.register_buffer("subword_embedding", subword_rows, persistent=False)
        self.register_buffer("subword_output_weight", subword_rows.to(dtype), persistent=False)
        self.embedding = nn.Parameter(self.embedding.detach()[len(subword_rows) :].clone())

    def embed_tokens(self, tokens: Tensor) -> Tensor:
        subword_count = len(self.subword_embedding)
        frozen = functional.embedding(tokens.clamp_max(subword_count - 1), self.subword_embedding)
        added = functional.embedding((tokens - subword_count).clamp_min(0), self.embedding)
        return torch.where(tokens[..., None] < subword_count, frozen, added)

    def build_text_head(self, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
        frame_count = self.architecture.text_token_count - len(self.subword_embedding)
        weights = (self.subword_output_weight, self.embedding[:frame_count])
        return lambda states: torch.cat([functional.linear(states, weight) for weight in weights], dim=1)
