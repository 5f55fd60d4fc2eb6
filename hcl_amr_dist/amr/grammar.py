"""The automaton that computes, from a prefix, both the allowed next tokens and the token graph.

Training and decoding advance it on whole batches. On a GPU the arrays are tensors, so a decoding step uses
only functions that NumPy and torch share.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from hcl_amr_dist.arrays import Array, ArrayOrTensor, build_index_range, get_array_namespace

MAX_TOKENS = 1024
MAX_NODES = (MAX_TOKENS + 1) // 5  # Every node but the root also needs a role.

INFINITE_COST = 100
DEAD, START, DEFINE, VALUE, BRANCH = range(5)
_NO_PARENT = -1
_START_ANNOTATION = (-2, -3, 0)  # A node and a parent that no other token has.


@dataclass(frozen=True)
class PointerLayout:
    """The role of each token id in a linearization with pointers.

    Text tokens come first: `subword_bytes` has the bytes of each, and is empty for a special token. Structure
    tokens follow. The first of them, id `text_token_count`, is never emitted: it is the class of all text
    tokens in the two-level softmax.
    """

    subword_bytes: Sequence[bytes]
    text_token_count: int
    open: int
    close: int
    open_quote: int
    close_quote: int
    spell_role: int
    pointers: range
    depths: range
    senses: range
    roles: range
    has_quoted_concepts: bool = False
    defines_pointers: bool = True  # A node's pointer follows its `(`. Otherwise its number is implicit.

    @property
    def concept_offset(self) -> int:
        """The distance from a node's `(` to its concept."""
        return 1 + self.defines_pointers

    @property
    def size(self) -> int:
        return self.roles.stop


