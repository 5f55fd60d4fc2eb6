"""Triton attention kernels. `cuda_attention.py` registers them as PyTorch operators.

Scores are scaled by log2(e), so that the online softmax uses `exp2`. A query with no key yields zeros.
"""

# Triton's language has no type annotation for a pointer or a block.
# mypy: disable-error-code="no-untyped-def, untyped-decorator"

import triton
import triton.language as tl


@triton.jit
def _load_rows(pointer, rows, is_valid, stride, HEAD_SIZE: tl.constexpr, BLOCK_HEAD: tl.constexpr):
    columns = tl.arange(0, BLOCK_HEAD)[None, :]
    mask = is_valid[:, None] & (columns < HEAD_SIZE)
    return tl.load(pointer + rows.to(tl.int64)[:, None] * stride + columns, mask, 0.0)


@triton.jit
def _store_rows(pointer, rows, is_valid, stride, block, HEAD_SIZE: tl.constexpr, BLOCK_HEAD: tl.constexpr):
    columns = tl.arange(0, BLOCK_HEAD)[None, :]
    mask = is_valid[:, None] & (columns < HEAD_SIZE)
    tl.store(
        pointer + rows.to(tl.int64)[:, None] * stride + columns, block.to(pointer.dtype.element_ty), mask
    )


@triton.jit
def _load_ranges(ranges, rows, is_valid):
    """Return each row's start and stop index. An invalid row gets an empty range."""
    return tl.load(ranges + 2 * rows, is_valid, 1 << 30), tl.load(ranges + 2 * rows + 1, is_valid, 0)


@triton.jit
def _compute_scores(queries, keys, query_rows, key_rows, starts, stops, entries, entry_offsets, scale):
    """Return [queries, keys] scores, with -inf outside a query's key range or where `entries` is 0."""
    is_allowed = (key_rows[None, :] >= starts[:, None]) & (key_rows[None, :] < stops[:, None])
    if entries is not None:
        offsets = tl.load(entry_offsets + query_rows, starts < stops, 0)
        is_allowed &= tl.load(entries + offsets[:, None] + key_rows[None, :], is_allowed, 0) != 0
    scores = tl.dot(queries, tl.trans(keys), input_precision="ieee") * (scale * 1.4426950408889634)
    return tl.where(is_allowed, scores, float("-inf"))


