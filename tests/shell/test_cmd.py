"""Lines of cmd.exe. They follow its documentation, and none is run."""

import random

import pytest

from shell.scratch import commands, files_changed
from shell.test_powershell_cases import analyse
from tierkeep.shell import TooComplex

CHANGING = commands(r"""
    echo x > .env
    echo x>>vault\a\core.md
    echo.>.env
    >.env echo x
    dir 2> ".env"
    (echo a & echo b) > .env
    type nul > .env
    type notes.txt >> %CD%\.env
    d^el .e^nv
    @DEL /F /Q .env
    del/q .env
    erase notes.txt,.env
    del vault\a
    del vault\a\*.*
    del /s /q *.md
    rd /s /q vault
    rmdir /S/Q "vault\a\"
    copy /y notes.txt .env
    copy nul .env
    copy template\*.md vault\a
    copy template vault\a\
    copy notes.txt+docs\guide.md .env
    copy .env+notes.txt
    move /y template\core.md vault\a
    move vault old
    ren .env old
    ren vault\a\*.md *.old
    mklink alias .env & echo x > alias
    xcopy template vault\a /s /y
    xcopy template\core.md vault\a\
    robocopy template vault\a core.md
    robocopy docs vault /MIR
    robocopy vault old /E /MOVE
    attrib +r .env
    cd vault\a && del core.md
    cd /d "vault\a" & del core.md
    cd src & cd.. & del .env
    cd missing & del .env
    pushd src & popd & del .env
    dir || del .env
    set "F=.env" & call del %F%
    set F=.env&& del !f!
    if exist .env del .env
    if not "%A%"=="b" (echo a) else (del .env)
    if %ERRORLEVEL% neq 0 del .env
    for %f in (notes.txt .env) do del %f
    for %%f in (vault\a\*) do del "%%~ff"
    for %f in (template\*) do copy %f vault\a\%~nxf
    for /r %f in (*.md) do del "%f"
    for /d %d in (vault\*) do rd /s /q %d
    for /f "delims=" %f in ('dir /b /s core.md') do del "%f"
    start "" /b /d vault\a cmd /c del core.md
    echo del .env > a.bat & a.bat
    powershell -c "Clear-Content .env"
    sed -i s/a/b/ vault\a\core.md
""")
HARMLESS = commands(r"""
    type .env
    type .env > copy.txt 2>&1
    findstr one .env vault\a\core.md >nul
    sort < .env
    echo del .env
    echo "a > .env"
    echo a ^> .env ^& del .env
    rem a & del .env
    copy .env copy.txt
    copy vault\a\*.md docs
    xcopy vault backup /e /i
    robocopy vault backup /MIR
    robocopy template vault\a /XF core.md
    robocopy docs vault /MIR /L
    attrib .env
    del /s /q *.pyc
    del vault
    rd vault
    rd /s /q src
    ren vault\report.csv .env.csv
    cd template && del core.md
    cd missing && del .env
    md out & cd out & echo x > .env
    if exist .env (type .env) else echo none
    for %f in (vault\a\*) do type %f
    for /d /r . %d in (__pycache__) do @if exist "%d" rd /s /q "%d"
""")


def analyse_line(line, project):
    return analyse("cmd /c '" + line.replace("'", "''") + "'", project)


@pytest.mark.parametrize("line", CHANGING)
def test_a_change_to_a_protected_file_is_seen(line, project):
    assert files_changed(analyse_line(line, project), project)


@pytest.mark.parametrize("line", HARMLESS)
def test_reading_or_naming_a_protected_file_is_no_write(line, project):
    assert not files_changed(analyse_line(line, project), project)


@pytest.mark.parametrize(
    ("dialect", "command"),
    [
        ("powershell", "cmd /c git push"),
        ("powershell", 'CMD.EXE /d /s /C "git status && git push"'),
        ("powershell", r"cmd /c 'C:\Program Files\Git\cmd\git.exe' push"),
        ("powershell", "cmd /c '\"git push\"'"),
        ("powershell", "cmd /k start git push"),
        ("powershell", "'git push' | cmd"),
        ("bash", "cmd //c 'git push'"),
        ("bash", "cmd.exe /q/cgit push"),
    ],
)
def test_the_line_is_found_however_cmd_is_started(dialect, command, project):
    found = analyse(command, project, dialect)
    assert [change.subcommand for change in found.git] == ["push"]
    assert found.runs[-1].argv[1:] == ["push"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [("dir & del a", False), ("build.bat", True), ("del %EARLIER%", True), ("del /s *.o", True)],
)
def test_what_cannot_be_known_is_opaque(line, expected, project):
    assert analyse_line(line, project).opaque == expected


@pytest.mark.parametrize("opener", ["(", "if a==a ", "for %a in (b) do ", "call "])
def test_deep_nesting_is_too_complex(opener, project):
    with pytest.raises(TooComplex):
        analyse_line(opener * 150 + "dir", project)


def test_damaged_lines_never_crash_it(project):
    chance = random.Random(0)
    for _ in range(1500):
        line = chance.choice(CHANGING + HARMLESS)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(line) + 1)
            piece = chance.choice([*'()"%!^&|<>*/\\:~ \n\ud800', '""', "nul"])
            line = line[:at] + piece + line[at + chance.choice((0, 1, 6)) :]
        analyse_line(line, project)
