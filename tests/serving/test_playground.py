"""The playground and `draw`'s page, in a real browser against a server without Ray."""

import os
import shutil
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.serving import protocol
from tests.servers import find_free_port, run_server

TOKEN = "test-token"
SENTENCE = "Ann Lee did not want three cats."
GRAPH = """(w / want-01 :polarity - :ARG0 (p / person :name (n / name :op1 "Ann" :op2 "Lee"))
    :ARG1 (c / cat :quant 3))"""
WIDE_SENTENCE = " ".join(f"animal{number}" for number in range(40))
WIDE_GRAPH = f"(a / and {' '.join(f':op{number + 1} (a{number} / animal{number})' for number in range(40))})"

expect.set_options(timeout=30_000)


@contextmanager
def start_server(model_directory, log_path):
    port = find_free_port()
    command = [sys.executable, "-m", "hcl_amr_dist", "serve", model_directory, "--port", str(port)]
    environment = os.environ | {protocol.TOKEN_VARIABLE: TOKEN}
    with run_server(command, log_path, lambda: "Serving" in log_path.read_text(), env=environment):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        assert not os.environ.get("AMR_REQUIRE_BROWSER"), "chromium is not on PATH"
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def url(browser, model_directory, tmp_path_factory):
    with start_server(model_directory, tmp_path_factory.mktemp("serve") / "log") as url:
        yield url


@pytest.fixture
def page(browser):
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(viewport={"width": 390, "height": 700}, permissions=permissions) as context:
        yield context.new_page()


def submit_text(page, text):
    page.get_by_label("English text").fill(text)
    page.get_by_label("English text").press("Control+Enter")


def sign_in(page, url, text="Go."):
    page.goto(url)
    submit_text(page, text)
    expect(page.get_by_role("alert")).to_contain_text("needs a token")
    page.keyboard.type(f"{TOKEN}\n")
    expect(page.locator(".drawing svg").first).to_be_visible()


def show_graphs(page, sentence, graph, count=1, warnings=()):
    """An untrained model's concepts match no word, so this replaces the parser's reply."""
    record = {"sentence": sentence, "status": "ok", "confidence": 0.9, "warnings": warnings, "penman": graph}
    reply = {
        "model": f"sha256:{'0' * 64}",
        "results": [record | {"id": f"1.{index}"} for index in range(count)],
    }
    page.route("**/parse", lambda route: route.fulfill(json=reply), times=1)
    submit_text(page, sentence)
    expect(page.get_by_role("status")).to_contain_text(reply["model"])


def get_highlights(page):
    return [
        "".join(page.locator(selector).all_text_contents()).split()
        for selector in (".node.active", ".sentence .active")
    ]


def has_horizontal_scroll(page):
    return page.evaluate("document.documentElement.scrollWidth > window.innerWidth")


def test_text_stays_text_and_an_alternative_is_downloaded(page, url):
    text = "<img src=x onerror=alert(1)> the 🎉 boy sleeps."
    sign_in(page, url)
    page.get_by_label("Graphs per sentence").select_option("3")
    submit_text(page, text)
    expect(page.locator(".sentence")).to_have_text(text)
    assert page.locator("img").count() == 0
    first_graph = page.locator(".penman").inner_text()
    page.get_by_role("radio").nth(1).check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download", exact=True).click()
    assert page.locator(".penman").inner_text() in download.value.path().read_text()
    assert page.locator(".penman").inner_text() != first_graph


def test_tab_reaches_each_node_and_highlights_its_words(page, url):
    sign_in(page, url)
    show_graphs(page, SENTENCE, GRAPH)
    expect(page.locator(".node")).to_have_count(8)
    page.locator(".drawing").focus()
    words_by_label = {}
    for _ in range(8):
        page.keyboard.press("Tab")
        [label], words = get_highlights(page)
        words_by_label[label] = " ".join(words)
    assert words_by_label == {
        "want-01": "want",
        "-": "not",
        "person": "Ann Lee",
        "name": "Ann Lee",
        '"Ann"': "Ann",
        '"Lee"': "Lee",
        "cat": "cats",
        "3": "three",
    }


