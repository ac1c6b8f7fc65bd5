"""The dashboard in real Chromium."""

import json
import os
import shutil
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from support.dashboard import running_dashboard
from support.project import CHECKOUT, MEMORY, Project
from support.requirements import require_program

pytestmark = pytest.mark.browser

QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--no-first-run", "--disable-quic"),
]
PAGES = (
    *("", "agents/billing", "agents/billing/history", "shared", "search?q=refunds", "history"),
    *("audit", "requests", "timeline", "use-cases", "use-cases/saved-baskets", "use-cases/returns"),
    *("pipelines", "schedules", "schedules/job?id=tidy", "teams", "recall"),
)
# What keeps a person from reading or using a page.
FAULTS = """() => {
  const found = [], all = selector => [...document.querySelectorAll(selector)];
  const rgb = colour => colour.match(/[\\d.]+/g).map(Number);
  const light = colour => rgb(colour).slice(0, 3).map(v => v / 255)
    .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = e => {
    const colour = getComputedStyle(e).backgroundColor;
    return rgb(colour).length > 3 ? behind(e.parentElement) : colour;
  };
  for (const e of all("body *")) {
    if (![...e.childNodes].some(n => n.nodeType == 3 && n.data.trim())) continue;
    const ratio = light(getComputedStyle(e).color) / light(behind(e));
    if (Math.max(ratio, 1 / ratio) < 4.5) found.push("faint: " + e.outerHTML);
  }
  for (const e of all("input:not([type=hidden]), select, textarea"))
    if (!e.labels.length && !e.ariaLabel) found.push("no label: " + e.outerHTML);
  for (const one of ["main", "h1", "nav[aria-label=Main]", ".side [aria-current]"])
    if (all(one).length != 1) found.push("not one " + one);
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (innerWidth >= 740 && texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/(?<!\\S)[A-Za-z]{2,20}(?!\\S)/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map(r => r.top)).size > 1) found.push("cut: " + word);
    }
  }
  if (document.documentElement.scrollWidth > innerWidth) found.push("too wide");
  return [...found, ...all(".note.bad").map(e => e.textContent)];
}"""


@pytest.fixture(scope="module")
def browser():
    chromium = require_program("chromium")
    is_root = os.name != "nt" and os.getuid() == 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=QUIET, chromium_sandbox=not is_root, timeout=180_000
        )


@pytest.fixture(scope="module")
def showcase(tmp_path_factory):
    place = Project(tmp_path_factory.mktemp("showcase") / "here")
    place.root.mkdir()
    done = place.run(sys.executable, CHECKOUT / "scripts/showcase.py", "../web-shop")
    assert done.returncode == 0, done.stderr
    return Project(place.root.parent / "web-shop")


@contextmanager
def opened(browser, project):
    """A page, which may ask nothing of another origin, and log no error."""
    asked, errors = [], []
    with running_dashboard(project) as server, browser.new_context() as context:
        context.set_default_timeout(120_000)
        context.on("request", lambda request: asked.append(request.url))
        context.on("console", lambda message: errors.append(message.text))
        page = context.new_page()
        server.visitor().caught_up("search?q=memory")
        page.goto(server.link)
        yield page
    origin = server.link.partition("?")[0]
    assert asked and [url for url in asked if not url.startswith(origin)] == []
    assert errors == []


def tab_to(page, words):
    for _ in range(80):
        page.keyboard.press("Tab")
        name = "e => (e.labels?.[0] ?? e).textContent.trim()"
        if page.locator(":focus").evaluate(name).startswith(words):
            ring = page.locator(":focus").evaluate("e => getComputedStyle(e).outline")
            assert "solid" in ring and "2px" in ring
            return
    pytest.fail(f"Tab never reached {words}")


