"""A strict PENMAN parser.

`penman`'s own parser drops what follows a stray `)` and accepts a variable defined twice.
"""

import re
from collections.abc import Iterator

from hcl_amr_dist.amr.graph import Graph, Node
from hcl_amr_dist.errors import InputFileError

MAX_VARIABLES = 5000

SYMBOL_DELIMITERS = '"()/:~'
FORBIDDEN_SYMBOL_INITIALS = "#“”"

SYMBOL_PATTERN = rf"[^\s{SYMBOL_DELIMITERS}{FORBIDDEN_SYMBOL_INITIALS}][^\s{SYMBOL_DELIMITERS}]*+"
ATOM_PATTERN = rf'"(?:[^"\\\n]++|\\.)*+"|{SYMBOL_PATTERN}'
_ALIGNMENT = r"(?:~(?:[a-z]\.?)?\d+(?:,\d+)*)?+"
_ITEM = re.compile(
    rf"""\s*+(?:
        (\))
      | (?:(:{SYMBOL_PATTERN}){_ALIGNMENT}\s*+)?+
        (?:\(\s*+({SYMBOL_PATTERN})\s*+/\s*+)?+ ({ATOM_PATTERN}){_ALIGNMENT}
      | (:{SYMBOL_PATTERN}){_ALIGNMENT}\s*+\(\s*+({SYMBOL_PATTERN})\s*+\)
      | \#.*
      | (\S.*)
    )""",
    re.VERBOSE,
)
_LEADING_ROLE = re.compile(rf"(:{SYMBOL_PATTERN}){_ALIGNMENT}\s*")


def parse_graphs(text: str, path: str = "<text>", first_line: int = 1) -> Iterator[tuple[int, Graph]]:
    """Yield each graph in `text` with its first line number. Alignment markers are dropped.

    >>> [(line, graph.nodes["c"]) for line, graph in parse_graphs("(c / cat~e.2 :quant 2)")]
    [(1, Node(concept='cat', branches=[(':quant', '2')]))]
    """

    def get_line_number(offset: int) -> int:
        return first_line + text.count("\n", 0, offset)

    def build_error(offset: int, cause: str) -> InputFileError:
        return InputFileError(path, get_line_number(offset), cause)

    nodes: dict[str, Node] = {}
    definition_offsets: dict[str, int] = {}
    definitions: dict[str, tuple[str, int]] = {}
    reference_offsets: dict[str, int] = {}
    open_variables: list[str] = []
    line = first_line
    line_offset = 0
    for item in _ITEM.finditer(text.rstrip()):
        closing, role, variable, atom, reference_role, reference, remainder = item.groups()
        if reference and open_variables:  # `penman` may write a variable that is defined elsewhere as `(v)`.
            nodes[open_variables[-1]].branches.append((reference_role, reference))
            reference_offsets[reference] = item.start(6)
        elif reference:
            raise build_error(item.start(5), _describe_stray_role(reference_role))
        elif closing:
            if not open_variables:
                raise build_error(item.start(1), "a `)` has nothing to close")
            open_variables.pop()
            if not open_variables:
                for name in reference_offsets.keys() - nodes.keys():
                    cause = (
                        f"expected `(variable / concept`, found `({name})`, and `{name}` is defined nowhere"
                    )
                    raise build_error(reference_offsets[name], cause)
                reference_offsets.clear()
                top = next(iter(nodes))
                line += text.count("\n", line_offset, definition_offsets[top])
                yield line, Graph(top, nodes, definitions)
                line_offset = definition_offsets[top]
                nodes = {}
                definition_offsets = {}
                definitions = {}
        elif remainder:
            raise build_error(
                item.start(7), _describe_syntax_error(remainder, is_inside_graph=bool(open_variables))
            )
        elif atom:
            if role and open_variables:
                nodes[open_variables[-1]].branches.append((role, variable or atom))
            elif role:
                raise build_error(item.start(2), _describe_stray_role(role))
            elif open_variables:
                raise build_error(item.start(4), f"`{variable or atom}` has no role before it")
            elif not variable:
                raise build_error(
                    item.start(4),
                    _describe_syntax_error(text[item.start(4) :].partition("\n")[0], is_inside_graph=False),
                )
            if variable:
                if variable in nodes:
                    first_definition = (
                        f"`{nodes[variable].concept}` on line {get_line_number(definition_offsets[variable])}"
                    )
                    raise build_error(
                        item.start(3),
                        f"variable `{variable}` is defined as `{atom}` but was {first_definition}",
                    )
                if len(nodes) == MAX_VARIABLES:
                    raise build_error(item.start(3), f"the graph has more than {MAX_VARIABLES:,} variables")
                if open_variables:
                    definitions[variable] = open_variables[-1], len(nodes[open_variables[-1]].branches) - 1
                open_variables.append(variable)
                nodes[variable] = Node(atom, [])
                definition_offsets[variable] = item.start(3)
    if open_variables:
        raise build_error(next(iter(definition_offsets.values())), "the `(` opened here is never closed")


def _describe_stray_role(role: str) -> str:
    return f"`{role}` is outside any graph; is there a `)` too many before it?"


def _describe_syntax_error(remainder: str, is_inside_graph: bool) -> str:
    """Return why the remainder of a line is not valid PENMAN."""
    role = _LEADING_ROLE.match(remainder)
    value = remainder[role.end() :] if role else remainder
    if value.startswith('"') and is_inside_graph:
        return "a quoted string is never closed"
    if value.startswith(("“", "”")) and is_inside_graph:
        return 'a string has curly quotes; PENMAN needs straight ones (")'
    if value.startswith("("):
        return f"expected `(variable / concept`, found `{value[:40]}`"
    if is_inside_graph:
        if role:
            return f"role `{role[1]}` has no value"
        return f"unexpected `{remainder[:40]}`; a value that contains any of ( ) / : ~ needs quotes"
    if remainder.startswith("<"):
        return "not AMR, looks like HTML"
    return f"not AMR: `{remainder[:40]}` is neither a graph nor a `#` comment"
