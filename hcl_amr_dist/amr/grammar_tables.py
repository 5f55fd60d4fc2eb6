"""Building the transition and cost tables of each linearization's `Grammar`."""

import numpy as np

from hcl_amr_dist.amr.byte_automaton import ByteState, build_subword_transitions
from hcl_amr_dist.amr.grammar import BRANCH, DEAD, DEFINE, INFINITE_COST, START, VALUE, Grammar, PointerLayout
from hcl_amr_dist.arrays import Array

_NEEDS_CHARACTER = 5  # inside a quoted concept that is still empty
_FIRST_BYTE_STATE = 6


def build_pointer_grammar(layout: PointerLayout) -> Grammar:
    """Return the language of graphs linearized with pointer tokens."""
    transitions, is_role_state = _build_transitions(layout)
    return Grammar(
        layout.text_token_count, transitions, is_role_state, _compute_costs(transitions, layout), layout
    )


def build_text_grammar(text_token_count: int, end_token_id: int) -> Grammar:
    """Return the language of non-empty text followed by `end_token_id`.

    Its only structure id is the text class.
    """
    transitions = np.full((VALUE + 2, text_token_count + 1), DEAD, np.int16)
    transitions[[START, VALUE]] = VALUE
    transitions[START, end_token_id] = DEAD
    transitions[VALUE, end_token_id] = BRANCH
    costs = np.select([transitions == VALUE, transitions == BRANCH], [2, 1], INFINITE_COST).astype(np.int8)
    costs[:, text_token_count] = costs.min(axis=1)
    return Grammar(text_token_count, transitions, np.zeros(len(transitions), bool), costs, layout=None)


def _build_transitions(layout: PointerLayout) -> tuple[Array, Array]:
    """Return the [states, tokens] transitions, and which states are inside or directly after a role."""
    byte_states, subword_transitions = build_subword_transitions(layout.subword_bytes)
    concept, constant, role = (_FIRST_BYTE_STATE + len(byte_states) * phase for phase in range(3))
    table = np.full((role + len(byte_states), layout.size), DEAD, np.int16)
    for phase in (concept, constant, role):
        table[phase : phase + len(byte_states), : layout.text_token_count] = np.where(
            subword_transitions < 0, DEAD, subword_transitions.astype(np.int16) + phase
        )
    lead_index, first_index, rest_index = (
        byte_states.index(ByteState(False, phase_name)) for phase_name in ("lead", "first", "rest")
    )
    string_lead, string_rest = (
        byte_states.index(ByteState(True, phase_name)) for phase_name in ("lead", "rest")
    )

    opened_state = DEFINE if layout.defines_pointers else concept + lead_index
    table[START, layout.open] = opened_state
    table[DEFINE, layout.pointers] = concept + lead_index
    table[concept + rest_index, layout.senses] = BRANCH
    table[BRANCH, layout.close] = BRANCH
    table[BRANCH, layout.roles] = VALUE
    table[BRANCH, layout.spell_role] = role + first_index
    table[constant + lead_index, layout.open_quote] = constant + string_lead
    table[[constant + string_lead, constant + string_rest], layout.close_quote] = BRANCH
    if layout.has_quoted_concepts:
        table[concept + lead_index, layout.open_quote] = concept + string_lead
        table[concept + string_lead, layout.subword_bytes.index(b" ")] = _NEEDS_CHARACTER
        table[_NEEDS_CHARACTER] = table[concept + string_rest]
        table[concept + string_rest, layout.close_quote] = BRANCH
    table[VALUE] = table[constant + lead_index]
    table[VALUE, layout.open] = opened_state
    table[VALUE, layout.pointers] = BRANCH
    # A symbol has no end marker: it ends at the first token that cannot continue it.
    for symbol, successor in ((concept, BRANCH), (constant, BRANCH), (role, VALUE)):
        table[symbol + rest_index] = np.maximum(table[symbol + rest_index], table[successor])
    states = np.arange(len(table))
    return table, (states == VALUE) | (states >= role)


def _compute_costs(table: Array, layout: PointerLayout) -> Array:
    """Return the minimum token budget that each token consumes if the graph is to end: [states, tokens]."""
    is_successor = np.zeros((len(table), len(table)), bool)
    for source_state, row in enumerate(table):
        is_successor[source_state, row] = True
    closing_costs = np.where(table[:, layout.close] == DEAD, INFINITE_COST, 0)
    for _ in table:
        closing_costs = np.minimum(
            closing_costs, 1 + np.where(is_successor, closing_costs, INFINITE_COST).min(axis=1)
        )
    cost: Array = (1 + closing_costs).astype(np.int8)[table]
    cost[:, layout.open] += 1
    cost[:, layout.close] -= 1
    cost[:, layout.text_token_count] = cost[:, : layout.text_token_count].min(axis=1)
    return cost
