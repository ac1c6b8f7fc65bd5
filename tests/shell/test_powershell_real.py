"""Compares the analysis with what the real pwsh does in scratch projects."""

import json
import os
import subprocess

import pytest

from shell.scratch import PROTECTED, build, files_changed
from shell.test_powershell_cases import CHANGING, HARMLESS, analyse
from support.requirements import require_program

pytestmark = pytest.mark.pwsh

# Each case has a session of its own, with the aliases that Windows has.
DRIVER = r"""
$aliases = @{
    ac = 'Add-Content'; cat = 'Get-Content'; cp = 'Copy-Item'; ls = 'Get-ChildItem'
    mv = 'Move-Item'; rm = 'Remove-Item'; sort = 'Sort-Object'; tee = 'Tee-Object'
}
$setup = ($aliases.Keys | ForEach-Object { "Set-Alias $_ $($aliases[$_])" }) -join ';'
$setup += '; function mkdir { New-Item -ItemType Directory @args }'
foreach ($case in Get-Content -Raw -Encoding utf8 $args[0] | ConvertFrom-Json) {
    [Environment]::CurrentDirectory = $case.root
    $env:HOME = Split-Path $case.root
    $session = [powershell]::Create()
    $null = $session.AddScript(
        "$setup; Set-Variable HOME `$env:HOME -Force; (Get-PSProvider FileSystem).Home = `$HOME"
    ).Invoke()
    $null = $session.Runspace.SessionStateProxy.Path.SetLocation($case.root)
    $session.Commands.Clear()
    try { $null = $session.AddScript($case.command).Invoke() } catch {}
    $session.Dispose()
}
"""


def snapshot(root):
    files = (path for path in root.rglob("*") if path.is_file() and not path.is_symlink())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """For each command: the files it changed, those foreseen, and whether it was opaque."""
    home = tmp_path_factory.mktemp("pwsh")
    roots = {c: build(home / str(n) / "project") for n, c in enumerate(CHANGING + HARMLESS)}
    before = snapshot(roots[CHANGING[0]])
    found = {command: analyse(command, root) for command, root in roots.items()}
    foreseen = {
        command: files_changed(found[command], root, before) for command, root in roots.items()
    }
    cases = [{"root": str(root), "command": command} for command, root in roots.items()]
    (home / "cases.json").write_text(json.dumps(cases))
    (home / "driver.ps1").write_text("$ErrorActionPreference = 'Stop'" + DRIVER)
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    subprocess.run(
        [
            require_program("pwsh"),
            "-NoProfile",
            "-NonInteractive",
            "-File",
            "driver.ps1",
            str(home / "cases.json"),
        ],
        cwd=home,
        env={**os.environ, **quiet, "HOME": str(home)},
        stdin=subprocess.DEVNULL,
        check=True,
        timeout=300,
    )
    results = {}
    for command, root in roots.items():
        after = snapshot(root)
        changed = {name for name in {*before, *after} if before.get(name) != after.get(name)}
        made = files_changed(found[command], root, changed - {*before})
        results[command] = changed, foreseen[command] | made, found[command].opaque
    return results


@pytest.mark.parametrize("command", CHANGING + HARMLESS)
def test_what_really_changes_was_foreseen(command, outcomes):
    changed, foreseen, opaque = outcomes[command]
    assert bool(changed & {*PROTECTED}) == (command in CHANGING)
    assert (changed & {*PROTECTED} if opaque else changed) <= foreseen
