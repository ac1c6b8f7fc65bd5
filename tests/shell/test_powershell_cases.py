"""PowerShell commands that are safe to run for real in the scratch project.

Every one in CHANGING changes a protected file, and none in HARMLESS does.
"""

# ruff: noqa: E501

import pytest

from shell.scratch import PROTECTED, commands, files_changed
from tierkeep.shell import Context, effects

_SYNTAX = r"""
    'x' > .env
    'x'>.env
    echo x >> vault\a\core.md
    echo x 1> .\vault\a\core.md
    echo x *>> .env
    Write-Error x 2> .env
    Write-Warning x 3>.env
    echo x 2>&1 > .env
    $null > .env
    echo x > ".e`u{6e}v"
    echo x > vault\a\'core'.md
    echo x > vault\a\c`ore.md
    echo x > vault\a\co*.md
    echo x > src\..\.env
    echo x > link\core.md
    echo x > ~\project\.env
    echo x > $HOME\project\.env
    echo x > "$env:HOME\project\.env"
    echo x > "${env:HOME}/project/.env"
    echo x > $PWD\.env
    echo x > "$($PWD.Path)\.env"
    echo x > "$(Get-Location)\.env"
    echo x > (Join-Path vault a core.md)
    Set-Content –Path “.env” –Value ‘x’
    Set-Content `⏎  -Path .env `⏎  -Value x
    <# a⏎comment #> Set-Content .env x # another
    @'⏎it's "x"⏎'@ | Set-Content .env
    @"⏎$(Set-Content .env x)⏎"@
    'x' |⏎  Out-File .env
    'x'⏎  | Out-File .env
    echo a && echo x > .env
    Get-Item missing || echo x > .env
    "a $(echo "$(echo x > .env)") b"
    $null = Set-Content .env x
    [void](Set-Content .env x)
    @{ a = 1; b = Set-Content .env x }
    $true ? (Set-Content .env x) : 0
    Microsoft.PowerShell.Management\Set-Content .env x
    Set-Content FileSystem::$PWD\.env x
"""
_VALUES = r"""
    $p = '.env'; Set-Content $P x
    $a, $b = 'vault', 'a'; Set-Content $a\$b\core.md x
    $a = $b = '.env'; Set-Content $a x
    [string]$p = '.e'; $p += 'nv'; Set-Content $p x
    ${my path} = '.env'; Set-Content ${my path} x
    $env:Target = '.env'; Set-Content $env:Target x
    Set-Variable p .env; Set-Content $p x
    Set-Content ('.e' + 'nv') x
    Set-Content ('{0}\{1}\core.md' -f 'vault', 'a') x
    Set-Content ('vault', 'a', 'core.md' -join '\') x
    Set-Content ('.env.old' -replace '\.old$') x
    Set-Content ('z-core' -replace '^z-(\w+)', 'vault/a/$1.md') x
    Set-Content '.ENV '.Trim().ToLower() x
    Set-Content 'notes.txt,.env'.Split(',')[-1] x
    Set-Content ('notes.txt .env' -split ' ') x
    $t = @{ file = '.env' }; Set-Content $t.file x
    $t = @{}; $t['k'] = '.env'; Set-Content $t.k x
    $o = [pscustomobject]@{ Path = 'vault/a/core.md' }; $o | Remove-Item
    $l = @(); $l += 'vault/a/core.md'; Remove-Item $l
    $l = [Collections.Generic.List[string]]::new(); $l.Add('vault/a/core.md'); Remove-Item $l
    $p = if (Test-Path missing) { 'notes.txt' } else { '.env' }; Set-Content $p x
    $p = 'notes.txt'; if (Test-Path src) { $p = '.env' }; Set-Content "$p" x
    Set-Content (Join-Path -Path $PWD -ChildPath '.env') x
    Set-Content (Join-Path (Split-Path vault\a\log.txt) core.md) x
    Set-Content (Resolve-Path .env).Path x
    Set-Content ([IO.Path]::Combine('vault', 'a', 'core.md')) x
    Set-Content (Get-Item vault\a\core.md).FullName x
    $a = @{ Path = '.env'; Value = 'x' }; Set-Content @a
    $a = @{ Value = 'x' }; $a.LiteralPath = '.env'; Set-Content @a
    $a = '.env', 'x'; Set-Content @a
"""
_FLOW = r"""
    cd vault; cd a; rm core.md
    Set-Location -Path vault\a; 'x' > core.md
    cd src; Set-Content ..\.env x
    cd src; cd ..; Set-Content .env x
    cd src; cd..; Set-Content .env x
    cd src; cd -; Set-Content .env x
    cd missing; Set-Content .env x
    cd missing || Set-Content .env x
    cd v*\a; rm core.md
    pushd src; popd; Set-Content .env x
    Push-Location vault\a; try { rm core.md } finally { Pop-Location }
    mkdir x\y; cd x\y; Set-Content ..\..\.env x
    & { cd vault\a }; rm core.md
    if (Test-Path .env) { Set-Content .env x }
    if (-not (Test-Path .env)) { 1 }⏎elseif (1 -eq 2) { 2 }⏎else { Set-Content .env x }
    if (Test-Path vault) { cd vault\a }; rm core.md
    if (Test-Path missing) { return }; Set-Content .env x
    foreach ($f in 'notes.txt', '.env') { Set-Content $f x }
    foreach ($f in Get-ChildItem vault\a) { Remove-Item $f.FullName }
    foreach ($d in gci vault -Directory) { 'x' > "$d\core.md" }
    $l = 'notes.txt', '.env'; for ($i = 0; $i -lt $l.Count; $i++) { Set-Content $l[$i] x }
    while (Test-Path vault\a\core.md) { rm vault\a\core.md }
    :outer while ($true) { Set-Content .env x; break outer }
    $i = 0; $i ++; Set-Content ('notes.txt', '.env')[$i] x
    do { Set-Content .env x } until ($true)
    switch ('.env') { 'a' { 1 } default { Set-Content $_ x } }
    switch -Wildcard ('notes.txt', '.env') { '.e*' { Set-Content $_ x } }
    try { throw 'no' } catch [Exception] { Set-Content .env x }
    trap { Set-Content .env x; continue }; throw 'no'
    function wipe($p) { Clear-Content $p }; wipe .env
    function wipe { param([Parameter(Mandatory)][string]$Path, [switch]$Hard) Clear-Content $Path }; wipe -Hard -Pa .env
    function wipe { [CmdletBinding()] param($p = '.env') Clear-Content $p }; wipe
    function wipe { Clear-Content $args[0] }; wipe .env
    function wipe { Remove-Item @args }; wipe -Recurse vault
    function wipe { process { Clear-Content $_ } }; 'notes.txt', '.env' | wipe
    function wipe { param([Parameter(ValueFromPipeline)]$p) process { Clear-Content $p } }; '.env', 'notes.txt' | wipe
    filter wipe { Clear-Content $_ }; '.env' | wipe
    function target { return '.env' }; Clear-Content (target)
    function pick { $script:p = '.env' }; pick; Clear-Content $p
    class K { static [void] Go() { Set-Content .env x } }; [K]::Go()
    $b = { param($p) Clear-Content $p }; & $b .env
    $b = { Clear-Content .env }; $b.Invoke()
    . { $p = '.env' }; Clear-Content $p
    $c = 'Clear-Content'; & $c .env
    & ('Clear' + '-Content') .env
    & (Get-Command Clear-Content) .env
    Set-Alias zap Clear-Content; zap .env
    Invoke-Expression 'Clear-Content .env'
    $p = '.env'; "Clear-Content $p" | iex
    & ([scriptblock]::Create('Clear-Content .env'))
    Invoke-Command -ScriptBlock { param($p) Clear-Content $p } -ArgumentList .env
    iex ([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('Y2xjIC5lbnY=')))
    Measure-Command { Clear-Content .env }
    'Clear-Content $args[0]' > s.ps1; .\s.ps1 .env
    Set-Content s.ps1 'Clear-Content "$PSScriptRoot\.env"'; . .\s.ps1
"""
_CMDLETS = r"""
    Set-Content .env x
    Set-Content -Value x .env
    Set-Content -Encoding utf8 -Force .env x -NoNewline
    SET-CONTENT -pat:.env -val:x
    Set-Content -LiteralPath .env x
    Set-Content -ErrorAction Stop -ov out .env x
    Set-Content notes.txt, .env x
    Set-Content vault\a\* x -Include *.md
    Set-Content .env x -WhatIf:$false
    (Get-Content .env) -replace 'one', 'two' | Set-Content .env
    ac .env x
    clc .env
    'x' | Out-File -Append -Encoding ascii .env
    Out-File -FilePath .env -InputObject x
    'x' | Tee-Object .env | Out-Null
    'x' | tee -a .env
    New-Item .env -Force
    ni -Path vault\a -Name core.md -ItemType File -Value x -Force
    New-Item -ItemType SymbolicLink -Path alias -Target .env; 'x' > alias
    New-Item -ItemType HardLink -Path alias -Value .env; 'x' > alias
    Remove-Item .env -Force
    Remove-Item -r -fo vault
    Remove-Item -Recurse:$true -Confirm:$false -Path .\vault\a\
    del vault\a\*.MD
    ri vault\[a-b]\core.m?
    rm * -Recurse -Exclude src
    rm * -Recurse -Exclude vault, .*, link
    rm vault -Recurse -Include *.md
    rm vault\a\* -Exclude *.md
    rm vault\a\* -Filter *.txt
    Move-Item vault\a\core.md old.md
    Move-Item vault old
    mv template\core.md vault\a -Force
    mi -Destination docs -Path vault\a\*
    cd docs; Move-Item ..\vault\a\core.md
    Copy-Item notes.txt .env
    copy template\* vault\b\
    cp -Dest vault\a template\core.md
    Copy-Item template\*.md -Destination vault\a -Recurse -Force
    cp template a -r; cp a vault -r -fo
    cd vault\a; Copy-Item ..\..\template\core.md
    Rename-Item vault\a\core.md old.md
    ren -NewName old -Path vault
    Get-Date | Export-Csv -NoTypeInformation -Delimiter ';' .env
    1 | Export-Clixml .env
    Compress-Archive template\core.md t.zip; Expand-Archive t.zip vault\a -Force
    Start-Transcript .env; Stop-Transcript
"""
_PIPED = r"""
    'vault\a\core.md' | Remove-Item
    Get-Item vault | Remove-Item -Recurse
    Get-ChildItem vault\a | Remove-Item
    ls vault\a\*.md | Clear-Content
    ls vault\a | Set-Content -Value x
    gci -Recurse -Filter *.md | rm
    gci -r *.txt | rm
    gci -Recurse core.md | rm
    gci -Recurse v* | ? Extension | rm
    gci . -Recurse -Include *.pyc, *.txt -File | rm
    gci vault -Recurse -Directory -Filter a | rm -Recurse
    gci -Depth 2 -File -Exclude *.py | rm
    gci -Force -Name -Filter .e* | Clear-Content
    gci -r | ? Name -eq core.md | rm
    gci -r | where { $_.Extension -in '.md', '.rst' -and -not $_.PSIsContainer } | rm
    gci -r -File | ? { $_.FullName -match 'vault' } | % { Clear-Content $_ }
    gci -r -File | ? { $_.LastWriteTime -gt (Get-Date).AddDays(-1) } | rm
    gci vault\a | sort Length, Name | select -First 1 | rm
    gci vault\a | select -ExpandProperty FullName | % { 'x' > $PSItem }
    gci vault\a | % FullName | rm
    gci vault\a | % Delete
    gci vault\a | % -Begin { $n = 0 } -Process { $n++; $_.Delete() } -End { $n }
    gci vault\a | Rename-Item -NewName { $_.BaseName + '.old' }
    gci vault\a | Move-Item -Destination docs
    gci template | Copy-Item -Destination { "vault\a\$($_.Name)" }
    gci -r *.md | % { (gc $_) -replace 'one', 'two' | Set-Content $_.FullName }
    (gci vault\a).ForEach({ rm $_ })
    (gci vault\a).Where{ $_.Name -like '*.md' } | rm
    Remove-Item (gci vault\a).FullName
    (gci vault -Recurse -Filter core.md)[0] | rm
    @{ '.env' = 1; 'New.md' = 2 }.GetEnumerator() | % { Set-Content $_.Key $_.Value }
    gci vault\a -OutVariable all; rm $all
    'vault/a/core.md' > list.txt; gc list.txt | rm
"""
_DOTNET = r"""
    [IO.File]::WriteAllText('.env', 'x')
    [System.IO.File]::AppendAllText("$PWD/.env", 'x', [Text.UTF8Encoding]::new($false))
    [io.file]::WriteAllBytes((Resolve-Path .env), [byte[]](1, 2))
    [IO.File]::WriteAllLines((Join-Path $PWD .env), [string[]]@('a', 'b'))
    cd src; [IO.File]::WriteAllText('.env', 'x')
    [IO.File]::Delete('.env')
    [IO.File]::Copy('notes.txt', '.env', $true)
    [IO.File]::Move('.env', 'old')
    [IO.File]::Open('.env', 'Truncate').Close()
    [IO.Directory]::Delete('vault', $true)
    [IO.Directory]::GetFiles('vault', '*.md', 'AllDirectories') | rm
    using namespace System.IO⏎[File]::Delete('.env')
    $t = [IO.File]; $t::Delete('.env')
    $w = [IO.StreamWriter]::new('.env'); $w.Write('x'); $w.Close()
    $w = New-Object System.IO.StreamWriter('.env', $true); $w.Write('x'); $w.Close()
    $w = New-Object -TypeName IO.StreamWriter -ArgumentList .env; $w.Close()
    (Get-Item vault\a\core.md).Delete()
    (Get-Item notes.txt).CopyTo('.env', $true)
    ([IO.FileInfo]'.env').MoveTo('old')
    $x = [xml]'<a/>'; $x.Save("$PWD/.env")
"""
CHANGING = commands(_SYNTAX + _VALUES + _FLOW + _CMDLETS + _PIPED + _DOTNET)
HARMLESS = commands(r"""
    Get-Content .env
    gc vault\a\core.md -Raw | Set-Content copy.md
    gc .env > copy.txt
    type vault\a\*.md | Select-String one | Out-File found.txt
    Select-String -Path .env -Pattern 'Remove-Item .env'
    Write-Host 'Set-Content .env x'
    Write-Output "a > .env"
    echo a`>.env
    echo 'a; rm vault -r'
    echo '$(Clear-Content .env)'
    echo "`$(Clear-Content .env)"
    echo { Clear-Content .env }
    echo x # > .env
    <# Clear-Content .env #> 1
    @'⏎$(Clear-Content .env)⏎'@ > note.md
    @"⏎Clear-Content .env⏎"@ | Add-Content notes.txt
    Set-Content notes.txt .env
    Set-Content -Value .env notes.txt
    Set-Content -Value vault\a\core.md -Path notes.txt
    '.env' | Set-Content notes.txt
    gci vault\a | Out-File list.txt
    gci -r | select Name, @{ n = 'KB'; e = { $_.Length / 1KB } } | Export-Csv list.csv
    gci vault -r | Tee-Object -Variable all | Measure-Object
    Set-Content .env.example x
    Set-Content vault\report.csv x
    Set-Content .env x -WhatIf
    Remove-Item vault -Recurse -wi
    gci -r | Remove-Item -Recurse -WhatIf
    $a = @{ Path = 'vault'; Recurse = $true; WhatIf = $true }; Remove-Item @a
    $WhatIfPreference = $true; Remove-Item vault -Recurse
    'x' | Out-File .env -NoClobber
    Copy-Item .env backup.txt
    Copy-Item vault backup -Recurse
    Copy-Item vault\a\core.md docs
    Copy-Item -Destination docs vault\a\*
    Copy-Item notes.txt vault
    gci vault\a | Copy-Item -Destination docs
    Move-Item notes.txt vault
    Rename-Item vault\report.csv old.csv
    Compress-Archive vault v.zip; Expand-Archive v.zip out
    New-Item -ItemType Directory -Force vault\a
    New-Item -Type File new\deep\file.txt -Force
    mkdir -Force vault\a
    Remove-Item src, docs -Recurse -Force -ErrorAction SilentlyContinue
    Remove-Item *.txt
    Remove-Item * -Include *.diff
    Remove-Item vault\* -Include *.csv
    Remove-Item . -Recurse -Include *.pyc
    gci -Exclude vault, .*, link | Remove-Item -Recurse
    Remove-Item -LiteralPath vault\a\*
    Remove-Item Env:\NOT_SET, Variable:\p
    gci -Recurse -Filter *.pyc | Remove-Item
    gci -Recurse -Directory -Filter __pycache__ | Remove-Item -Recurse -Force
    gci -Path . -Include bin, obj -Recurse | % { Remove-Item $_.FullName -Recurse }
    gci src -Recurse -File | Remove-Item
    gci vault -File | Remove-Item
    gci -r -Depth 1 -Filter *.csv | Remove-Item
    gci -r | ? Name -match '^tmp(\d)+$' | rm
    gci -r | ? Extension -eq .pyc | rm
    gci -r -File | ? { $_.Length -eq 0 } | rm
    gci -r | ? { $_.Name -match '\.(pyc|tmp)$' } | rm
    gci -r | ? { $_.Name.EndsWith('.pyc') -and $_.LastWriteTime -lt (Get-Date) } | rm
    gci -r -Filter *.md | ? FullName -notlike '*vault*' | % { 'x' > $_ }
    gci -r | % { if ($_.Extension -eq '.pyc') { rm $_ } }
    foreach ($f in gci -r -File) { if ($f.Name -notlike '*.pyc') { continue }; rm $f }
    gci -r -File | % { switch ($_.Extension) { '.pyc' { 1 } } }
    gci vault\a | % { gc $_ > "docs\$($_.Name)" }
    cd src; Set-Content .env x
    cd template; rm core.md
    cd missing && Set-Content .env x
    cd missing -ErrorAction Stop; Set-Content .env x
    pushd vault\a; gc core.md; popd; 'x' > core.md
    mkdir out; cd out; 'x' > .env
    $p = '.env'; gc $p; $p = 'notes.txt'; Set-Content $p x
    $p = 'notes.txt'; & { $p = '.env' }; Set-Content $p x
    function wipe { Clear-Content .env }
    function Remove-Item { $args }; Remove-Item vault
    $b = { Clear-Content .env }
    Test-Path .env; Get-Item .env -Force; Get-FileHash .env 2>$null
    [IO.File]::ReadAllText('.env') > $null
    [IO.File]::WriteAllText('notes.txt', '.env')
    [IO.File]::Copy('.env', 'copy.txt')
    [IO.File]::Open('.env', 'Open', 'Read').Close()
    [IO.File]::Open('.env', [IO.FileMode]::Open, [IO.FileAccess]::Read).Close()
    (Get-Item vault\a\core.md).CopyTo('copy.md')
    (gc .env).Replace('one', 'two') | Out-String
""")


def analyse(command, root, dialect="powershell"):
    def watched(folder):
        return [str(root / name) for name in PROTECTED if (root / name).is_relative_to(folder)]

    return effects(command, Context(str(root), {"HOME": str(root.parent)}, watched), dialect)


@pytest.mark.parametrize("command", CHANGING)
def test_a_change_to_a_protected_file_is_seen(command, project):
    found = analyse(command, project)
    assert files_changed(found, project)
    assert not found.unparsed


@pytest.mark.parametrize("command", HARMLESS)
def test_reading_or_naming_a_protected_file_is_no_write(command, project):
    found = analyse(command, project)
    assert not files_changed(found, project)
    assert not found.unparsed
