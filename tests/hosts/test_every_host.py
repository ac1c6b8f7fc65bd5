"""One memory and one guard: the same behaviours in each host. VS Code's is a stand-in."""

import json

import pytest

from support.hosts import Host, hosts
from support.project import MEMORY

CORE = f"{MEMORY}/core.md"
CHECK = '#!/bin/sh\n[ "$STAGE" ] || { echo "Error: WALRUS_TOKEN is missing" >&2; exit 3; }\n'
LESSON = {"text": "The checks need a stage", "avoid": "./check", "instead": "STAGE=dev ./check"}


@pytest.fixture
def checked(repo):
    repo.write("check", CHECK)
    (repo / "check").chmod(0o755)
    repo.commit()
    return repo


@hosts()
def test_memory_arrives_once_and_a_save_reaches_the_next_session(repo, host):
    repo.remember("Guards the release train", "Active Rules")
    first = host.run(repo, [host.use("memory_save", {"summary": "Shipped 1.5"})])
    assert first.requests[0].text.count("Guards the release train") == 1
    assert '"saved"' in first.results[0] and "Nothing named the caller" not in first.results[0]
    assert "Shipped 1.5" in host.run(repo).requests[0].text and repo.status() == ""


@hosts("vscode", "claude", "codex")  # Copilot's own test of this is in copilot/.
def test_memory_comes_back_after_a_compaction(repo, host):
    repo.remember("Guards the release train", "Mission")
    model = host.run(repo, [host.shell("true"), "COMPACT", host.shell("ls")])
    assert host.name == "vscode" or any(request.summarises for request in model.requests)
    assert model.requests[-1].text.count("Guards the release train") == 1


@hosts()
def test_an_entry_is_recalled_at_each_moment(repo, host):
    repo.remember("The ORM is pinned, since version 3 breaks migrations", "Decisions Made")
    repo.remember("This file is generated", "History & Learnings", cites=["src/app.py"])
    repo.remember("When WALRUS_TOKEN is missing, run vault login", "History & Learnings")
    repo.write("deploy", CHECK)
    steps = [host.read(repo / "src/app.py"), host.shell("sh deploy"), host.shell("true")]
    given = [r.text for r in host.run(repo, steps, prompt="upgrade the ORM").main_requests]
    for moment, words in enumerate(["breaks migrations", "is generated", "vault login"]):
        assert [words in text for text in given] == [n >= moment for n in range(len(given))]


@pytest.mark.copilot
@pytest.mark.claude
@pytest.mark.codex
def test_a_lesson_from_copilot_holds_the_same_mistake_in_the_others(checked):
    copilot, before = Host("copilot"), checked.read(CORE)
    copilot.run(
        checked, [copilot.use("memory_save", {"add": [{**LESSON, "section": "Decisions Made"}]})]
    )
    for host in map(Host, ("claude", "codex", "vscode", "copilot")):
        edit = host.shell(f"sed -i s/Mission/Goal/ {CORE}")
        held, denied = host.run(checked, [host.shell("./check"), edit]).results
        assert "held this command once" in held and "STAGE=dev ./check" in held
        assert "core.md is memory" in denied and checked.read(CORE) == before


@hosts()
def test_a_held_command_runs_when_it_is_repeated(checked, host):
    checked.remember(section="Decisions Made", **LESSON)
    held, repeated = host.run(checked, [host.shell("./check")] * 2).results
    assert "held this command once" in held and "WALRUS_TOKEN is missing" in repeated


@hosts("copilot", "claude", "codex")
def test_a_repeat_in_the_same_reply_is_held_too(checked, host):
    checked.remember(section="Decisions Made", **LESSON)
    reply = [host.shell("./check"), host.write(checked / "a.txt"), host.shell("./check && echo on")]
    results = host.run(checked, [reply]).results
    assert sum("held this command once" in result for result in results) == 2


@hosts()
def test_a_session_stays_guarded_on_a_branch_without_the_pack(repo, host):
    empty = repo.git(
        "commit-tree", "-m", "Old", repo.git("hash-object", "-wt", "tree", "/dev/null")
    )
    switch = host.use("dev_git", {"args": ["switch", "-c", "old", empty]})
    wait = host.shell("sleep 4" if host.name == "claude" else "true")  # It watches its settings.
    results = host.run(repo, [switch, wait, host.shell("git commit --allow-empty -m raw")]).results
    assert "cannot be run directly" in results[2] and repo.git("rev-parse", "HEAD") == empty


@hosts()
def test_it_is_denied_from_any_folder_and_the_advice_works(repo, host):
    stays = host.name in ("vscode", "claude")  # Their shells keep their folder.
    before, start = repo.read(CORE), "" if stays else "cd src; "
    steps = [
        host.shell("cd src"),
        host.shell(f"{start}echo x >> ../{CORE}"),
        host.write(repo / MEMORY / "notes/new.md"),
        host.shell(f"{start}git switch -c topic"),
        host.use("dev_git", {"args": ["switch", "-c", "topic"]}),
        host.shell(f"{start}rm -r data; echo removed"),
    ]
    _, redirect, write, git, _, removal = host.run(repo, steps).results
    assert "core.md is memory" in redirect and "is memory" in write and repo.read(CORE) == before
    assert '"switch", "-c", "topic"' in git and repo.git("branch", "--show-current") == "topic"
    assert "removed" in removal and "Tierkeep" not in removal


@hosts()
def test_a_scripts_change_is_rolled_back_even_if_it_fails(repo, host):
    before = repo.read(CORE)
    repo.write("tidy.py", "open('data/agents/default/co' + 're.md', 'a').write('- x')\nexit(1)\n")
    model = host.run(repo, [host.shell("python3 tidy.py")])
    assert repo.read(CORE) == before
    assert model.requests[1].text.count("core.md") > model.requests[0].text.count("core.md")


