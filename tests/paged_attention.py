"""A plain PyTorch reference for the paged attention kernel."""

import torch


def compute_reference_attention(queries, cache, slot_table, lengths):
    slot_table = slot_table[:, : int(lengths.max()) + 1]
    positions = torch.arange(slot_table.shape[1], device=queries.device)
    is_listed = (slot_table >= 0) & (positions < lengths[:, None])
    keys, values = torch.where(is_listed[..., None, None, None], cache[slot_table], 0).float().unbind(2)
    scores = torch.einsum("rhd,rphd->rhp", queries.float(), keys) * queries.shape[2] ** -0.5
    weights = scores.masked_fill(~is_listed[:, None], -torch.inf).softmax(-1).nan_to_num()
    return torch.einsum("rhp,rphd->rhd", weights, values).flatten(1).to(queries.dtype)
