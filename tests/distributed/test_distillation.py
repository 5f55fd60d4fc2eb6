"""Filtering a teacher's graphs by their warnings, and by their agreement with another teacher's."""

import json

import pytest

from hcl_amr_dist.distributed.distillation import _select_entries
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.storage.paths import StoragePath

GRAPH = "(s / sleep-01 :ARG0 (c / cat))"
FIRST_TEACHER = [("ok", GRAPH)] * 3 + [("length-limit", GRAPH), ("ok", GRAPH)]
SECOND_TEACHER = [
    ("ok", '(x / sleep-01 :ARG0 (y / cat :wiki "Cat"))'),  # Smatch 1, since :wiki is ignored
    ("ok", "(s / sleep-01 :ARG1 (c / cat))"),  # 0.75
    ("ok", "(d / dog)"),  # 0.33
    ("ok", GRAPH),
    ("too-long", None),
]


def write_outputs(tmp_path, teachers):
    outputs = [StoragePath(str(tmp_path / name)) for name in ("first.jsonl", "second.jsonl")[: len(teachers)]]
    for output, results in zip(outputs, teachers, strict=True):
        records = [
            {"sentence": str(index), "status": status, "penman": penman}
            for index, (status, penman) in enumerate(results)
        ]
        output.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return outputs


@pytest.mark.parametrize(("min_agreement", "expected"), [(1, "0"), (0.75, "01"), (0.3, "012")])
def test_graphs_below_min_agreement_are_excluded(tmp_path, min_agreement, expected):
    outputs = write_outputs(tmp_path, [FIRST_TEACHER, SECOND_TEACHER])
    assert "".join(entry.sentence for entry in _select_entries(outputs, min_agreement, False)) == expected


@pytest.mark.parametrize(("drops_doubtful", "expected"), [(True, "0"), (False, "012")])
def test_graphs_with_warnings_are_excluded(tmp_path, drops_doubtful, expected):
    graphs = ["(c / cat :quant 0)", "(c / cat :quant 7)", "(s / sleep-77 :quant 2)"]
    outputs = write_outputs(tmp_path, [[("ok", graph) for graph in graphs]])
    assert "".join(entry.sentence for entry in _select_entries(outputs, 0, drops_doubtful)) == expected


def test_an_empty_selection_names_the_filters(tmp_path):
    outputs = write_outputs(tmp_path, [[("ok", "(c / cat :quant 7)")]])
    with pytest.raises(UserError, match="drop_doubtful=true"):
        list(_select_entries(outputs, 0, True))
