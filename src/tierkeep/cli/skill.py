"""`tierkeep skill`."""

from __future__ import annotations

import dataclasses
import json
from argparse import ArgumentParser

from tierkeep.approvals.human_check import require_human
from tierkeep.cli import install_libraries, shared_arguments
from tierkeep.cli.diagnostics import Diagnostic, report
from tierkeep.cli.shared_arguments import Options
from tierkeep.features.skills import triggers
from tierkeep.features.skills.discovery import SkillCatalog
from tierkeep.hooks.dry_run import DryRun
from tierkeep.install import new_skill
from tierkeep.policy import current
from tierkeep.workspace import libraries
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, locate, locate_pack
from tierkeep.workspace.suggestions import suggestion
from tierkeep.workspace.text.sanitizer import one_line, printable

_ACTIONS = {
    "new": "write a skill's file, with references/ and scripts/",
    "add": "copy a skill from a git URL or a path, or update it and keep your edits",
    "list": "list the skills, and whether Copilot loads each",
    "match": "show which skills a phrase should load",
    "lint": "find what is wrong with the skills",
}
_LONGEST_PHRASE = 2000


def arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    parsers = {
        name: actions.add_parser(name, help=summary, description=shared_arguments.sentence(summary))
        for name, summary in _ACTIONS.items()
    }
    parsers["new"].add_argument("name", metavar="NAME", help="in lower case, such as release-notes")
    parsers["new"].add_argument(
        "--description", metavar="TEXT", help="what it does, and when to load it"
    )
    parsers["add"].add_argument("source", metavar="SOURCE", help="a git URL, or a folder")
    parsers["add"].add_argument("--name", help="which skill, if the source has several")
    parsers["add"].add_argument(
        "--replace", action="store_true", help="switch a skill that you have to this source"
    )
    parsers["match"].add_argument(
        "phrase", metavar="PHRASE", nargs="+", help="what a person might say"
    )
    parsers["lint"].add_argument("names", metavar="NAME", nargs="*", help="(default: every skill)")
    for action in parsers.values():
        action.add_argument("--json", action="store_true", help="report as JSON")


def _new(repo: Repo, options: Options) -> int:
    paths = new_skill.add(repo, options.name, options.description)
    if options.json:
        print(json.dumps({"name": options.name, "written": paths}))
        return 0
    for path in paths:
        print(f"  {'updated' if path.endswith('.gitignore') else 'created'}  {path}")
    print(f"\nWrite its steps, then run: tierkeep skill lint {options.name}")
    return 0


def _list(catalog: SkillCatalog, options: Options) -> int:
    rows = [
        {
            "name": skill.name,
            "path": skill.path,
            "description": skill.description,
            "triggers": triggers.phrases(skill),
            "bytes": len(skill.text.encode()),
            "loaded": skill in catalog.loaded,
        }
        for skill in catalog.skills
    ]
    if options.json:
        print(json.dumps({"skills": rows}))
        return 0
    width = max([len(one_line(skill.name, 64)) for skill in catalog.skills], default=0)
    for skill in catalog.skills:
        unloaded = f"NOT LOADED: {skill.path}. `tierkeep skill lint` says why."
        summary = (
            one_line(skill.description, 100) if skill in catalog.loaded else printable(unloaded)
        )
        print(f"{one_line(skill.name, 64):<{width}}  {summary}")
    if not rows:
        print("There are no skills. `tierkeep skill new NAME` starts one.")
    return 0


def _match(catalog: SkillCatalog, options: Options) -> int:
    phrase = " ".join(options.phrase)
    if not phrase.strip() or len(phrase) > _LONGEST_PHRASE:
        raise Refusal(f"Give a phrase of 1 to {_LONGEST_PHRASE:,} characters.")
    found = triggers.match(catalog.loaded, phrase)
    if options.json:
        rows = [
            {"name": m.skill.name, "path": m.skill.path, "score": m.score}
            | {"trigger": m.trigger, "words": m.words}
            for m in found
        ]
        print(json.dumps({"phrase": phrase, "matches": rows}))
        return int(not found)
    for one in found:
        why = f'trigger "{one.trigger}"' if one.trigger else f"words: {', '.join(one.words)}"
        print(printable(f"{one.score:.2f}  {one.skill.name}  ({why})"))
    if not found:
        print("No skill's description matches that.")
    return int(not found)


def _add(repo: Repo, options: Options) -> dict[str, object]:
    from tierkeep.install import plan, skill_source

    added = skill_source.add(repo, options.source, options.name, replace=options.replace)
    options.names = [added.name]
    if not options.json:
        lines = [f"{added.name}, from {added.source} {added.commit[:12]}".rstrip()]
        lines += [f"  written  {path}" for path in added.written]
        lines += [f"  removed  {path}" for path in added.removed]
        lines += [f"  kept     {path}: it has your edits." for path in added.kept]
        lines += [f"\n{plan.truncate_diff(diff)}" for diff in added.diffs.values()]
        print(
            printable("\n".join([*lines, "\nRead it before you commit: agents will follow it.\n"]))
        )
    return dataclasses.asdict(added)


def _lint(catalog: SkillCatalog, options: Options, more: dict[str, object] | None = None) -> int:
    from tierkeep.features.skills import lint

    repo = catalog.repo
    chosen = []
    for name in options.names:
        named = [s for s in catalog.skills if name in (s.name, s.folder.rpartition("/")[2])]
        if not named:
            hint = suggestion(name, [skill.name for skill in catalog.skills])
            raise Refusal(
                f"There is no skill {one_line(name, 80)}.{hint} See `tierkeep skill list`."
            )
        chosen += named
    found = lint.lint(catalog, chosen or catalog.skills, DryRun(repo, current.load(repo)).denials)
    ok = all(one.status != "problem" for one in found)
    count = len(chosen or catalog.skills)
    if options.json:
        print(
            json.dumps(
                {
                    "ok": ok,
                    **(more or {}),
                    "linted": count,
                    "findings": [*map(dataclasses.asdict, found)],
                }
            )
        )
        return int(not ok)
    findings = [Diagnostic(one.check, one.status, one.message, one.fix) for one in found]
    if ok:
        findings.append(Diagnostic("skills", "ok", f"{count} linted."))
    return report(findings, as_json=False)


def run(options: Options) -> int:
    # Only linting has a use for the policy.
    repo = (locate_pack if options.action in ("lint", "add") else locate)(options.launcher)
    if options.action == "new":
        return _new(repo, options)
    if options.action == "add":
        require_human("adds a skill from elsewhere", repo=repo)
    install_libraries.ensure((*libraries.POLICY, "markdown-it-py"), repo, options.argv)
    from tierkeep.workspace.text.yaml_file import YamlFile

    added = _add(repo, options) if options.action == "add" else None
    catalog = SkillCatalog(repo, lambda name, source: YamlFile(name, source).value)
    if added:
        return _lint(catalog, options, added)
    return {"list": _list, "match": _match, "lint": _lint}[options.action](catalog, options)
