"""The parser's result for one sentence."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from hcl_amr_dist.amr.corpus import format_entry
from hcl_amr_dist.amr.graph import Graph
from hcl_amr_dist.amr.graph_warnings import find_warnings
from hcl_amr_dist.inference.records import Record, build_span_fields, build_triples
from hcl_amr_dist.storage.files import replace_invalid_characters

if TYPE_CHECKING:
    from penman import Graph as PenmanGraph

    from hcl_amr_dist.amr.alignment import AlignedGraph

Status = Literal["ok", "length-limit", "repaired", "empty", "too-long", "undecodable"]

_CONFIDENCE_DIGITS = 3


@dataclass(frozen=True)
class Result:
    """One sentence's result. It has a graph if its status is `ok`, `length-limit` or `repaired`."""

    sentence: str
    status: Status
    amr: Graph | None = None
    confidence: float | None = field(default=None, compare=False)
    """From 0 to 1: the geometric mean of the token probabilities, after the coverage penalty."""
    alternatives: tuple[Result, ...] = ()
    span: tuple[int, int] | None = None
    """The sentence's character offsets in the text passed to `Parser.parse_text`."""
    index: int = field(default=0, compare=False)
    """The sentence's position in the input, from 0."""
    has_n_best: bool = field(default=False, compare=False)

    @property
    def penman(self) -> str | None:
        """The graph in PENMAN notation."""
        return self.amr.to_penman() if self.amr else None

    @cached_property
    def graph(self) -> PenmanGraph | None:
        """The graph as a `penman.Graph`."""
        from penman import decode
        from penman.models import amr

        if self.amr is None:
            return None
        graph = decode(self.amr.to_penman(), model=amr.model)
        graph.metadata["snt"] = " ".join(self.sentence.splitlines())
        return graph

    @cached_property
    def warnings(self) -> list[str]:
        """The reasons to doubt the graph, each as `KIND: VALUE`."""
        return find_warnings(self.amr, self.sentence) if self.amr else []

    @property
    def n_best(self) -> list[Result]:
        """This result and the requested distinct alternatives, best first."""
        return [replace(self, alternatives=()), *self.alternatives] if self.amr else []

    @cached_property
    def aligned(self) -> AlignedGraph | None:
        """The graph's alignment to the sentence, computed on first access."""
        from hcl_amr_dist.amr.alignment import align_graph

        return align_graph(self.amr, self.sentence) if self.amr else None

    def to_dict(self, align: bool = False, triples: bool = False) -> Record:
        """Return the record of `hcl-amr parse --format jsonl`, with `--align` and `--triples` if set."""
        record_id = f"1.{self.index + 1}" if self.span else str(self.index + 1)
        record: Record = {
            "id": record_id,
            "sentence": replace_invalid_characters(self.sentence),
            "status": self.status,
        }
        record |= self._build_graph_fields()
        if self.has_n_best:
            record["n_best"] = [result._build_graph_fields() for result in self.n_best]
        if align:
            record |= asdict(self.aligned) if self.aligned else {"tokens": [], "alignments": []}
            for alignment in record["alignments"]:
                alignment["tokens"] = list(alignment["tokens"])
        if triples:
            record["triples"] = build_triples(self.amr)
        return record | (build_span_fields("1", self.index, self.span) if self.span else {})

    def _build_graph_fields(self) -> Record:
        confidence = None if self.confidence is None else round(self.confidence, _CONFIDENCE_DIGITS)
        return {"penman": self.penman, "confidence": confidence, "warnings": list(self.warnings)}

    def to_entry(self, entry_id: str | None = None) -> str:
        """Return an entry of a PENMAN file. A result without a graph is written as `(a / amr-empty)`."""
        metadata = {"id": entry_id} if entry_id else {}
        metadata["snt"] = replace_invalid_characters(self.sentence)
        return format_entry(metadata if self.status == "ok" else metadata | {"status": self.status}, self.amr)

    def __repr__(self) -> str:
        return f"Result(sentence={self.sentence!r}, status={self.status!r}, penman={self.penman!r})"

    def _repr_svg_(self) -> str | None:
        """Render the graph in a notebook."""
        from hcl_amr_dist.visualization.rendering import describe_size_limit, draw_graph

        return draw_graph(self.amr) if self.amr and not describe_size_limit(self.amr) else None