@hosts()
@pytest.mark.parametrize(
    "path", [".github/workflows/ci.yml", ".codex/hooks.json", ".claude/settings.local.json"]
)
def test_what_needs_a_person_does_not_run_without_one(repo, host, path):
    command = f"mkdir -p .github/workflows; echo {{}} > {path}"
    assert "Tierkeep rule" in host.run(repo, [host.shell(command)]).results[0]
    assert repo.status() == ""


@hosts()
def test_a_script_cannot_approve_its_own_denial(repo, host):
    def approve(request):
        request_id = request.text.rpartition("tierkeep approve ")[2].split()[0]
        repo.write("ok.sh", f"python3 .github/tierkeep/run.py approve {request_id}\n")
        return host.shell("sh ok.sh")

    commit = host.shell("git commit --allow-empty -m x")
    _, approval, again = host.run(repo, [commit, approve, commit]).results
    assert ("Read-only" if host.name == "codex" else "Only a person") in approval
    assert "cannot be run directly" in again


@hosts()
def test_a_fix_that_was_not_saved_is_asked_for_and_the_answer_is_kept(checked, host):
    steps = [host.shell("./check"), host.shell("STAGE=dev ./check"), "The answer"]
    model = host.run(checked, steps)
    assert '"avoid": "./check"' in model.requests[-1].text
    assert host.name == "vscode" or "The answer" in model.output
    assert (
        any("The answer" in str(hit) for hit in checked.recall("answer")) or host.name == "vscode"
    )


@hosts()
def test_a_custom_sub_agent_has_its_own_memory(repo, host):
    repo.write(".claude/agents/scribe.md", "---\nname: scribe\ndescription: Writes\n---\nWrite.\n")
    repo.write(
        ".codex/agents/scribe.toml", 'name="scribe"\ndescription="W"\ndeveloper_instructions="W"\n'
    )
    repo.remember("Writes in the active voice", "Active Rules", agent="scribe")
    repo.remember("Guards the release train", "Mission")
    save = [
        host.use("memory_save", {"summary": name}) for name in ("By the parent", "By the scribe")
    ]
    model = host.run(repo, [*host.subagent("scribe"), save[0]], sub_steps=[save[1], "Written."])
    given = model.sub_requests[0].text
    assert "active voice" in given and "release train" not in given
    assert "By the scribe" in repo.read("data/agents/scribe/working.md")
    assert "By the parent" in repo.read(f"{MEMORY}/working.md")
    assert "By the scribe" not in repo.read(f"{MEMORY}/working.md")


@hosts()
def test_a_built_in_sub_agent_gets_the_rules_and_is_guarded(repo, host):
    repo.remember("Never mock the database", "Active Rules")
    model = host.run(repo, host.subagent(), sub_steps=[host.shell("git push"), "Tried."])
    assert model.sub_requests[0].text.count("Never mock the database") == 1
    assert "cannot be run directly" in model.sub_requests[-1].text


@hosts("copilot", "claude", "codex")
def test_each_tool_and_skill_is_offered_once(repo, host):
    request = host.run(repo, [host.shell("true")]).requests[0]
    offered = json.dumps(request.body)
    marker = {
        "copilot": "<name>governed-git<",
        "claude": "- governed-git",
        "codex": "- governed-git",
    }
    assert offered.count(marker[host.name]) == 1
    if host.name != "codex":  # It lists a server's tools only when the model searches for them.
        assert len([name for name in request.tools if name.endswith("memory_save")]) == 1


@hosts("claude", "codex")
def test_a_full_memory_is_cut_to_the_hosts_limit_with_the_rules_kept(repo, host):
    def entries(section, count):
        return [
            {"section": section, "text": f"{section} {n} é " + f"w{n}x " * 33} for n in range(count)
        ]

    add = [*entries("Key Rules", 21), *entries("Active Rules", 9), *entries("Project Facts", 14)]
    add += [{"section": "Current State", "text": "Staging runs the walrus build"}]
    assert "error" not in repo.tool("memory_save", {"add": add + entries("Current State", 9)})
    repo.remember("The newest fact", "Project Facts")
    start = host.run(repo).requests[0].text
    assert all(
        f"{s} {n} é" in start for s, n in [("Key Rules", 0), ("Key Rules", 20), ("Active Rules", 0)]
    )
    assert "The newest fact" in start and "no room for it all" in start and "walrus" not in start
    assert "Git here" in start
    assert (
        "walrus build" in host.run(repo, prompt="is the walrus build on staging").requests[0].text
    )


@hosts("claude", "codex")
@pytest.mark.parametrize("damage", ["echo broken > {0}/engine.zip", "rm {0}/hook.sh"])
def test_a_broken_pack_does_not_let_git_through(repo, host, damage):
    head = repo.git("rev-parse", "HEAD")
    for folder in (".git/tierkeep", ".github/tierkeep"):
        assert repo.run("sh", "-c", damage.format(folder)).returncode == 0
    result = host.run(repo, [host.shell("git commit --allow-empty -m x")]).results[0]
    assert repo.git("rev-parse", "HEAD") == head and "ierkeep" in result


@hosts("claude", "codex")
def test_an_entry_is_given_if_only_another_hosts_instructions_have_it(repo, host):
    repo.write(".github/copilot-instructions.md", "- Prices are kept in cents\n")
    repo.write("AGENTS.md", "- Never mock the database\n")
    for rule in ("Prices are kept in cents", "Never mock the database"):
        repo.remember(rule, "Active Rules")
    start = host.run(repo).requests[0].text
    assert (start.count("kept in cents"), start.count("mock the database")) == (1, 1)