def test_hovered_word_highlights_only_its_own_node(page, url):
    sign_in(page, url)
    show_graphs(page, SENTENCE, GRAPH)
    for word, label in (("not", "-"), ("three", "3"), ("want", "want-01")):
        page.locator(".word", has_text=word).hover()
        assert get_highlights(page) == [[label], [word]]
    page.locator(".node", has_text="person").hover()
    assert get_highlights(page) == [["person"], ["Ann", "Lee"]]


def test_each_failure_names_its_cause_and_keeps_the_results(page, model_directory, tmp_path):
    def assert_failure(text, cause):
        submit_text(page, text)
        expect(page.get_by_role("alert")).to_contain_text(cause)
        expect(page.locator(".sentence")).to_have_text("Go.")

    with start_server(model_directory, tmp_path / "log") as url:
        sign_in(page, url)
        assert_failure("  \n", "the text is blank")
        assert_failure("word " * 1500, "more than 1,024 tokens")
        page.get_by_label("Token").fill("wrong")
        assert_failure("Stop.", "rejected this token")
    assert_failure("Stop.", "does not respond")


def test_failed_drawing_is_retried(page, url):
    sign_in(page, url)
    page.route("**/draw", lambda route: route.abort(), times=2)
    show_graphs(page, SENTENCE, GRAPH)
    expect(page.locator(".drawing")).to_contain_text("No drawing")
    expect(page.locator(".node")).to_have_count(8)


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("page_name", ["playground", "draw"])
def test_wide_graph_fits_the_page_and_zooms(page, url, invoke_cli, tmp_path, page_name, width):
    page.set_viewport_size({"width": width, "height": 700})
    if page_name == "playground":
        sign_in(page, url)
        show_graphs(page, WIDE_SENTENCE, WIDE_GRAPH)
    else:
        (tmp_path / "wide.amr").write_text(f"# ::id {'0' * 200}\n# ::snt {WIDE_SENTENCE}\n{WIDE_GRAPH}\n")
        invoke_cli("draw", tmp_path / "wide.amr", "-o", tmp_path / "wide.html")
        page.goto((tmp_path / "wide.html").as_uri())
    expect(page.locator(".node")).to_have_count(41)
    box = page.locator("svg").bounding_box()
    assert box["x"] + box["width"] <= width and not has_horizontal_scroll(page)
    page.get_by_label("Zoom").check()
    assert page.locator("svg").bounding_box()["width"] > 2000 and not has_horizontal_scroll(page)


def test_feedback_is_beside_its_button_and_the_text_survives_a_reload(page, url):
    sign_in(page, url)
    show_graphs(page, SENTENCE, GRAPH, count=12)
    card = page.locator("article").last
    card.scroll_into_view_if_needed()
    expect(card.locator("svg")).to_be_visible()
    for button, message in (("Copy", "Copied."), ("Download", "Downloaded graph-1.11.amr.")):
        card.get_by_role("button", name=button).click()
        expect(card.get_by_text(message)).to_be_in_viewport()
    page.reload()
    expect(page.get_by_label("English text")).to_have_value(SENTENCE)


def test_json_downloads_are_corpora(page, url, tmp_path):
    sign_in(page, url)
    show_graphs(page, SENTENCE, GRAPH, count=2)
    page.get_by_label("Format").first.select_option("json")
    for name, count in (("Download", 1), ("Download all as JSON", 2)):
        with page.expect_download() as download:
            page.get_by_role("button", name=name, exact=True).first.click()
        download.value.save_as(tmp_path / "graphs.json")
        entries = list(read_corpus(tmp_path / "graphs.json"))
        assert [(entry.sentence, len(entry.graph.nodes)) for entry in entries] == [(SENTENCE, 4)] * count


def test_warnings_are_listed_as_text(page, url):
    sign_in(page, url)
    show_graphs(page, "Ask Ada.", "(a / ask-01)", warnings=["omitted name: <b>Ada</b>"])
    expect(page.get_by_role("list", name="Warnings")).to_have_text("omitted name: <b>Ada</b>")
