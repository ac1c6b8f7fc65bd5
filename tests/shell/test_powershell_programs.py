"""Programs started from PowerShell, and PowerShell started as a program. Nothing here is run."""

# ruff: noqa: E501

import base64

import pytest

from shell.scratch import commands, files_changed
from shell.test_powershell_cases import analyse

PUSHES = commands(r"""
    GIT push
    git.exe push
    & 'C:\Program Files\Git\cmd\git.exe' push
    & "$env:ProgramFiles\Git\bin\git.exe" push
    . git push
    g`it 'push'
    git -C .\src push
    git --% push
    git push &
    $g = 'git'; & $g push
    $a = 'push', 'origin'; git @a
    $a = 'push', 'origin'; git $a
    & (Get-Command git).Source push
    Set-Alias g git; g push
    function g { git @args }; g push
    $out = git push 2>&1
    Write-Host "$(git push)"
    git status; if ($LASTEXITCODE -eq 0) { git push }
    git status || git push
    if ($false) { git push }
    $n = 0; git log | % { $n++ }; if ($n -gt 5) { git push }
    gci missing*.txt | % { git push }
    1 | % -Parallel { git push }
    gci | Sort-Object { git push }
    gci | select @{ n = 'a'; e = { git push } }
    iex "git push $remote"
    Start-Process git push
    Start-Process -Wait -FilePath git.exe -ArgumentList '-C "a b"', push
    saps pwsh -Args '-c', 'git push'
    Start-Job -ScriptBlock { git $args[0] } -ArgumentList push
    Register-EngineEvent PowerShell.Exiting -Action { git push }
    [Diagnostics.Process]::Start('git', 'push')
    $p = [Diagnostics.Process]::new(); $p.StartInfo.FileName = 'git'; $p.StartInfo.Arguments = 'push'; $p.Start()
    $ExecutionContext.InvokeCommand.InvokeScript('git push')
    pwsh -c { git push }
    powershell -ExecutionPolicy Bypass -Command "& { git push }"
    'git push' | pwsh -Command -
    bash -c 'git push'
    wsl git push
""")
GIT_READS = commands(r"""
    git status 2>$null
    git branch --format=%h,%s
    git log @{u}..HEAD
    git stash show stash@{0}
    git log --grep 'git push' | Select-String "git commit"
    $a = 'log', '-1'; git @a
    Get-Command git | Format-List
    Write-Host git push
    'git push' | Set-Content notes.txt
    $later = { git push }
    function ship { git push }
    # git push
    Start-Process git status -Wait
    Invoke-Command -ComputerName other { git push }
""")
WRITES = commands(r"""
    rm -rf vault
    rm -f .env
    del /f .env
    cp -f notes.txt .env
    sed -i 's/a\.b/c/' vault\a\core.md
    sed -i s/a/b/ vault\a\*.md
    sed -i s/a/b/ "$PWD\vault\a\core.md"
    python -c "open(r'vault\a\core.md', 'w')"
    @'⏎open('.env', 'w')⏎'@ | python -
    cd (git rev-parse --show-toplevel); sc .env x
    Set-Content $(pwd)\.env x
    Set-Content '.env::$DATA' x
    Invoke-WebRequest https://example.invalid -OutFile .env
    irm https://example.invalid/core.md -OutF vault\a
    curl https://example.invalid -OutFile .env
    curl https://example.invalid -o .env
    Start-BitsTransfer https://example.invalid .env
    (New-Object Net.WebClient).DownloadFile('https://example.invalid', '.env')
    Export-Excel -Path .env
    Start-Process make -RedirectStandardOutput .env
    Start-Process rm core.md -WorkingDirectory vault\a
    Start-Job { rm core.md } -WorkingDirectory vault\a
    Set-ItemProperty .env IsReadOnly $true
    (Get-Item .env).IsReadOnly = $true
    robocopy template vault\a /MIR
    Set-Content a.bat 'del .env'; .\a.bat
""")


@pytest.mark.parametrize("command", PUSHES)
def test_git_is_found_however_it_is_started(command, project):
    assert {change.subcommand for change in analyse(command, project).git} == {"push"}


@pytest.mark.parametrize("command", GIT_READS)
def test_reading_or_naming_git_changes_nothing(command, project):
    found = analyse(command, project)
    assert not found.git
    assert not found.unparsed


@pytest.mark.parametrize("command", WRITES)
def test_writes_of_programs_and_downloads_are_seen(command, project):
    assert files_changed(analyse(command, project), project)