def press(page, words):
    tab_to(page, words)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_every_page_is_legible_in_light_and_dark_and_in_a_narrow_window(browser, showcase):
    with opened(browser, showcase) as page:
        home, grounds = page.url, set()
        assert "token" not in home
        for path in PAGES:
            assert page.goto(home + path).status == 200
            for scheme, width in (("light", 1200), ("dark", 740), ("light", 340)):
                page.emulate_media(color_scheme=scheme)
                page.set_viewport_size({"width": width, "height": 700})
                assert page.evaluate(FAULTS) == [], (path, scheme, width)
                grounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(grounds) == 2


def test_the_keyboard_alone_answers_grants_undoes_and_writes_a_brief(browser, showcase, tmp_path):
    shutil.copytree(showcase.root, tmp_path / "shop", symlinks=True)
    project = Project(tmp_path / "shop")
    with opened(browser, project) as page:
        page.keyboard.press("Tab")
        assert page.locator(":focus").inner_text() == "Skip to the content"
        page.keyboard.press("Enter")
        press(page, "Waiting for you")
        tab_to(page, "Your answer")
        page.keyboard.type("4.2.0")
        press(page, "Answer")
        assert "Answered" in page.get_by_role("status").inner_text()
        press(page, "Grant and save")
        assert "Round tax" in project.read("data/agents/billing/core.md")
        press(page, "History")
        press(page, "Undo")
        press(page, "Undo it")
        assert "Round tax" not in project.read("data/agents/billing/core.md")
        press(page, "Use cases")
        tab_to(page, "Name")
        page.keyboard.type("wish-lists")
        tab_to(page, "Brief")
        page.keyboard.type("Share a list")
        press(page, "Start the pipeline")
        assert page.locator("[aria-current=step]").inner_text() == "design"
        press(page, "Requests")
        tab_to(page, "Refuse")
        page.keyboard.press("Shift+Tab")
        page.keyboard.type("Too much\n")  # Enter in a field must press no button.
        press(page, "Refuse")
        assert page.get_by_role("status").inner_text() == "Refused."
    events = json.loads(project.tierkeep("trail", "--json").stdout)["events"]
    answers = [(e["answer"], e.get("reply")) for e in events if e["kind"] == "answer"]
    assert answers == [("answered", "4.2.0"), ("granted", None), ("refused", "Too much")]


def test_every_form_that_changes_something_can_be_sent_twice(browser, showcase):
    with opened(browser, showcase) as page:
        home = page.url
        for path in (
            "history",
            "requests",
            "use-cases",
            "use-cases/gift-cards",
            "use-cases/returns",
        ):
            page.goto(home + path)
            forms = page.locator("form[method=post]")
            assert forms.count() == forms.locator("[name=showing]").count() > 0, path


def click(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).first.click()


def test_what_is_typed_outlasts_other_actions_until_it_is_used(browser, showcase, tmp_path):
    project = showcase.copy(tmp_path / "shop")
    with opened(browser, project) as page:
        home = page.url
        page.goto(f"{home}requests")
        page.get_by_label("Your answer").fill("4.2.0, <I> think")
        page.get_by_label("A reason for refusing").last.fill("Not yet")
        click(page, "Grant and save")
        click(page, "Dismiss")
        page.get_by_role("link", name="No, go back").click()
        assert page.get_by_label("Your answer").input_value() == "4.2.0, <I> think"
        assert page.get_by_label("A reason for refusing").last.input_value() == "Not yet"
        page.goto(f"{home}agents/billing")
        page.get_by_label("Something to remember").fill("Bill in eu\u00adros")
        page.get_by_label("Save it as").select_option("lesson")
        click(page, "Confirm")
        click(page, "Remove")
        click(page, "Remove it")
        click(page, "Remember")
        assert "Bill in euros" in project.read("data/agents/billing/long-term.md")
        assert page.get_by_label("Something to remember").input_value() == ""
        page.locator(".entry", has_text="in euros").get_by_role("link", name="Edit").click()
        assert page.evaluate(FAULTS) == []
        page.get_by_label("Its text").fill("Bill in pounds")
        click(page, "Confirm")
        click(page, "Save")
        assert "Bill in pounds" in project.read("data/agents/billing/long-term.md")


