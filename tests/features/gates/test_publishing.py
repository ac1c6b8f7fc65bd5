"""The publishing gate."""

import http.server
import socket
import threading

import pytest

from support.copilot import copilot, create, task, use
from support.doc_examples import example
from support.gates import GatedRepo, suggested_reviews
from support.project import request_in
from tierkeep.features.gates.publishing import links, sources, web
from tierkeep.features.gates.publishing import problems as checking
from tierkeep.install.policy_compiler import compile_policy

pytestmark = pytest.mark.slow

POLICY, POST = example("gates.md", "Check what is published"), "site/post.md"
PART = compile_policy(POLICY.encode())["parts"]["publishing"]
GUIDE = "# Guide\n\n## Set `up`, now!\n\n## Twice\n\n## Twice\n\n<a id='own'></a>\n"


@pytest.fixture(autouse=True)
def no_way_out(monkeypatch):
    """Even a broken gate reaches only the test's own server: `localhost` may also mean ::1."""
    look_up = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        assert host in ("127.0.0.1", "localhost"), f"{host} was looked up"
        return look_up("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture
def team(project, monkeypatch):
    return GatedRepo(project, monkeypatch, POLICY, "editor")


def site(text, name=POST):
    files = {name: text, "site/my guide.md": GUIDE, "site/a/index.html": "", "notes/call.md": ""}
    return links.Site(files, lambda one: files[one].encode(), "site")


def problems(text, name=POST):
    return sorted({(p.line, p.kind) for p in checking.file_problems(PART, site(text, name), name)})


@pytest.mark.copilot
def test_in_a_real_session_a_page_is_checked_mended_reviewed_and_committed(team, project):
    project.write(POST, example("gates.md", "Check what is published", 1))
    mend = "edit", {"path": str(project / POST), "old_str": project.read(POST), "new_str": "# Hi\n"}
    review = {"kind": "review", "paths": ["site"], "verdict": "approve", "text": "Fine."}
    commit = use("dev_commit", {"message": "Publish", "paths": ["site"]})
    steps = [use("content_check", {}), commit, mend, create(project / "site/b.md", "# B\n"), commit]
    steps += [task("editor"), use("content_check", {}), use("review_record", review), "Fine."]
    said = [r.text for r in copilot(project, [*steps, commit, "Done."]).requests]
    for words in ("placeholder `TODO`", "banned name `Project Falcon`", "link `guide.md`"):
        assert said[1].count(words) == 1 and said[2].count(words) == 2
    assert "needs a review of site/b.md, site/post.md" in said[5]
    assert project.git("show", f"HEAD:{POST}") == "# Hi"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        *[
            (t, "placeholder")
            for t in (
                "TODO write it",
                "It costs $XX.",
                "Due: TBD",
                "Lorem\nipsum",
                "Hi [Your Name]",
                "<!-- FIXME: x -->",
                "Dear {{ name }}",
                "<YOUR_KEY>",
                "See [link here]",
                "Pricing: coming soon!",
                "(To be expanded.)",
                "| a | To be added |",
                "_Coming soon_",
                "This page is under construction.",
                "This section is to be written later",
            )
        ],
        *[
            (t, "banned")
            for t in (
                "project-falcon",
                "`PROJECT_FALCON`",
                "Project Fal**con**",
                "Project&nbsp;Falcon",
                "Project Fal\u00adcon",
            )
        ],
        *[
            (t, "link")
            for t in (
                "[a](b.md)",
                "![a](/b.png)",
                "[a](#no)",
                "[a](my%20guide.md#twice-2)",
                "[a]()",
                "<a href='../../x'>a</a>",
                "[a][r]\n\n[r]: My%20Guide.md",
            )
        ],
        ("    ghp_" + "a1B2" * 9, "secret"),
    ],
)
def test_each_fault_is_found_at_its_line(text, kind):
    assert problems(f"# Title\r\n\r\n{text}\r\n") == [(3, kind)]


@pytest.mark.parametrize(
    "text",
    [
        "Keep a TODO list. Todo es posible. The input's placeholder text is grey.",
        "TODO lists are short.",
        "Wait for the file to be written. The bridge was under construction in 1932.",
        "This section needs\nto be expanded.",
        "The archive needs to be expanded. Values to be added to the list come first.",
        "`TODO: x` and <code>TBD</code>\n\n```\n# TODO: [a](b.md) {{ x }}\n```\n\n    FIXME: y",
        "Project Falconry, {{ site.url }}, ${{ github }}, Super Bowl XXX, - [ ] and [x]",
        "[Click here](a/) [Your account](/a) [b](<my guide.html#set-up-now>) [c](#top)",
        "[a](my%20guide#twice-1) [b](my%20guide.md?x=1#own) [c](mailto:a@example.com) [d](..)",
        "A claim.[^1]\n\n[^1]: Ibid.",
    ],
)
def test_code_and_ordinary_prose_raise_no_alarm(text):
    assert problems(text) == []


def test_html_and_other_files():
    page = "<pre>TODO: x</pre>\n<p>Project <b>Falcon</b></p>\n<img src=x.png alt='TBD'>"
    assert problems(page, "site/x.html") == [(2, "banned"), (3, "link"), (3, "placeholder")]
    assert problems("// TODO: x", "site/project_falcon.js") == [(0, "banned")]
    assert problems("x" * 2_000_001) == [(0, "unreadable")]


