"""Converting other serializations of AMR to PENMAN, and naming those that are not supported."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from hcl_amr_dist.errors import InputFileError

_UMR_SENTENCE = re.compile(r"#\s*::\s*(snt\d+)\b\s*(.*)")
_UNSUPPORTED_FORMATS = [
    (
        r"(?m)^\s*:[\w-]+\((x\d[^\s()]*)?\)\s*\(",
        "it is Chinese AMR, whose roles have alignments, as in `:arg0()`; remove those parentheses",
    ),
    (
        r"(?m)^\d+\. .*\n\s*\(\w+ / ",
        "it has numbered sentences between its graphs; replace each `1. ` with `# ::snt `, "
        "and start any other text with `#`",
    ),
    (r"\A\s*\[\s*[{\"]", "it is a JSON array; save it as a file of objects, each with its graph"),
    (r"\A\s*<(\?xml|sntamr|amr)\b", "it is XML; convert it to PENMAN"),
    (r"(?m)^1\t\S+(\t[^\t\n]+){8}$", "it is CoNLL-U, which has no AMR graphs"),
]
_UMR_SECTION = re.compile(
    r"#+\s*(?:(?P<graph>sentence[- ]level graph)|alignments?\s*(?::|$)|document[- ]level (?:annotation|graph)"
    r"|meta-info)",
    re.IGNORECASE,
)
_UMR_HASH_CONCEPT = re.compile(r'"(?:[^"\\]|\\.)*+"|(?<=/)\s*(#[^\s()]+)')
_SPECIAL_TOKEN = r"</?AMR>|</?s>|<pad>"
# The start, end and padding tokens around a model's output.
_POINTER_BOUNDARY_TOKENS = re.compile(rf"^(?:\s|{_SPECIAL_TOKEN})++|(?<=\))(?:\s*+(?:{_SPECIAL_TOKEN}))++")
_BARE_CONSTANT = re.compile(r"[-+]|-?\d+(\.\d+)?|imperative|interrogative|expressive")


def reject_unsupported_format(head_lines: list[str], path: str) -> None:
    text = "\n".join(line[:1000] for line in head_lines)
    for pattern, cause in _UNSUPPORTED_FORMATS:
        match = re.search(pattern, text)
        if match:
            raise InputFileError(path, 1 + text.count("\n", 0, match.end() - 1), cause)


def is_umr(head_lines: list[str]) -> bool:
    has_sections = any(re.match(r"#\s*sentence level graph", line, re.IGNORECASE) for line in head_lines)
    return has_sections and any(map(_UMR_SENTENCE.match, head_lines))


def convert_umr_lines(lines: Iterable[str]) -> Iterator[str]:
    """Keep each sentence and its sentence-level graph. Other lines become blank, so line numbers hold."""
    is_in_graph = False
    has_sentence = False
    for line in lines:
        match = _UMR_SENTENCE.match(line)
        if match:
            is_in_graph = False
            has_sentence = bool(match[2])
            yield f"# ::id {match[1]}" + (f" ::snt {match[2]}" if has_sentence else "")
        elif line.startswith("#"):
            section = _UMR_SECTION.match(line)
            if section:  # Any other such line is a comment.
                is_in_graph = bool(section["graph"])
            yield "#"
        elif line.startswith("Words:") and not has_sentence:
            yield f"# ::snt {' '.join(line.split()[1:])}"
        else:
            yield _UMR_HASH_CONCEPT.sub(_quote_hash_concept, line) if is_in_graph else "#"


def _quote_hash_concept(match: re.Match[str]) -> str:
    """Quote a concept such as `#Rcp`, which would start a comment in PENMAN. A string is unchanged."""
    return f" {quote_string(match[1])}" if match[1] else match[0]


def is_pointer_text(text: str) -> bool:
    return re.match(rf"(?:\s|{_SPECIAL_TOKEN})*+\(\s*<pointer:", text) is not None


def convert_pointers(text: str) -> str:
    """Convert a linearization with pointer tokens, as SPRING and AMRBART write it. Other text is unchanged.

    >>> convert_pointers("( <pointer:0> name :op1 <lit> Ann </lit> :mod <pointer:0> )")
    '( v0 / name :op1 "Ann" :mod v0 )'
    """
    if not is_pointer_text(text):
        return text
    text = _POINTER_BOUNDARY_TOKENS.sub("", text)

    def convert_token(match: re.Match[str]) -> str:
        literal, bracket, number = match.groups()
        if number:
            return f"( v{number} /" if bracket else f"v{number}"
        return match[0] if literal is None else quote_string(literal.strip())

    return re.sub(r'"(?:[^"\\]|\\.)*+"|<lit>([^<]*)</lit>|(\(\s*)?<pointer:(\d+)>', convert_token, text)


def quote_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def is_mrp(record: dict[str, Any]) -> bool:
    return "framework" in record and "flavor" in record


def convert_mrp_record(record: dict[str, Any]) -> str:
    """Return the PENMAN of an MRP record. Raise `ValueError` if it is not one connected AMR graph."""
    import penman
    from penman.models.amr import model

    if record["framework"] != "amr":
        raise ValueError(f"its MRP framework is `{record['framework']}`, not `amr`")
    try:
        triples = []
        for node in record["nodes"]:
            triples.append((f"v{node['id']}", ":instance", node["label"]))
            for role, value in zip(node.get("properties") or [], node.get("values") or [], strict=True):
                is_text = role == "wiki" or node["label"] == "name"
                is_bare = value == "-" or (not is_text and _BARE_CONSTANT.fullmatch(str(value)))
                triples.append(
                    (f"v{node['id']}", f":{role}", str(value) if is_bare else quote_string(str(value)))
                )
        for edge in record.get("edges") or []:
            triples.append(model.deinvert((f"v{edge['source']}", f":{edge['label']}", f"v{edge['target']}")))
        return str(penman.encode(penman.Graph(triples, f"v{record['tops'][0]}"), model=model, indent=None))
    except (LookupError, TypeError, penman.PenmanError) as error:
        raise ValueError(f"not a valid MRP graph: {error!r}") from error