@pytest.mark.parametrize(
    "command",
    commands(rf"""
        pwsh -NoProfile -Command 'rm vault\a\core.md'
        pwsh -nop -ep Bypass -c rm vault/a/core.md
        pwsh --command 'rm vault/a/core.md'
        pwsh -wd vault/a -c 'rm core.md'
        pwsh -cwa 'rm $args[0]' vault/a/core.md
        powershell.exe /NoLogo 'rm vault\a\core.md'
        pwsh -enc {base64.b64encode("rm vault/a/core.md".encode("utf-16-le")).decode()}
        F=vault/a/core.md pwsh -c 'rm $env:F'
        echo 'rm vault/a/core.md' | pwsh
        echo vault/a/core.md | pwsh -c '$input | rm'
        pwsh -File - <<< 'rm vault/a/core.md'
        echo 'param($p) rm $p' > s.ps1; pwsh -File s.ps1 -p vault/a/core.md
        rm "$(pwsh -c 'Join-Path vault a core.md')"
    """),
)
def test_powershell_is_followed_when_bash_starts_it(command, project):
    assert files_changed(analyse(command, project, "bash"), project) == {"vault/a/core.md"}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (r"python .\tools\x.py 'a\.b(c)' -v:1", [["python", "./tools/x.py", r"a\.b(c)", "-v:1"]]),
        ("make $target", [["make", None]]),
        ("pwsh -c 'iex \"make all\"'", [["make", "all"]]),
        ("Start-Process make 'a \"b c\"'", [["make", "a", "b c"]]),
        ("Remove-Item a, b -Force", [["Remove-Item", "a", "b", "-Force"]]),
    ],
)
def test_runs_are_listed_without_their_wrappers(command, expected, project):
    assert [run.argv for run in analyse(command, project).runs] == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("tool save '{\"a\": \"it''s $x\"}'", True),
        (r"& 'C:\My Tools\tool.exe' --agent a 2>&1", True),
        ("tool @'\n$(a)\n'@  # note", True),
        ("tool; other", False),
        ("tool\nother", False),
        ("tool\rother", False),
        ("tool | other", False),
        ("tool && other", False),
        ("tool &", False),
        ("tool > out", False),
        (". tool", False),
        ("tool $x", False),
        ('tool "$(1)"', False),
        ("tool 'a’; other; ‘b'", False),
        ("tool (1)", False),
        ("tool { a }", False),
        ("tool @a", False),
        ("tool *.txt", False),
        ("tool --% %PATH%", False),
        ("$x = tool", False),
        ("iex tool", False),
        ("pwsh -c tool", False),
        ("tool 'a", False),
    ],
)
def test_only_one_literal_command_is_plain(command, expected, project):
    assert analyse(command, project).plain == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("gci -Recurse | Select-String a | Format-Table", False),
        ("(gc notes.txt).Trim() | Set-Content copy.txt", False),
        ("[IO.File]::ReadAllText('notes.txt'); [math]::Round(1.5)", False),
        ("git status", False),
        (r".\build.ps1", True),
        ("pwsh -File build.ps1", True),
        ("npm test", True),
        ("Invoke-Pester", True),
        ("Remove-Item $earlier", True),
        ("gc list.txt | Remove-Item", True),
        ("gci -Recurse *.pyc | Remove-Item", True),
        ("iex (gc a.txt -Raw)", True),
        ("& $earlier", True),
        ("$earlier.Delete()", True),
        ("[Some.Type]::Run()", True),
        ("cd $earlier; 'x' > a", True),
    ],
)
def test_what_cannot_be_known_is_opaque(command, expected, project):
    assert analyse(command, project).opaque == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("make &", True),
        ("Start-Job { make }", True),
        ("Start-Process make", True),
        ("Start-Process make -Wait", False),
        ("& make", False),
    ],
)
def test_what_may_outlive_the_command_is_background(command, expected, project):
    assert analyse(command, project).background == expected


@pytest.mark.parametrize("command", [r"rm C:\work\.env", r"cd C:\work; rm .env", "1 > nul"])
def test_another_drive_or_a_device_is_not_in_the_project(command, project):
    assert not [w for w in analyse(command, project).writes if w.path.startswith(str(project))]


def test_statements_before_unreadable_text_are_still_judged(project):
    found = analyse("git push; echo 'open", project)
    assert [change.subcommand for change in found.git] == ["push"]
    assert found.unparsed == ["echo 'open"]
