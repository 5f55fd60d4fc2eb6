"""The subwords that may continue a symbol or a quoted string.

BART's subwords are byte sequences, and may end inside a UTF-8 character. The rules are therefore an automaton
over bytes, which is run once over the whole vocabulary.
"""

from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hcl_amr_dist.amr.notation import FORBIDDEN_SYMBOL_INITIALS, SYMBOL_DELIMITERS

_LINE_BREAKS = "\x85\u2028\u2029"
_SPACES = " \t\xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_FORBIDDEN_IN_STRING = frozenset(map(chr, range(32))) - {"\t"} | frozenset(_LINE_BREAKS)
_FORBIDDEN_IN_SYMBOL = _FORBIDDEN_IN_STRING | frozenset(_SPACES + SYMBOL_DELIMITERS)
_FORBIDDEN_INITIALS = frozenset(FORBIDDEN_SYMBOL_INITIALS)

# Byte prefixes with a forbidden continuation. For any other prefix, only the number of missing bytes matters.
_RESTRICTED_PREFIXES = {b"\xe0", b"\xed", b"\xf0", b"\xf4"} | {
    character.encode()[:length]
    for character in _FORBIDDEN_IN_SYMBOL | _FORBIDDEN_INITIALS
    for length in (1, 2)
}
_PREFIX_BY_MISSING_COUNT = {1: b"\xc3", 2: b"\xe4", 3: b"\xf1"}


class ByteState(NamedTuple):
    """The position within a symbol or a string.

    `phase` is "lead" before the space that starts a token, "first" before a symbol's first character,
    "escape" after a string's backslash, and otherwise "rest".
    """

    is_quoted: bool
    phase: Literal["lead", "first", "rest", "escape"]
    pending_bytes: bytes = b""


def find_forbidden_character(text: str) -> str | None:
    """Return a character of a role, concept or constant that no output may contain, if there is one.

    >>> find_forbidden_character('"a\\tb"'), find_forbidden_character('"a\\x07b"')
    (None, '\\x07')
    """
    return min(_FORBIDDEN_IN_STRING.intersection(text), default=None)


def build_subword_transitions(subwords: Sequence[bytes]) -> tuple[list[ByteState], NDArray[np.int8]]:
    """Return the states, and the [states, subwords] transitions, with -1 for a forbidden subword."""
    states, byte_transitions = _build_byte_transitions()
    lengths = np.array([len(subword) for subword in subwords])
    offsets = np.cumsum(lengths) - lengths
    text = np.frombuffer(b"".join(subwords), np.uint8)
    transitions = np.tile(np.arange(len(states), dtype=np.int8), (len(subwords), 1))
    for position in range(lengths.max()):
        active_rows = np.flatnonzero(lengths > position)
        transitions[active_rows] = byte_transitions[
            transitions[active_rows], text[offsets[active_rows] + position, None]
        ]
    transitions[lengths == 0] = -1
    return states, transitions.T


@cache
def _build_byte_transitions() -> tuple[list[ByteState], NDArray[np.int8]]:
    """Return the reachable states, and [states + 1, 256] transitions. The last row maps -1 to -1."""
    states = [ByteState(False, "lead"), ByteState(True, "lead")]
    rows = []
    for state in states:
        next_states = [_consume_byte(state, byte) for byte in range(256)]
        states += [
            next_state for next_state in dict.fromkeys(next_states) if next_state and next_state not in states
        ]
        rows.append([states.index(next_state) if next_state else -1 for next_state in next_states])
    return states, np.array([*rows, [-1] * 256], np.int8)


def _consume_byte(state: ByteState, byte: int) -> ByteState | None:
    is_quoted, phase, pending_bytes = state
    if phase == "lead":
        return ByteState(is_quoted, "rest" if is_quoted else "first") if byte == ord(" ") else None
    pending_bytes += bytes([byte])
    missing_count = sum(pending_bytes[0] >= lead for lead in (0, 0xC0, 0xE0, 0xF0)) - len(pending_bytes)
    if missing_count:
        if not any(
            _decode_character(pending_bytes + ending * missing_count) for ending in (b"\x80", b"\xbf")
        ):
            return None
        return ByteState(
            is_quoted,
            phase,
            pending_bytes
            if pending_bytes in _RESTRICTED_PREFIXES
            else _PREFIX_BY_MISSING_COUNT[missing_count],
        )
    character = _decode_character(pending_bytes)
    if not character or character in (_FORBIDDEN_IN_STRING if is_quoted else _FORBIDDEN_IN_SYMBOL):
        return None
    if (phase == "first" and character in _FORBIDDEN_INITIALS) or (phase == "rest" and character == '"'):
        return None
    return ByteState(is_quoted, "escape" if is_quoted and phase == "rest" and character == "\\" else "rest")


def _decode_character(encoded: bytes) -> str | None:
    try:
        return encoded.decode()
    except UnicodeDecodeError:
        return None
