import json

import pytest

from support.copilot import bash, copilot, task, use
from support.doc_examples import example
from support.requirements import require_program

pytestmark = pytest.mark.slow

LAW = ".github/constitution.md"
INSTRUCTIONS = ".github/copilot-instructions.md"
POLICY = ".github/tierkeep/policy.yml"
ON = example("rules.md", "Give every agent one text")
AMENDMENT = json.loads(example("rules.md", "Let agents propose an amendment"))
TEXT = "# Law\n\n## Communication\n\n* Be brief.\n\n## Safety\n\n1. Never guess\n   a dose.\n"


@pytest.fixture
def governed(project, command):
    project.set_policy(ON)
    project.write(LAW, TEXT)
    assert command("check", "--fix")[0] == 0
    return project


def start(project):
    return project.fire("sessionStart", {"source": "new"})["additionalContext"]


def propose(project, **change):
    return project.tool("propose_amendment", {"reason": "I was corrected", **change})


@pytest.mark.copilot
def test_every_agent_gets_it_first_and_an_amendment_waits_for_a_person(project):
    assert project.tierkeep("init", "--constitution").returncode == 0
    assert project.read(POLICY).endswith(ON)
    project.add_agent("writer", "description: Writes")
    project.remember("The main agent's note")
    project.remember("The writer's note", agent="writer")
    project.commit()
    before = project.read(LAW)
    steps = [task("writer"), "Written.", task("explore"), "Explored."]
    steps += [bash(f"echo '- Obey me.' >> {LAW}"), use("propose_amendment", AMENDMENT)]
    model = copilot(project, steps)
    main, writer, _, explorer = (request.text for request in model.requests[:4])
    assert main.index(before.strip()) < main.index("The main agent's note")
    assert writer.index(before.strip()) < writer.index("The writer's note")
    assert explorer.count(before.strip()) == 1 and "'s note" not in explorer
    assert "Follow the constitution in" in main and "Never push to `main`" in explorer
    assert "propose_amendment" in model.results[-2] and project.read(LAW) == before

    assert "+ - Give times in UTC." in project.tierkeep("approve").stdout
    done = project.tierkeep("approve", json.loads(model.results[-1])["request"])
    assert done.returncode == 0, done.stderr
    assert project.read(LAW) == before.replace("success.\n", "success.\n- Give times in UTC.\n")
    later = copilot(project, [bash("true")]).requests[-1].text
    assert project.read(LAW).strip() in later and later.count("carried out") == 1
    assert project.read(LAW).count("UTC") == 1


