"""`hcl-amr draw`."""

from xml.etree import ElementTree

CORPUS = '# ::id a\n# ::snt <script>x</script>\n(c / cat :mod "<b>&")\n\n# ::id b\n(d / dog)\n'


def test_draw_writes_svg_for_one_graph(run_cli):
    svg = run_cli("draw", "--id", "a", input=CORPUS).stdout
    labels = [element.text.strip() for element in ElementTree.fromstring(svg).findall(".//{*}text")]
    assert sorted(labels) == ['"<b>&"', ":mod", "cat", "top"]


def test_draw_writes_escaped_html_for_several_graphs(run_cli):
    page = run_cli("draw", input=CORPUS).stdout
    assert page.count("<svg") == 2
    assert "<script>" not in page


def test_draw_rejects_svg_output_for_several_graphs(run_cli, tmp_path):
    assert "select one with --id" in run_cli("draw", "-o", tmp_path / "two.svg", input=CORPUS).stderr
    assert not list(tmp_path.iterdir())


def test_a_numbered_role_has_its_meaning_as_a_tooltip(run_cli):
    svg = run_cli("draw", input="(b / boy :ARG0-of (a / abandon-01 :ARG9 b))").stdout
    titles = [
        link.get("{http://www.w3.org/1999/xlink}title")
        for link in ElementTree.fromstring(svg).findall(".//{*}a")
    ]
    assert titles == [":ARG0 of abandon-01: abandoner"]
