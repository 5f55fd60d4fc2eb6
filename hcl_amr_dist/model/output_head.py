"""The output layer of training and of both searches: from decoder states to the next token's distribution.

It is a two-level softmax. The first level has the structure tokens and one class for all text tokens, and the
second has the text tokens, which are about a hundred times as many.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from hcl_amr_dist.amr.grammar import Grammar
from hcl_amr_dist.arrays import ArrayOrTensor
from hcl_amr_dist.model.network import Network, convert_mask_to_float
from hcl_amr_dist.model.pointer_attention import CachedPrefixes, PointerPairs

_TOP_K_BLOCK_SIZE = 128
_TEXT_BLOCK_ROWS = 16  # The vocabulary-sized temporaries of this many rows stay in the CPU's cache.


class OutputRows(NamedTuple):
    """The positions whose next token is predicted. `token_budgets` is None without a length limit."""

    states: Tensor  # [rows, hidden size]
    grammar_states: ArrayOrTensor
    pointer_counts: ArrayOrTensor
    token_budgets: ArrayOrTensor | None
    pointer_keys: PointerPairs | CachedPrefixes | None
    sense_bias: Tensor | None = None  # [rows, senses]


class MaskedLogits(NamedTuple):
    logits: Tensor
    mask: Tensor  # the tokens that the grammar allows


class TopTokens(NamedTuple):
    """Each row's most probable tokens at one level, [rows, count]. A forbidden token has -inf or NaN."""

    log_probabilities: Tensor
    tokens: Tensor


class OutputHead:
    """For training, construct it before the forward pass, as `Network.build_text_head` requires."""

    def __init__(self, network: Network, grammar: Grammar, dtype: torch.dtype) -> None:
        """`grammar` has tensors or NumPy arrays, as the rows have."""
        self._network = network
        self._grammar = grammar
        self._text_head = network.build_text_head(dtype)

    def compute_structure_logits(self, rows: OutputRows) -> MaskedLogits:
        """Return [rows, structure tokens]. Column 0 is the class of all text tokens."""
        network = self._network
        device = rows.states.device
        token_ids = torch.arange(len(network.structure_bias), device=device) + self._grammar.text_token_count
        logits = network.compute_token_logits(rows.states, token_ids, network.structure_bias)
        if network.pointer is not None:
            assert rows.pointer_keys is not None and self._grammar.layout is not None
            logits = rows.pointer_keys.add_scores(logits, network.pointer(rows.states), self._grammar.layout)
        if rows.sense_bias is not None:
            assert self._grammar.layout is not None
            first_column = self._grammar.layout.senses.start - self._grammar.text_token_count
            logits[:, first_column : first_column + rows.sense_bias.shape[1]] += rows.sense_bias
        mask = self._grammar.compute_structure_mask(
            rows.grammar_states, rows.pointer_counts, rows.token_budgets
        )
        return MaskedLogits(logits, torch.as_tensor(mask, device=device))

    def compute_text_logits(self, rows: OutputRows, indices: ArrayOrTensor) -> MaskedLogits:
        """Return [indices, text tokens] for the rows at `indices`."""
        return MaskedLogits(self._project_states(rows, indices), self._compute_text_mask(rows, indices))

    def find_structure_tokens(self, rows: OutputRows, count: int) -> tuple[TopTokens, Tensor]:
        """Return each row's `count` best structure tokens, and the log-probability of its text class."""
        log_probabilities = compute_log_probabilities(*self.compute_structure_logits(rows))
        values, columns = compute_top_k(log_probabilities[:, 1:], count)
        return TopTokens(values, columns + self._grammar.text_token_count + 1), log_probabilities[:, 0]

    def find_text_tokens(self, rows: OutputRows, indices: ArrayOrTensor, count: int) -> TopTokens:
        """Return the `count` best text tokens of the rows at `indices`, conditional on the text class."""
        logits = self._project_states(rows, indices)
        block_size = _TEXT_BLOCK_ROWS if logits.is_cpu else len(indices)
        parts = []
        for start in range(0, len(indices), block_size):
            block = slice(start, start + block_size)
            mask = self._compute_text_mask(rows, indices[block])
            parts.append(compute_top_k(compute_log_probabilities(logits[block], mask), count))
        return TopTokens(*map(torch.cat, zip(*parts, strict=True)))

    def _project_states(self, rows: OutputRows, indices: ArrayOrTensor) -> Tensor:
        return self._text_head(
            rows.states.index_select(0, torch.as_tensor(indices, device=rows.states.device))
        )

    def _compute_text_mask(self, rows: OutputRows, indices: ArrayOrTensor) -> Tensor:
        token_budgets = None if rows.token_budgets is None else rows.token_budgets[indices]
        mask = self._grammar.compute_text_mask(rows.grammar_states[indices], token_budgets)
        return torch.as_tensor(mask, device=rows.states.device)


def compute_log_probabilities(logits: Tensor, grammar_mask: Tensor) -> Tensor:
    """Return the float32 log-softmax over the tokens that `grammar_mask` allows."""
    if not logits.is_cpu:
        return torch.where(grammar_mask, logits, -torch.inf).log_softmax(dim=-1, dtype=torch.float32)
    # The penalty is 1 where allowed and infinity elsewhere. On a CPU, `where` is several times slower.
    return (logits - convert_mask_to_float(grammar_mask).reciprocal_()).log_softmax(dim=-1)


def compute_top_k(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return each row's `topk`. `amax` is much faster, so it first selects the blocks to search."""
    count = min(count, values.shape[1])
    block_count = values.shape[1] // _TOP_K_BLOCK_SIZE
    if block_count <= count:
        top_values, top_columns = values.topk(count)
        return top_values, top_columns
    blocked_width = block_count * _TOP_K_BLOCK_SIZE
    all_columns = torch.arange(values.shape[1], device=values.device)
    top_blocks = values[:, :blocked_width].unflatten(1, (block_count, -1)).amax(2).topk(count).indices
    block_columns = (top_blocks[:, :, None] * _TOP_K_BLOCK_SIZE + all_columns[:_TOP_K_BLOCK_SIZE]).flatten(1)
    columns = torch.cat([block_columns, all_columns[blocked_width:].expand(len(values), -1)], dim=1)
    top_values, indices = values.gather(1, columns).topk(count)
    return top_values, columns.gather(1, indices)
