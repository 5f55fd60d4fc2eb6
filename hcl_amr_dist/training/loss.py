"""The joint loss: token cross-entropy within the grammar, and the likelihood of each token's future set."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from hcl_amr_dist.amr.grammar import Grammar
from hcl_amr_dist.arrays import Array
from hcl_amr_dist.config.schema import LossConfig
from hcl_amr_dist.model.attention import PackedMask
from hcl_amr_dist.model.hardware import move_grammar
from hcl_amr_dist.model.network import (
    GAT_LAYER_COUNT,
    DecoderAttention,
    Network,
)
from hcl_amr_dist.model.output_head import MaskedLogits, OutputHead, OutputRows
from hcl_amr_dist.training.collation import (
    Batch,
    Collator,
    FutureTargets,
    NetworkInputs,
    StructureTargets,
    TextTargets,
)
from hcl_amr_dist.training.cross_entropy import compute_cross_entropy


class JointLoss(nn.Module):
    """A network with its training-only parameters. Every pass uses every parameter, as ZeRO requires."""

    target_ids: Tensor

    def __init__(
        self, network: Network, grammar: Grammar, config: LossConfig, target_ids: Array, dtype: torch.dtype
    ) -> None:
        """`target_ids` has the sorted ids in the training targets, among which the future is predicted."""
        super().__init__()
        self.network = network
        self.grammar = grammar
        self.config = config
        self.dtype = dtype
        self.register_buffer("target_ids", torch.tensor(target_ids), persistent=False)
        hidden_size = network.architecture.hidden_size
        self.future = nn.Parameter(torch.zeros(hidden_size, hidden_size)) if config.future_weight else None

    def build_collator(self, mask_type: type[PackedMask]) -> Collator:
        history = self.network.architecture.history if self.network.gat else None
        future = None if self.future is None else self.config.future
        has_pointer_attention = self.network.pointer is not None
        return Collator(
            self.grammar, history, future, has_pointer_attention, self.target_ids.cpu().numpy(), mask_type
        )

    def forward(self, batch: Batch) -> Tensor:
        """Return the token loss and the future loss, each summed over the batch: [2]."""
        device = self.target_ids.device
        with torch.autocast(device.type, self.dtype, enabled=self.dtype != torch.float32):
            head = OutputHead(self.network, move_grammar(self.grammar, device), self.dtype)
            states = compute_decoder_states(self.network, batch.inputs)
            return self.compute_losses(
                head, build_output_rows(states, batch), batch.structure, batch.text, batch.future
            )

    def compute_losses(
        self,
        head: OutputHead,
        rows: OutputRows,
        structure: StructureTargets,
        text: TextTargets,
        future: FutureTargets | None,
    ) -> Tensor:
        """Return the result of `forward` from the decoder's states. It is one region of `torch.compile`."""
        token_loss = self._compute_cross_entropy(head.compute_structure_logits(rows), structure)
        token_loss += self._compute_cross_entropy(head.compute_text_logits(rows, text.rows), text)
        future_loss = (
            torch.zeros_like(token_loss) if future is None else self._compute_future_loss(rows.states, future)
        )
        return torch.stack([token_loss, future_loss])

    def _compute_cross_entropy(self, logits: MaskedLogits, targets: StructureTargets | TextTargets) -> Tensor:
        losses = compute_cross_entropy(*logits, targets.columns, self.config.label_smoothing)
        loss: Tensor = (losses * targets.weights).sum()
        return loss

    def _compute_future_loss(self, states: Tensor, targets: FutureTargets) -> Tensor:
        assert self.future is not None
        projected = functional.linear(states.index_select(0, targets.rows), self.future)
        logits = self.network.compute_token_logits(projected, self.target_ids)
        log_likelihoods = logits.float().log_softmax(dim=-1).flatten().index_select(0, targets.member_indices)
        loss: Tensor = -(log_likelihoods / targets.set_sizes).sum()
        return loss


def compute_decoder_states(network: Network, inputs: NetworkInputs) -> Tensor:
    """Return the teacher-forced state that predicts each target token, padding rows included."""
    memory = network.encode(inputs.source_tokens, inputs.source_positions, inputs.encoder_mask.attend)
    attention = DecoderAttention(
        history=[] if inputs.history_mask is None else [inputs.history_mask.attend] * GAT_LAYER_COUNT,
        prefix=[inputs.prefix_mask.attend] * len(memory),
        source=[partial(inputs.cross_mask.attend, memory=keys_values) for keys_values in memory],
    )
    return network.decode(inputs.decoder_tokens, inputs.decoder_positions, attention)


def build_output_rows(states: Tensor, batch: Batch) -> OutputRows:
    return OutputRows(
        states, batch.structure.grammar_states, batch.structure.pointer_counts, None, batch.pointer_pairs
    )