@pytest.mark.parametrize(
    ("text", "tiers"),
    [
        ("[a](https://docs.python.org/3) https://example.com/x.", [1, 3]),
        ("See HTTPS://u@a.Wiki.corp.example:8/x", [4]),
        ("[a](https://wiki.corp.example.com)", [3]),
        ("[a](../notes/call.md)", [5]),
        (
            "---\nsources: [notes/call.md, {url: 'https://wiki.corp.example', tier: 1}]\n---\n",
            [4, 5],
        ),
        ("<!-- source: a call with support (tier 4) -->", [4]),
        (f"---\n{example('gates.md', 'Keep confidential sources out')}---\n", [4, 5]),
    ],
)
def test_sources_get_their_tiers(text, tiers):
    found, faults = sources.classify(PART, site(text), POST, site(text).page(POST))
    assert (sorted(found.values()), faults) == (tiers, [])


def test_a_source_without_a_tier_or_unreadable_is_a_problem():
    for listed in ("[A friend]", "[{name: x, tier: 9}]", "[a: b: c"):
        assert problems(f"---\nsources: {listed}\n---\n") == [(0, "source")]


def test_a_commit_may_not_break_links_or_lean_on_what_it_leaves_out(team, project):
    project.write("site/guide.md", GUIDE)
    project.write(POST, "[a](guide.md#twice-1)\n")
    assert "neither committed nor among" in team.commit(POST)["error"]
    project.commit()
    project.write("site/guide.md", "# Guide\n")
    assert f"{POST}:1: the link `guide.md#twice-1` names no" in team.commit("site")["error"]
    (project / "site/guide.md").unlink()
    (project / "site/readme.txt").symlink_to("../README.md")
    assert [p["path"] for p in team.commit("site")["problems"]] == [POST, "site/readme.txt"]


def test_a_grant_for_a_source_is_used_only_by_a_commit_that_is_made(team, project):
    project.write(POST, "[a](https://wiki.corp.example/x)\n")
    refused = team.call("content_check", {})["error"]
    assert "(tier 4)" in refused and "use public sources" in refused
    assert team.call("content_check", {}, "editor")["requests"] == [request_in(refused)]
    assert project.tierkeep("approve", request_in(refused)).returncode == 0
    checked = team.call("content_check", {})
    assert not checked["ready"] and "needs a review" in team.commit("site")["error"]
    team.call("review_record", suggested_reviews(checked["next"])[0], "editor")
    assert team.call("content_check", {"paths": ["site"]}) == {"checked": [POST], "ready": True}
    project.write(".git/hooks/pre-commit", "#!/bin/sh\nrm $0; exit 1\n")
    (project / ".git/hooks/pre-commit").chmod(0o755)
    assert "git commit failed" in team.commit("site")["error"] and "commit" in team.commit("site")
    project.write(POST, "[b](https://wiki.corp.example/x)\n")
    assert "error" not in team.call("content_check", {})
    team.call("dev_sync", {"action": "uncommit"})
    assert "A person must agree" in team.call("content_check", {})["error"]


def test_after_two_rounds_of_fixes_a_person_decides(team, project):
    for number in range(3):
        project.write(POST, f"Draft {number}\n")
        assert "needs a review" in team.commit("site")["error"]
        result = team.review(POST, verdict="changes")
        assert ("next" in result) == (number == 2)
    request = request_in(result["next"])
    team.review(POST)
    assert team.commit("site")["requests"] == [request]
    assert project.tierkeep("approve", request).returncode == 0
    assert "commit" in team.commit("site")
    project.write(POST, "Later\n")
    team.review(POST)
    assert "commit" in team.commit("site")


@pytest.fixture
def server():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.path)
            self.send_response({"/ok": 200, "/gone": 404}.get(self.path, 302))
            host = "localhost" if self.path == "/away" else "127.0.0.1"
            self.send_header("Location", f"http://{host}:{running.server_port}/ok")
            self.end_headers()

    seen = []
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever).start()
        yield f"http://127.0.0.1:{running.server_port}", seen
        running.shutdown()


def test_web_links_are_tried_on_request_and_private_ones_only_if_listed(team, project, server):
    base, seen = server
    project.write(
        POST, "".join(f"[a]({base}/{path})\n" for path in ("ok", "moved", "gone", "away"))
    )
    assert "error" not in team.call("content_check", {})
    assert team.call("content_check", {"web": True})["error"].count("private address") == 4
    assert seen == []
    project.set_policy(POLICY + "  private_hosts: [127.0.0.1]\n  web_links: true\n")
    refused = team.commit("site")
    assert [problem["line"] for problem in refused["problems"]] == [3, 4]
    assert "answers 404" in refused["error"] and seen.count("/ok") == 2


def test_which_addresses_are_public():
    private = "10.0.0.1 169.254.0.1 100.64.0.1 0.0.0.0 ::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1"
    assert [a for a in [*private.split(), "1.2.3.4"] if web.is_public(a)] == ["1.2.3.4"]
