import re
import subprocess
import sys

from support.project import CHECKOUT

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md"]
PAGES += [*CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("safety/*.md")]


def prose(page):
    return re.sub(r"^(```+).*?^\1$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def test_generated_files_are_up_to_date():
    argv = [sys.executable, CHECKOUT / "scripts/generate.py", "--check"]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w./-]+\.md)#?([\w-]*)\)", prose(page)):
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in ["", *anchors], (page, target)
    readme = PAGES[0].read_text()
    assert [p for p in PAGES[1:] if f"({p.relative_to(CHECKOUT).as_posix()})" not in readme] == []


def test_every_benchmark_is_published():
    page = (CHECKOUT / "docs/benchmarks.md").read_text()
    scripts = {path.stem for path in CHECKOUT.glob("benchmarks/*.py")} - {"all", "rig"}
    assert set(re.findall(r"<!-- (?!end)(\w+) -->\n\n(?!<!--)\S", page)) == {*scripts, "machine"}
