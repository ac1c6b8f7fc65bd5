"""The check after a call, in the real Copilot CLI."""

from projects import MEMORY
from sessions import bash, copilot, save

CORE = f"{MEMORY}/core.md"


def test_a_scripts_damage_is_put_back_and_a_save_beside_it_stands(project):
    project.write("Makefile", f"tidy:\n\tsleep 0.5; echo x >> {CORE}; rm -r .github; exit 3\n")
    project.commit()
    model = copilot(
        project,
        [lambda request: [bash("make tidy"), save({"summary": "Kept"})(request)], bash("git push")],
    )
    assert "Tierkeep put back" in model.requests[1].text
    assert project.git("status", "--porcelain", "-uno") == f" M {MEMORY}/working.md"
    assert "Kept" in project.read(f"{MEMORY}/working.md")
    assert "Tierkeep rule: raw-git" in model.results[2]


def test_what_a_background_command_does_is_reported_and_its_end_is_noticed(project):
    project.write("job.sh", f"sleep 2; echo x >> {CORE}")
    project.commit()
    model = copilot(project, [bash("sh job.sh", mode="async"), "Started."])
    assert "core.md changed while a background command ran" in model.requests[-1].text
    assert list((project / ".git/tierkeep/calls").iterdir()) == []
