"""A soft preference, during decoding, for the senses that PropBank has for the lemma just written."""

from collections import defaultdict

import torch
from torch import Tensor

from hcl_amr_dist.amr.frames import load_frames
from hcl_amr_dist.amr.linearization import SENSE_SUFFIX
from hcl_amr_dist.linearizations.base import Vocabulary
from hcl_amr_dist.linearizations.pointers import PointerVocabulary

_MAX_LEMMA_TOKENS = 8
_HASH_WEIGHT_LIMIT = 1 << 40  # A sum of products with token ids then fits in int64.


class SensePrior:
    """Finds a lemma by a hash of its tokens. It has fixed shapes and never synchronizes with the host."""

    def __init__(self, vocabulary: PointerVocabulary, device: torch.device) -> None:
        self._layout = vocabulary.layout
        senses_by_lemma = defaultdict(set)
        for frame in filter(SENSE_SUFFIX.search, load_frames()):
            lemma, _, number = frame.rpartition("-")
            senses_by_lemma[f" {lemma}"].add(f"-{number}")
        encodings = vocabulary.tokenizer.encode_batch_fast(list(senses_by_lemma), add_special_tokens=False)
        padding = [-1] * _MAX_LEMMA_TOKENS
        lemma_tokens = torch.tensor([[*encoding.ids, *padding][:_MAX_LEMMA_TOKENS] for encoding in encodings])
        weights = torch.randint(
            _HASH_WEIGHT_LIMIT, [_MAX_LEMMA_TOKENS], generator=torch.Generator().manual_seed(0)
        )
        hashes, order = ((lemma_tokens + 1) * weights).sum(1).sort()
        is_known = torch.tensor(
            [[sense in senses for sense in vocabulary.senses] for senses in senses_by_lemma.values()]
        )
        self._penalty = vocabulary.frame_penalty
        self._weights = weights.to(device)
        self._hashes = hashes.to(device)
        self._is_known = is_known[order].to(device)

    def compute_bias(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        """Return [rows, senses], to add to the logits after each prefix.

        Columns from `lengths` on are unused.
        """
        width = tokens.shape[1]
        columns = torch.arange(max(width, _MAX_LEMMA_TOKENS), device=tokens.device)
        is_open = (tokens == self._layout.open) & (columns[:width] < lengths[:, None])
        starts = (is_open * columns[:width]).amax(1, keepdim=True) + self._layout.concept_offset
        positions = starts + columns[:_MAX_LEMMA_TOKENS]
        lemma_tokens = (tokens.gather(1, positions.clamp_max(width - 1)) + 1) * (positions < lengths[:, None])
        hashes = (lemma_tokens * self._weights).sum(1)
        indices = torch.searchsorted(self._hashes, hashes).clamp_max(len(self._hashes) - 1)
        is_known = self._is_known[indices] & (self._hashes[indices] == hashes)[:, None]
        return torch.where(is_known, 0.0, -self._penalty)


def build_sense_prior(vocabulary: Vocabulary, device: torch.device) -> SensePrior | None:
    """Return None unless `vocabulary` has sense tokens and a `frame_penalty`."""
    if isinstance(vocabulary, PointerVocabulary) and vocabulary.senses and vocabulary.frame_penalty:
        return SensePrior(vocabulary, device)
    return None