@triton.jit(do_not_specialize=["query_count"])
def compute_packed_output(
    queries,
    keys,
    values,
    output,
    log_normalizers,
    key_ranges,
    entries,
    entry_offsets,
    query_count,
    query_stride,
    key_stride,
    scale,
    HEAD_COUNT: tl.constexpr,
    HEAD_SIZE: tl.constexpr,
    BLOCK_HEAD: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """Compute the forward pass for one block of queries and one head."""
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    head = tl.program_id(1)
    is_query = rows < query_count
    offset = head * HEAD_SIZE
    query = _load_rows(queries + offset, rows, is_query, query_stride, HEAD_SIZE, BLOCK_HEAD)
    starts, stops = _load_ranges(key_ranges, rows, is_query)
    maximum = tl.full([BLOCK], -1e30, tl.float32)
    normalizer = tl.zeros([BLOCK], tl.float32)
    total = tl.zeros([BLOCK, BLOCK_HEAD], tl.float32)
    stop = tl.max(stops)
    for start in range(tl.min(starts), stop, BLOCK):
        key_rows = start + tl.arange(0, BLOCK)
        key = _load_rows(keys + offset, key_rows, key_rows < stop, key_stride, HEAD_SIZE, BLOCK_HEAD)
        value = _load_rows(values + offset, key_rows, key_rows < stop, key_stride, HEAD_SIZE, BLOCK_HEAD)
        scores = _compute_scores(query, key, rows, key_rows, starts, stops, entries, entry_offsets, scale)
        new_maximum = tl.maximum(maximum, tl.max(scores, 1))
        weights = tl.exp2(scores - new_maximum[:, None])
        correction = tl.exp2(maximum - new_maximum)
        normalizer = normalizer * correction + tl.sum(weights, 1)
        total = total * correction[:, None] + tl.dot(weights.to(value.dtype), value, input_precision="ieee")
        maximum = new_maximum
    normalizer = tl.maximum(normalizer, 1e-30)
    total /= normalizer[:, None]
    _store_rows(output + offset, rows, is_query, HEAD_COUNT * HEAD_SIZE, total, HEAD_SIZE, BLOCK_HEAD)
    tl.store(log_normalizers + head * query_count + rows, maximum + tl.log2(normalizer), is_query)


@triton.jit(do_not_specialize=["query_count"])
def compute_query_gradient(
    queries,
    keys,
    values,
    output,
    log_normalizers,
    output_gradient,
    deltas,
    query_gradient,
    key_ranges,
    entries,
    entry_offsets,
    query_count,
    query_stride,
    key_stride,
    query_gradient_stride,
    scale,
    HEAD_COUNT: tl.constexpr,
    HEAD_SIZE: tl.constexpr,
    BLOCK_HEAD: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """Compute the gradient of one block of queries and one head, and `deltas`: output · its gradient."""
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    head = tl.program_id(1)
    is_query = rows < query_count
    offset = head * HEAD_SIZE
    query = _load_rows(queries + offset, rows, is_query, query_stride, HEAD_SIZE, BLOCK_HEAD)
    result = _load_rows(output + offset, rows, is_query, HEAD_COUNT * HEAD_SIZE, HEAD_SIZE, BLOCK_HEAD)
    upstream = _load_rows(
        output_gradient + offset, rows, is_query, HEAD_COUNT * HEAD_SIZE, HEAD_SIZE, BLOCK_HEAD
    )
    delta = tl.sum(result.to(tl.float32) * upstream.to(tl.float32), 1)
    tl.store(deltas + head * query_count + rows, delta, is_query)
    log_normalizer = tl.load(log_normalizers + head * query_count + rows, is_query, 0.0)
    starts, stops = _load_ranges(key_ranges, rows, is_query)
    total = tl.zeros([BLOCK, BLOCK_HEAD], tl.float32)
    stop = tl.max(stops)
    for start in range(tl.min(starts), stop, BLOCK):
        key_rows = start + tl.arange(0, BLOCK)
        key = _load_rows(keys + offset, key_rows, key_rows < stop, key_stride, HEAD_SIZE, BLOCK_HEAD)
        value = _load_rows(values + offset, key_rows, key_rows < stop, key_stride, HEAD_SIZE, BLOCK_HEAD)
        scores = _compute_scores(query, key, rows, key_rows, starts, stops, entries, entry_offsets, scale)
        weights = tl.exp2(scores - log_normalizer[:, None])
        score_gradient = weights * (
            tl.dot(upstream, tl.trans(value), input_precision="ieee") - delta[:, None]
        )
        total += tl.dot(score_gradient.to(key.dtype), key, input_precision="ieee")
    total *= scale
    _store_rows(query_gradient + offset, rows, is_query, query_gradient_stride, total, HEAD_SIZE, BLOCK_HEAD)


@triton.jit(do_not_specialize=["query_count", "key_count"])
def compute_key_value_gradients(
    queries,
    keys,
    values,
    log_normalizers,
    output_gradient,
    deltas,
    key_gradient,
    value_gradient,
    key_ranges,
    query_ranges,
    entries,
    entry_offsets,
    query_count,
    key_count,
    query_stride,
    key_stride,
    key_gradient_stride,
    scale,
    HEAD_COUNT: tl.constexpr,
    HEAD_SIZE: tl.constexpr,
    BLOCK_HEAD: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """Compute the gradients of one block of keys and values, for one head."""
    key_rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    head = tl.program_id(1)
    is_key = key_rows < key_count
    offset = head * HEAD_SIZE
    key = _load_rows(keys + offset, key_rows, is_key, key_stride, HEAD_SIZE, BLOCK_HEAD)
    value = _load_rows(values + offset, key_rows, is_key, key_stride, HEAD_SIZE, BLOCK_HEAD)
    query_starts, query_stops = _load_ranges(query_ranges, key_rows, is_key)
    key_total = tl.zeros([BLOCK, BLOCK_HEAD], tl.float32)
    value_total = tl.zeros([BLOCK, BLOCK_HEAD], tl.float32)
    stop = tl.max(query_stops)
    for start in range(tl.min(query_starts), stop, BLOCK):
        rows = start + tl.arange(0, BLOCK)
        is_query = rows < stop
        query = _load_rows(queries + offset, rows, is_query, query_stride, HEAD_SIZE, BLOCK_HEAD)
        upstream = _load_rows(
            output_gradient + offset, rows, is_query, HEAD_COUNT * HEAD_SIZE, HEAD_SIZE, BLOCK_HEAD
        )
        log_normalizer = tl.load(log_normalizers + head * query_count + rows, is_query, 0.0)
        delta = tl.load(deltas + head * query_count + rows, is_query, 0.0)
        starts, stops = _load_ranges(key_ranges, rows, is_query)
        scores = _compute_scores(query, key, rows, key_rows, starts, stops, entries, entry_offsets, scale)
        weights = tl.exp2(scores - log_normalizer[:, None])
        value_total += tl.dot(tl.trans(weights.to(value.dtype)), upstream, input_precision="ieee")
        score_gradient = weights * (
            tl.dot(upstream, tl.trans(value), input_precision="ieee") - delta[:, None]
        )
        key_total += tl.dot(tl.trans(score_gradient.to(key.dtype)), query, input_precision="ieee")
    key_total *= scale
    _store_rows(
        key_gradient + offset, key_rows, is_key, key_gradient_stride, key_total, HEAD_SIZE, BLOCK_HEAD
    )
    _store_rows(
        value_gradient + offset, key_rows, is_key, key_gradient_stride, value_total, HEAD_SIZE, BLOCK_HEAD
    )


@triton.jit(do_not_specialize=["table_stride"])
def compute_paged_output(
    queries,
    cache,
    slot_table,
    lengths,
    output,
    query_stride,
    table_stride,
    scale,
    HEAD_COUNT: tl.constexpr,
    HEAD_SIZE: tl.constexpr,
    BLOCK_HEAD: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """Attend from one query and one head to the cache slots in its row of `slot_table`."""
    row = tl.program_id(0) // HEAD_COUNT
    offset = tl.program_id(0) % HEAD_COUNT * HEAD_SIZE
    hidden_size: tl.constexpr = HEAD_COUNT * HEAD_SIZE
    columns = tl.arange(0, BLOCK_HEAD)
    query = tl.load(queries + row * query_stride + offset + columns, columns < HEAD_SIZE, 0.0)
    query = query.to(tl.float32) * (scale * 1.4426950408889634)
    length = tl.load(lengths + row).to(tl.int32)
    # One online softmax for each of the BLOCK lanes; they are merged after the loop.
    maximum = tl.full([BLOCK], -1e30, tl.float32)
    normalizer = tl.zeros([BLOCK], tl.float32)
    total = tl.zeros([BLOCK, BLOCK_HEAD], tl.float32)
    for start in range(0, length, BLOCK):
        positions = start + tl.arange(0, BLOCK)
        slots = tl.load(slot_table + row * table_stride + positions, positions < length, -1)
        key = _load_rows(cache + offset, slots, slots >= 0, 2 * hidden_size, HEAD_SIZE, BLOCK_HEAD)
        value = _load_rows(
            cache + offset + hidden_size, slots, slots >= 0, 2 * hidden_size, HEAD_SIZE, BLOCK_HEAD
        )
        scores = tl.where(slots >= 0, tl.sum(key.to(tl.float32) * query[None, :], 1), float("-inf"))
        new_maximum = tl.maximum(maximum, scores)
        weights = tl.exp2(scores - new_maximum)
        correction = tl.exp2(maximum - new_maximum)
        normalizer = normalizer * correction + weights
        total = total * correction[:, None] + weights[:, None] * value.to(tl.float32)
        maximum = new_maximum
    correction = tl.exp2(maximum - tl.max(maximum))
    result = tl.sum(total * correction[:, None], 0) / tl.maximum(tl.sum(normalizer * correction), 1e-30)
    tl.store(
        output + row * hidden_size + offset + columns, result.to(output.dtype.element_ty), columns < HEAD_SIZE
    )
