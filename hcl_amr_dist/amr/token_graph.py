"""Each token's history and future, computed from the grammar's token annotations."""

import zlib

import numpy as np

from hcl_amr_dist.amr.grammar import PointerLayout
from hcl_amr_dist.arrays import Array, ArrayOrTensor, build_index_range, get_array_namespace
from hcl_amr_dist.config.schema import FutureVariant, HistoryVariant


def compute_example_seed(source: Array) -> int:
    """Return the seed of the `random` variants. It depends only on the source, which decoding also has."""
    return zlib.crc32(source.astype("<i4").tobytes())


def compute_history_mask(
    variant: HistoryVariant, annotations: ArrayOrTensor, positions: ArrayOrTensor, seeds: Array | None
) -> ArrayOrTensor:
    """Return what the tokens at `positions` attend to in the GAT: themselves and some earlier tokens.

    annotations [rows, length, 3], positions [queries] or [rows, queries] -> [rows, queries, length]. Only
    `adjacent` and `all` accept tensors, and only `random` needs `seeds`, [rows].
    """
    keys = build_index_range(annotations.shape[1], annotations)
    is_earlier = (keys < positions[..., None]) & (keys > 0)
    if variant == "all":
        selected = get_array_namespace(annotations).ones(
            (len(annotations), 1, 1), dtype=bool, device=annotations.device
        )
    elif variant == "ancestor":
        selected = _compute_ancestor_mask(annotations, positions)
    else:
        selected = _compute_adjacency(annotations, positions)
        if variant == "adjacent+ancestor":
            selected |= _compute_ancestor_mask(annotations, positions)
        elif variant == "random":
            assert seeds is not None
            selected = _sample_keys(is_earlier, (selected & is_earlier).sum(axis=-1), positions, seeds)
    return (selected & is_earlier) | (keys == positions[..., None])


def gather_decoder_inputs(
    tokens: ArrayOrTensor, annotations: ArrayOrTensor, positions: ArrayOrTensor, layout: PointerLayout | None
) -> ArrayOrTensor:
    """Return each token at `positions`, its node's role, and the first token of its parent's concept.

    For the root, the role is `(` and the parent is the start token. tokens [rows, length], annotations [rows,
    length, 3], positions as in `compute_history_mask` -> [rows, queries, 3], or without `layout`
    only the token, [rows, queries, 1]
    """
    rows = build_index_range(len(annotations), annotations)[:, None]
    xp = get_array_namespace(annotations)
    if layout is None:
        return tokens[rows, positions][..., None]
    node, parent, _ = xp.moveaxis(annotations[rows, positions], -1, 0)
    # A node's `(` follows its role. The root, at position 1, has no role.
    concept = xp.where(parent > 0, parent + (parent > 1) + layout.concept_offset, 0)
    indices = xp.stack([xp.broadcast_to(positions, node.shape), node.clip(0), concept], axis=-1)
    return tokens[rows[..., None], indices]


def compute_future_sets(
    variant: FutureVariant, tokens: Array, annotations: Array, seed: int
) -> tuple[Array, Array]:
    """Return the distinct ids in each token's future, as parallel arrays of positions and ids.

    tokens [length] and annotations [length, 3] describe one graph, without the start token.
    """
    ids, columns = np.unique(tokens, return_inverse=True)
    positions = np.arange(len(tokens))
    is_later = positions > positions[:, None]

    def group_by_token_id(pairs: Array) -> Array:
        members = np.zeros((len(tokens), len(ids)), bool)
        queries, keys = np.nonzero(pairs)
        members[queries, columns[keys]] = True
        return members

    members = group_by_token_id(
        is_later if variant == "all" else is_later & _compute_adjacency(annotations[None], positions)[0]
    )
    if variant == "random":
        members = _sample_keys(
            group_by_token_id(is_later), members.sum(axis=-1)[None], positions, np.array([seed])
        )[0]
    queries, keys = np.nonzero(members)
    return queries, ids[keys]


def _compute_adjacency(annotations: Array, positions: Array) -> Array:
    """Return the neighbours in the token graph, earlier or later: [rows, queries, length]."""
    query_annotations = annotations[build_index_range(len(annotations), annotations)[:, None], positions]
    node, parent, role = (query_annotations[:, :, field, None] for field in range(3))
    key_node, key_parent, key_role = (annotations[:, None, :, field] for field in range(3))
    is_node = role == 0
    key_is_node = key_role == 0
    adjacent: Array = (
        (node == key_node)
        | ((parent == key_node) & key_is_node)
        | ((node == key_parent) & is_node)
        | ((parent == key_parent) & is_node & key_is_node)
    )
    return adjacent


def _compute_ancestor_mask(annotations: Array, positions: Array) -> Array:
    """Return the tokens of the nodes and roles on the path from the root: [rows, queries, length]."""
    rows = np.arange(len(annotations))[:, None]
    node = annotations[rows, positions, 0]
    on_path = np.zeros((*node.shape, annotations.shape[1]), bool)
    while (node > 0).any():
        on_path |= node[:, :, None] == annotations[:, None, :, 0]
        node = np.where(node > 0, annotations[rows, np.maximum(node, 0), 1], node)
    return on_path


def _sample_keys(candidates: Array, counts: Array, positions: Array, seeds: Array) -> Array:
    """Sample `counts` [rows, queries] of `candidates` [queries, keys], from seed and position alone."""
    keys = np.arange(candidates.shape[-1], dtype=np.uint64)
    hashes = (
        (seeds.astype(np.uint64)[:, None, None] << 32) + (positions.astype(np.uint64)[..., None] << 16) + keys
    )
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0x9E3779B97F4A7C15):
        hashes = (hashes ^ (hashes >> 31)) * np.uint64(multiplier)
    order = np.where(candidates, hashes >> 1, np.uint64(1 << 63)).argsort(axis=-1, kind="stable")
    selected: Array = order.argsort(axis=-1) < counts[..., None]
    return selected
