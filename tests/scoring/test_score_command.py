"""`hcl-amr score` and its HTML report."""

import json
import os
import random
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hcl_amr_dist.amr.graph import Graph, Node
from hcl_amr_dist.scoring import score
from hcl_amr_dist.scoring.report import find_unmatched_elements, write_report
from hcl_amr_dist.scoring.triples import invert_mapping
from hcl_amr_dist.visualization.rendering import draw_graph
from tests.scoring.random_graphs import generate_graph


class ParsedPage(HTMLParser):
    """The start tags, link targets and text of an HTML document."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.links: list[str] = []
        self.text = ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append(tag)
        self.links += [value or "" for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data: str) -> None:
        self.text += data


def run_score_command(*arguments: str | Path, **environment: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-c", "from hcl_amr_dist.cli import main; main()", "score", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | environment)


def parse_imported_modules(import_time_log: str) -> set[str]:
    """Return the top-level package names in the output of PYTHONPROFILEIMPORTTIME."""
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in import_time_log.splitlines()}


def write_random_corpora(directory: Path) -> list[Path]:
    rng = random.Random(0)
    paths = [directory / "gold.txt", directory / "predicted.txt"]
    for path in paths:
        path.write_text("\n\n".join(generate_graph(rng, 10).to_penman() for _ in range(8)))
    return paths


def test_json_output_is_deterministic_and_imports_no_slow_packages(tmp_path: Path) -> None:
    paths = write_random_corpora(tmp_path)
    expected = score(*paths, smatch_package=True).to_dict()
    for hash_seed in "12":
        result = run_score_command(
            *paths, "--json", "--smatch-package", PYTHONHASHSEED=hash_seed, PYTHONPROFILEIMPORTTIME="1"
        )
        assert json.loads(result.stdout) == expected
        modules = parse_imported_modules(result.stderr)
        assert "numpy" in modules
        assert modules.isdisjoint({"torch", "ray", "mlflow", "matplotlib", "scipy", "pygraphviz", "jinja2"})


def test_help_does_not_import_numpy() -> None:
    result = run_score_command("--help", PYTHONPROFILEIMPORTTIME="1")
    assert result.returncode == 0
    assert "numpy" not in parse_imported_modules(result.stderr)


def test_unsolved_pairs_are_reported_as_inexact(tmp_path: Path) -> None:
    paths = write_random_corpora(tmp_path)
    result = run_score_command(*paths, "--json", "--time-limit", "0")
    output = json.loads(result.stdout)
    assert not output["smatch"]["exact"] and "exact" not in output["signature"]
    assert output["smatch"]["f1"] <= score(*paths).smatch.f1 <= output["smatch"]["f1_upper_bound"]
    assert output["unsolved"][0]["file"] == str(paths[0])
    assert "lower bounds" in result.stderr
    assert "Pairs not solved" in run_score_command(*paths, "--time-limit", "0").stdout


def test_malformed_file_is_reported_without_traceback(cases_directory: Path) -> None:
    result = run_score_command(cases_directory / "files/clean.amr", cases_directory / "files/extra-paren.amr")
    assert result.returncode and not result.stdout
    assert "extra-paren.amr, line 13" in result.stderr and "Traceback" not in result.stderr


def test_tables_and_report_escape_input_text(tmp_path: Path) -> None:
    script = "<script>alert(1)</script>"
    gold_path = tmp_path / "gold.txt"
    predicted_path = tmp_path / "[bold]<img>$x^$:smile:.txt"
    report_path = tmp_path / "reports/report.html"
    gold_path.write_text(f'# ::id <b>\n# ::snt {script}\n(s / say-01 :ARG1 "{script}")')
    predicted_path.write_text("(s / <i> :<u> 1)")
    result = run_score_command(
        gold_path, predicted_path, predicted_path, "--breakdowns", "--report", report_path
    )
    assert result.stdout.count(predicted_path.name) == 2
    page = ParsedPage(report_path)
    assert {"script", "img", "b", "i", "u"}.isdisjoint(page.tags)
    assert page.tags.count("svg") == 3 + 2 * 2
    assert page.text.count(script) == 2 * 3  # Per system: in the sentence, the SVG and the PENMAN text.
    assert all(link.startswith("#") for link in page.links)


def test_report_lists_predictions_without_graph(tmp_path: Path) -> None:
    report_path = tmp_path / "report.html"
    write_report(score(["# ::snt <b>{{ cat }}\n(c / cat)"], [None]), report_path)
    page = ParsedPage(report_path)
    assert "gold[0], line 1: <b>{{ cat }}" in page.text
    assert "Every graph matches" not in page.text


def test_svg_labels_equal_input_text() -> None:
    constants = ['"<b>x</b>"', "<x>", r'"a\nb\N\""', "&lt;", "a&b", "x\\", "中文", "a--b"]
    svg = draw_graph(Graph("n", {"n": Node("<name>", [(":op", constant) for constant in constants])}))
    labels = {element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")}
    assert labels >= {"<name>", *constants}


def test_unmatched_elements_are_highlighted() -> None:
    [pair] = score(
        "(s / see-01 :polarity - :ARG0 (c / cat :mod (o / old)) :ARG1 (b / bird))",
        "(c / cat :ARG0-of (s / see-01 :ARG1 (f / fish)) :domain-of (o / old))",
    ).pairs
    assert pair.gold.graph and pair.predicted.graph
    unmatched_elements = find_unmatched_elements(pair.gold.graph, pair.predicted.graph, pair.mapping)
    assert unmatched_elements == {("s", "top", ""), ("s", ":polarity", "-"), ("b", "instance", "")}
    assert "dasharray" in draw_graph(pair.gold.graph, unmatched_elements)
    assert "dasharray" not in draw_graph(pair.gold.graph)


@pytest.mark.parametrize("convention", ["default", "amr-evaluation"])
def test_highlighted_elements_are_the_unmatched_triples(corpora_directory, convention):
    paths = [corpora_directory / "parser-output" / name for name in ("gold.txt", "predicted.txt")]
    pairs = score(*paths, convention=convention, fine_grained=False).pairs
    for pair in sorted(pairs, key=lambda pair: pair.smatch.f1)[:100]:
        gold = pair.gold.graph
        predicted = pair.predicted.graph
        inverse_mapping = invert_mapping(pair.mapping, len(predicted.nodes))
        missed = find_unmatched_elements(gold, predicted, pair.mapping, convention)
        extra = find_unmatched_elements(predicted, gold, inverse_mapping, convention)
        counts = pair.smatch
        assert (len(missed), len(extra)) == (counts.gold - counts.matched, counts.predicted - counts.matched)