@dataclass
class GrammarState:
    """A batch of prefixes, each with its start token at position 0.

    A token's annotation is its node, that node's parent, and whether it is part of a role. A node is
    identified by the position of its first token, which is the role that introduces it.
    """

    lengths: ArrayOrTensor  # [rows] with the start token
    tokens: ArrayOrTensor  # [rows, capacity]
    token_annotations: ArrayOrTensor  # [rows, capacity, 3]
    states: ArrayOrTensor  # [rows]
    depths: ArrayOrTensor  # [rows] open brackets
    pointer_counts: ArrayOrTensor  # [rows] nodes opened so far
    open_nodes: ArrayOrTensor  # [rows] the innermost open node

    @property
    def is_finished(self) -> ArrayOrTensor:
        return (self.depths == 0) & (self.states == BRANCH)

    def map_arrays(self, convert: Callable[[ArrayOrTensor], ArrayOrTensor]) -> GrammarState:
        return GrammarState(*(convert(getattr(self, name)) for name in STATE_FIELDS))

    def select_rows(self, rows: ArrayOrTensor) -> GrammarState:
        return self.map_arrays(lambda array: array[rows])

    def slice_columns(self, width: int) -> GrammarState:
        """Return views of the first `width` positions."""
        return self.map_arrays(lambda array: array[:, :width] if array.ndim > 1 else array)

    def resize(self, capacity: int) -> GrammarState:
        """Return the prefixes with space for `capacity` tokens, which must be at least their lengths."""
        columns = np.minimum(np.arange(capacity + 1), self.tokens.shape[1] - 1)
        return self.map_arrays(lambda array: array.take(columns, axis=1) if array.ndim > 1 else array)

    def concatenate_rows(self, other: GrammarState) -> GrammarState:
        return GrammarState(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


STATE_FIELDS = tuple(field.name for field in fields(GrammarState))


class Grammar:
    """A language of token sequences, whose ids are the text tokens and then the structure tokens."""

    def __init__(
        self,
        text_token_count: int,
        transitions: Array,
        is_role_state: Array,
        costs: Array,
        layout: PointerLayout | None,
    ) -> None:
        """`transitions` and `costs` are [states, tokens]. A cost is the token budget that a token needs.

        Without `layout`, the tokens have no token graph, and their annotations keep their initial value.
        """
        self.text_token_count = text_token_count
        self.layout = layout
        self._transitions = transitions
        self._is_role_state = is_role_state
        self._costs = costs
        self.max_closing_cost = int(self._costs[self._costs < INFINITE_COST].max())
        """With a remaining token budget of at least this, the length limit masks no token."""

    def convert_tables(self, to_tensor: Callable[[Array], ArrayOrTensor]) -> Grammar:
        """Return a copy whose tables are tensors, for a `GrammarState` of tensors."""
        other = copy.copy(self)
        other._transitions = to_tensor(self._transitions.astype(np.int64))
        other._is_role_state = to_tensor(self._is_role_state)
        other._costs = to_tensor(self._costs)
        return other

    def create_state(self, tokens: Array, capacity: int) -> GrammarState:
        """Return empty prefixes after the given start tokens, with space for `capacity` tokens."""
        row_count = len(tokens)
        token_annotations = np.full((row_count, capacity + 1, 3), _START_ANNOTATION, np.int16)
        token_buffer = np.repeat(tokens.astype(np.int32)[:, None], capacity + 1, axis=1)
        counters = (np.full(row_count, value) for value in (START, 0, 0, _NO_PARENT))
        return GrammarState(np.ones(row_count, np.int64), token_buffer, token_annotations, *counters)

    def append_tokens(self, grammar_state: GrammarState, tokens: ArrayOrTensor) -> None:
        """Append one token to each prefix. A prefix that violates the grammar never finishes."""
        next_states = self._transitions[grammar_state.states, tokens]
        if self.layout is not None:
            self._annotate_tokens(grammar_state, tokens, next_states, self.layout)
        grammar_state.tokens[build_index_range(len(tokens), tokens), grammar_state.lengths] = tokens
        grammar_state.states = next_states
        grammar_state.lengths = grammar_state.lengths + 1

    def _annotate_tokens(
        self,
        grammar_state: GrammarState,
        tokens: ArrayOrTensor,
        next_states: ArrayOrTensor,
        layout: PointerLayout,
    ) -> None:
        """Record each new token's annotation, and open or close its node."""
        positions = grammar_state.lengths
        token_annotations = grammar_state.token_annotations
        open_nodes = grammar_state.open_nodes
        previous_states = grammar_state.states
        is_open = tokens == layout.open
        is_close = tokens == layout.close
        is_role = self._is_role_state[next_states]
        starts_node = (is_role & ~self._is_role_state[previous_states]) | (previous_states == START)
        rows = build_index_range(len(tokens), tokens)
        xp = get_array_namespace(tokens)
        outer_nodes = token_annotations[rows, open_nodes, 1]
        last_annotations = token_annotations[rows, positions - 1]
        node = xp.where(starts_node, positions, xp.where(is_close, open_nodes, last_annotations[:, 0]))
        parent = xp.where(starts_node, open_nodes, xp.where(is_close, outer_nodes, last_annotations[:, 1]))
        token_annotations[rows, positions] = xp.stack([node, parent, is_role], axis=1)
        grammar_state.open_nodes = xp.where(is_open, node, xp.where(is_close, outer_nodes, open_nodes))
        grammar_state.depths = grammar_state.depths + is_open - 1 * is_close
        grammar_state.pointer_counts = grammar_state.pointer_counts + is_open

    def annotate_sequences(self, sequences: Sequence[Array]) -> tuple[Array, Array, Array]:
        """Run the automaton over whole sequences, padding the shorter ones.

        Return the state and the pointer count before each token, both [rows, max length], and the annotations
        of the start token and of each token after it, [rows, max length + 1, 3].
        """
        max_length = max(map(len, sequences))
        tokens = np.zeros((len(sequences), max_length), np.int64)
        for row, sequence in zip(tokens, sequences, strict=True):
            row[: len(sequence)] = sequence
        grammar_state = self.create_state(np.zeros(len(sequences)), max_length)
        state_history = np.empty_like(tokens)
        count_history = np.empty_like(tokens)
        for position in range(max_length):
            state_history[:, position] = grammar_state.states
            count_history[:, position] = grammar_state.pointer_counts
            self.append_tokens(grammar_state, tokens[:, position])
        return state_history, count_history, grammar_state.token_annotations

    def compute_structure_mask(
        self,
        states: ArrayOrTensor,
        pointer_counts: ArrayOrTensor,
        remaining_token_budget: ArrayOrTensor = None,
    ) -> ArrayOrTensor:
        """Return the allowed next tokens, [rows, structure tokens]. Column 0 is the text class.

        `remaining_token_budget` is what remains after closing every open bracket. None means no limit.
        """
        first_structure_id = self.text_token_count
        mask = _is_within_budget(self._costs[states, first_structure_id:], remaining_token_budget)
        if self.layout is None:
            return mask
        pointers = self.layout.pointers
        pointer_indices = build_index_range(len(pointers), states)
        row_pointer_counts = pointer_counts[:, None]
        is_valid_pointer = get_array_namespace(states).where(
            (states == DEFINE)[:, None],
            pointer_indices == row_pointer_counts - 1,
            pointer_indices < row_pointer_counts,
        )
        mask[:, pointers.start - first_structure_id : pointers.stop - first_structure_id] &= is_valid_pointer
        return mask

    def compute_text_mask(
        self, states: ArrayOrTensor, remaining_token_budget: ArrayOrTensor = None
    ) -> ArrayOrTensor:
        """Return the allowed next tokens, [rows, text tokens]."""
        return _is_within_budget(self._costs[states, : self.text_token_count], remaining_token_budget)


def _is_within_budget(cost: ArrayOrTensor, remaining_token_budget: ArrayOrTensor) -> ArrayOrTensor:
    if remaining_token_budget is None:
        return cost < INFINITE_COST
    clipped_budget = remaining_token_budget.clip(-INFINITE_COST, INFINITE_COST - 1)
    return cost <= get_array_namespace(cost).asarray(clipped_budget, dtype=cost.dtype)[:, None]