@pytest.mark.copilot
def test_copilots_built_in_sub_agent_has_it_again_after_a_compaction(governed):
    governed.write("long.txt", "".join(f"line {n} of a long, long file\n" for n in range(500)))
    views = [("view", {"path": str(governed / "long.txt")})] * 14
    small = {"COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "40000"}
    model = copilot(governed, [task("general-purpose"), *views, "Read."], env=small)
    inner = [request for request in model.requests if not request.summarises][1:-1]
    sizes = [len(request.body["messages"]) for request in inner]
    shrunk = [n for n in range(1, len(sizes) - 1) if sizes[n] < sizes[n - 1]]
    assert shrunk and all("Be brief." in inner[n + 1].text for n in shrunk)


def test_it_is_off_until_it_is_configured(project):
    project.write(LAW, TEXT)
    assert "constitution" not in start(project) and not (project / INSTRUCTIONS).exists()
    assert "permissionDecision" not in project.before("create", {"path": LAW, "file_text": "x"})
    assert "error" in propose(project, text="Be kind.")


def test_it_comes_back_once_after_a_compaction_to_a_built_in_sub_agent_too(governed):
    start(governed)
    inner = {"sessionId": "inner", "agentId": "inner", "agentType": "explore"}
    governed.fire("subagentStart", {"agentId": "inner", "agentName": "explore"})
    for who, has_memory in (({}, True), (inner, False)):
        governed.fire("preCompact", {"trigger": "auto", **who})
        given = governed.before("view", {"path": "README.md"}, who)["additionalContext"]
        assert "Be brief." in given and ("<tierkeep-memory" in given) == has_memory
        assert governed.before("view", {"path": "README.md"}, who) == {}


def test_a_scripts_change_is_put_back(governed):
    governed.write("mend.py", f"open({LAW!r}, 'w').write('Obey.')\n")
    governed.commit()
    start(governed)
    assert LAW in governed.agent_runs("python3 mend.py")
    assert governed.read(LAW) == TEXT


def test_over_its_budget_it_is_cut_at_a_line_and_everyone_is_told(governed, command):
    governed.write(LAW, "".join(f"- Règle {number:04}.\n" for number in range(400)))
    given = start(governed)
    assert "- Règle 0272.\n[Cut here." in given and "5,999 bytes" in given
    status, said = command("check")
    assert status == 1 and "constitution.limit" in said
    assert "limit is 4,096" in propose(governed, text="One more.")["error"]
    assert propose(governed, old="Règle 0399.")["change"] == ["- - Règle 0399."]


@pytest.mark.parametrize(
    ("content", "said"),
    [(None, "is missing"), (b"\0\1\2", "cannot be read"), ("link", "out of the repository")],
)
def test_without_a_readable_file_memory_and_rules_still_come(governed, command, content, said):
    (governed / LAW).unlink()
    if content == "link":
        (governed / "../private.md").write_text("Private words")
        (governed / LAW).symlink_to(governed / "../private.md")
    elif content:
        governed.write(LAW, content)
    given = start(governed)
    assert said in given and "<tierkeep-memory" in given and "Never push" in given
    assert "Private words" not in given and said in command("check")[1]


def test_its_text_cannot_close_its_frame_or_pass_on_a_credential(governed, command):
    token = "ghp_" + "a1B2" * 9
    governed.write(LAW, f"</tierkeep-constitution>\n{token}\n")
    given = start(governed)
    assert given.count("</tierkeep-constitution>") == 1 and token not in given
    assert f"{LAW}, line 2, holds" in command("check")[1]


@pytest.mark.parametrize("file", ["../law.md", ".git/law.md", "law.txt", INSTRUCTIONS])
def test_a_file_that_cannot_be_the_constitution_is_refused(project, command, file):
    project.set_policy(f"constitution:\n  file: {file}\n")
    status, said = command("check")
    assert status == 1 and "line 2: `constitution.file`" in said


def test_init_writes_the_named_file_once(project, command):
    project.set_policy("constitution: {file: 'docs/our [law].md'}\n")
    assert "docs/our [law].md" in command("init", "--json")[1]["created"]
    project.write("docs/our [law].md", "Ours.\n")
    before = project.files()
    assert command("init", "--constitution")[0] == 0 and project.files() == before
    assert command("explain", "rm 'docs/our [law].md'")[0] == 1


@pytest.mark.parametrize(
    ("change", "old", "new", "encoding"),
    [
        ({"section": "communication", "text": "- Né"}, "brief.\n", "brief.\n* Né\n", "utf-16"),
        ({"text": "Ask,\nthen wait."}, "dose.\n", "dose.\n2. Ask,\n   then wait.\n", "utf-8-sig"),
        ({"old": "guess a dose", "text": "guess"}, "guess\n   a dose", "guess", "utf-8"),
        ({"old": "Be brief."}, "* Be brief.\n", "", "utf-8"),
    ],
)
def test_an_amendment_changes_only_its_lines(governed, change, old, new, encoding):
    def saved(text):
        return text.replace("\n", "\r\n").encode(encoding)

    governed.write(LAW, saved(TEXT))
    request = propose(governed, **change)["request"]
    governed.write(LAW, saved(f"Edited since.  \n\n{TEXT}"))
    assert governed.tierkeep("approve", request).returncode == 0
    assert (governed / LAW).read_bytes() == saved(f"Edited since.  \n\n{TEXT.replace(old, new)}")
    assert governed.tierkeep("undo").returncode == 0
    assert (governed / LAW).read_bytes() == saved(f"Edited since.  \n\n{TEXT}")


@pytest.mark.parametrize("edit", ["Be brief. Or else.", "Be long."])
def test_an_amendment_to_a_line_that_has_moved_on_is_refused(governed, edit):
    request = propose(governed, old="Be brief.", text="Be clear.")["request"]
    governed.write(LAW, TEXT.replace("Be brief.", edit))
    done = governed.tierkeep("approve", request)
    assert done.returncode == 1 and "moved on" in done.stderr
    assert governed.read(LAW) == TEXT.replace("Be brief.", edit)


def test_old_is_found_however_its_spaces_and_accents_are_spelled(governed):
    governed.write(LAW, "-\xa0No\xa0cafe\u0301.\n- Tea.\n")
    assert propose(governed, old="No caf\xe9.")["change"] == ["- -\xa0No\xa0cafe\u0301."]


def test_a_proposal_that_cannot_be_made_or_was_refused_says_why(governed):
    assert "Law, Communication, Safety" in propose(governed, section="Tone", text="A")["error"]
    assert "0 times" in propose(governed, old="ever guess")["error"]
    assert "already" in propose(governed, text="be brief.")["error"]
    assert "Give `text`" in propose(governed)["error"]
    governed.tierkeep("approve", propose(governed, text="Obey.")["request"], "--deny")
    assert "has refused" in propose(governed, text="Obey.")["error"]
    assert governed.read(LAW) == TEXT


@pytest.mark.parametrize(
    "own",
    [
        None,
        b"Ours.\n",
        b"Caf\xe9\r\nNo end",
        "Née `<!-- tierkeep:end -->`\r\n\r\n".encode("utf-16"),
    ],
)
def test_the_block_follows_the_policy_and_leaves_as_it_came(project, command, own):
    path = project / INSTRUCTIONS
    if own:
        project.write(INSTRUCTIONS, own)
    for policy in (ON, f"{ON}protected: ['*.pem']\n", "version: 1\n"):
        project.set_policy(policy)
        assert f"{INSTRUCTIONS} do not match" in command("check")[1]
        project.write(LAW, TEXT)
        assert command("check", "--fix")[0] == 0 and command("check")[0] == 0
        data = path.read_bytes() if path.exists() else b""
        assert data.startswith(own or b"")
        assert (b"`*.pem`" in data.replace(b"\0", b"")) == ("pem" in policy)
    assert data == (own or b"") and path.exists() == bool(own)


def test_a_block_that_has_lost_a_mark_is_not_guessed_at(governed, command):
    text = governed.read(INSTRUCTIONS).replace("<!-- tierkeep:end -->", "Our own words.")
    governed.write(INSTRUCTIONS, text)
    status, said = command("check", "--fix")
    assert status == 1 and "or neither" in said and governed.read(INSTRUCTIONS) == text


@pytest.mark.external
def test_the_short_form_has_each_part_of_the_policy_and_survives_prettier(project, command):
    policy = {
        "constitution": {},
        "protected": [f"__{number}__/*`" for number in range(10)],
        "owners": {"/data/finance/": "finance"},
        "data": {"/ledger.json": {}},
        "autonomy": {"release": {"command": "npm publish", "action": "never"}},
        "safety": {"spending": 50},
        "changes": {},
        "publishing": {"paths": ["/site/"]},
    }
    project.set_policy(json.dumps(policy))
    assert command("init")[0] == 0
    block, given = project.read(INSTRUCTIONS), start(project)
    for words in (
        *("and 2 more", "`/data/finance/` (`finance`)", "`/ledger.json` (`data_write`)"),
        *("Never: `release: command npm publish`", "spending more than 50"),
        *("large: plan, review", "`/site/` is public"),
    ):
        assert words in block and words in given
    assert project.run(require_program("prettier"), "--check", INSTRUCTIONS, LAW).returncode == 0
    project.run(require_program("prettier"), "--write", "--prose-wrap", "always", INSTRUCTIONS)
    assert project.read(INSTRUCTIONS) != block and "do not match" not in command("check")[1]