def test_a_button_that_ends_or_removes_something_asks_first(browser, project):
    project.remember("Use the blue queue")
    project.tierkeep("pipeline", "add", "use-case")
    project.tierkeep("pipeline", "start", "use-case", "gifts", "--brief", "Sell them")
    with opened(browser, project) as page:
        home = page.url
        for path, button, warning, yes in (
            ("history", "Undo", "The pipeline of gifts is running", None),
            ("use-cases/gifts", "Cancel the run", "cannot be resumed", "Cancel the run"),
            ("agents/default", "Remove", "Use the blue queue", "Remove it"),
        ):
            before = project.files()
            page.goto(home + path)
            click(page, button)
            assert warning in page.locator("main").inner_text()
            page.get_by_role("link", name="No, go back").click()
            assert page.url == home + path and project.files() == before
            if yes:
                click(page, button)
                click(page, yes)
                assert page.get_by_role("status").count() == 1 and project.files() != before


def test_markdown_is_rendered_and_can_run_or_load_nothing(browser, project):
    text = (
        "# Aim\n\nBe **brief** in __init__.py, as [the guide](https://example.com/g) says.\n\n"
        "- one\n- two\n\n| a | b |\n| -: | - |\n| 1 | 2 |\n\n"
        "![x](https://example.com/x.png) [y](javascript:alert(1)) [z](/x) <b>raw</b> &#x202E;\n\n"
        "[unseen]: https://example.com/unseen\n"
    )
    project.write("data/agents/USER.md", text)
    project.write("data/agents/MEMORY.md", text)
    project.tool("scope_open", {"scope": "gifts", "brief": text})
    with opened(browser, project) as page:
        home = page.url
        for path, part in (
            ("shared", "#USER"),
            ("shared", "#MEMORY"),
            ("use-cases/gifts", ".even"),
        ):
            page.goto(home + path)
            shown = page.locator(part)
            assert shown.locator("strong").all_inner_texts() == ["brief"]
            assert shown.locator(".prose td").count() == 2
            assert shown.locator("img, .prose b, .prose a:not([href^=https])").count() == 0
            for words in ("__init__.py", "<b>raw</b> &#x202E;", "[unseen]"):
                assert words in shown.inner_text()
            assert page.evaluate(FAULTS) == []


def test_memory_stays_text(browser, project):
    markup = '</textarea></pre>"><img src=x id=planted><script>alert(1)</script> {{ 7*7 }}'
    token = "ghp_" + "a1B2" * 9
    project.remember(f"marker {markup}")
    project.tool("scope_open", {"scope": "gifts", "brief": markup})
    project.tool("scope_record", {"scope": "gifts", "role": markup, "text": markup})
    project.before("bash", {"command": f"git push '{markup}' {token}"})
    project.write(".github/agents/a&b #1%.agent.md", "---\ndescription: Odd\n---\n")
    by_hand = f"- marker {markup} {token} left\u202eright {'w' * 900}\n"
    project.write(f"{MEMORY}/core.md", f"## {markup}\n{by_hand}")
    project.write(f"{MEMORY}/events.log", f"[2026-01-02 03:04] fix: {by_hand}")
    project.write("data/agents/USER.md", by_hand)
    with opened(browser, project) as page:
        home = page.url
        page.get_by_role("link", name="a&b #1%").click()
        assert page.locator("h1").inner_text() == "a&b #1%"
        for path in (
            *("agents/default", "shared", "history", "search?q=marker", "timeline"),
            *("requests?show=denied", "use-cases", "use-cases/gifts"),
        ):
            page.goto(home + path)
            assert markup in page.locator("main").inner_text(), path
            assert page.locator("#planted, script").count() == 0
            assert token not in page.content() and "\u202e" not in page.content()
            assert "too wide" not in page.evaluate(FAULTS), path
        page.goto(f"{home}agents/default")
        assert "left[U+202E]right" in page.locator("#core").inner_text()
