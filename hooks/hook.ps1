# Does in PowerShell 5.1 or later what hook.sh does. A host's hook entries run
# this at the repository's root, and set $g to its git directory. README.md says more.
param($eventName, $hostName)

$env:TIERKEEP_HOST = $hostName
$ErrorActionPreference = 'SilentlyContinue'
$OutputEncoding = New-Object Text.UTF8Encoding $false
[Environment]::CurrentDirectory = $PWD.ProviderPath
$state = "$g/tierkeep"
$noPython = 'no Python 3.10 or later could start it'
$payload = $null

function Read-Payload { (New-Object IO.StreamReader ([Console]::OpenStandardInput())).ReadToEnd() }
function Read-State($name) { Get-Content -Raw -Encoding UTF8 -LiteralPath "$state/$name" }

# Python is not needed for most reads, after a harmless command, or at the end of a session.

# A compaction has dropped the agent's memory, so it must be given again.
function Test-Compacted { [bool](Get-ChildItem -LiteralPath "$state/compacted") }

function Test-RulesOnReads {
  $loaded = [IO.File]::GetLastWriteTimeUtc("$state/policy.json")
  $sources = Get-Item -Force .github/tierkeep/policy.yml, .github/hookflows, .github/hookflows/*
  [IO.File]::Exists("$state/rules-on-reads") -or ($sources | Where-Object LastWriteTimeUtc -gt $loaded)
}

# recall/files has the names of the files and folders that entries are about.
function Test-KnownFile {
  $known = Read-State recall/files
  if ($known -and $payload -cmatch '"(path|filePath|file_path)\\?": *\\?"([^"]*)') {
    $parts = @($Matches[2] -split '[/\\]' -ne '')
    $keys = @($parts | ForEach-Object { $_ + ':' }) + $parts[-1] + ($parts[-1] -split ' ')[-1]
    [bool]($keys | Where-Object { $known.Contains("/$_/") })
  }
}

if ($eventName -eq 'preRead') {
  $payload = Read-Payload
  if (-not ((Test-Compacted) -or (Test-RulesOnReads) -or (Test-KnownFile))) { exit 0 }
} elseif ($eventName -eq 'postToolUse' -and ($harmless = Read-State harmless)) {
  # The hook before the call has found that this command only reads.
  $payload = Read-Payload
  if ($payload.Contains('"command":' + $harmless.Trim())) { exit 0 }
} elseif ($eventName -eq 'sessionEnd' -and -not (Test-Compacted)) {
  exit 0
}

# Run the engine. Its copy under the git directory is there on every branch.

$pythons = @('py', 'python', 'python3')
if ($last = Read-State python) { $pythons = @($last.Trim()) + $pythons }
foreach ($launcher in "$state/run.py", '.github/tierkeep/run.py') {
  if (-not [IO.File]::Exists($launcher)) { continue }
  foreach ($python in $pythons) {
    $global:LASTEXITCODE = 1
    try {
      if ($null -eq $payload) { & $python -I -S $launcher hook $eventName 2>$null }
      else { $payload | & $python -I -S $launcher hook $eventName 2>$null }
    } catch {}
    if ($LASTEXITCODE -eq 0) { exit 0 }
  }
}

# No Python could run it. Say so, and put to a person what looks like a change to git or memory.

# The Copilot CLI reads the outer fields, and the others the inner ones. Codex takes no more.
function Write-Answer($name, $fields) {
  $outer = if ($hostName) { @{} } else { $fields }
  $outer + @{ hookSpecificOutput = $fields + @{ hookEventName = $name } } | ConvertTo-Json -Compress
}

function Test-Risky {
  $payload = Read-Payload
  # The names of protected files.
  $names = '(core|working|long-term)[.]md|events[.]log|data.{1,2}agents|[.]env[^a-z]'
  $names += '|[.]git[^A-Za-z0-9_.-]|[.]github.{1,2}(hooks|hookflows|tierkeep|extensions'
  $names += '|mcp|agents|skills|workflows|copilot)|[.]claude.{1,2}settings'
  $names += '|[.]codex.{1,2}(hooks|config)|cron[.]json'
  # What stands before such a name in a write: a redirect, a program or a tool.
  $writes = '[^2=-]> ?[^ >]*|([^A-Za-z0-9_.-]|[^A-Za-z0-9 ]n)(rm|rmdir|mv|cp|ln|tee|dd'
  $writes += '|touch|truncate|patch|rsync|chmod|del|move|copy|(sed|perl) -[a-z]*i[^ ]*'
  $writes += '|(Set|Add|Clear)-Content|Out-File|(Remove|Move|Copy|Rename|New)-Item) [^;&'
  $writes += '|]*|(write|unlink|remove|rmtree)[A-Za-z_]*[(].*'
  $writes += '|[Nn]ame.: ?.[A-Za-z0-9_-]*([Ee]dit|[Ww]rite|create|patch|replace|move'
  $writes += '|delete).*'
  # Git changes, and removing a folder above a protected file.
  $commands = '([^A-Za-z0-9_.-]'
  $commands += '|[^A-Za-z0-9 ]n)git([.]exe)? +(-[^ ]+ +([^ -][^ ]* +)?)*((add|am|apply'
  $commands += '|checkout|cherry-pick|clean|commit|merge|mv|pull|push|rebase|reset|restore'
  $commands += '|revert|rm|switch|update-ref)[^A-Za-z0-9_.-]|stash([^ ]| [^ls]| save)'
  $commands += '|(branch|tag) -[dDfmM])|git_(add|am|apply|checkout|cherry-pick|clean|commit'
  $commands += '|merge|mv|pull|push|rebase|reset|restore|revert|rm|switch|update-ref)'
  $commands += '|push_files|([^A-Za-z0-9_.-]|[^A-Za-z0-9 ]n)(rm|mv|Remove-Item) ([^;&'
  $commands += '|]* )?([.]/)?(data|[.]github|[.]|[*])/?[^A-Za-z0-9_./-]'
  $own = (Get-Content -Raw .github/tierkeep/policy.json | ConvertFrom-Json).names # The team's own.
  if ($own) { $names += "|$own" }
  -not $payload -or $payload.Length -gt 20000 -or $payload -match "$commands|($writes)($names)"
}

$unchecked = "Tierkeep cannot check this call: $noPython."
if ($eventName -eq 'sessionStart') {
  $text = "Tierkeep could not load your memory: $noPython. Tell the person."
  Write-Answer SessionStart @{ additionalContext = $text }
} elseif ($eventName -eq 'preToolUse' -and (Test-Risky)) {
  $text = "$unchecked It may change a protected file or git, so a person must agree to it."
  $ask = if ($hostName -eq 'codex') { 'deny' } else { 'ask' } # Codex would run the call.
  Write-Answer PreToolUse @{ permissionDecision = $ask; permissionDecisionReason = $text }
} elseif ($eventName -eq 'preToolUse') {
  $text = "$unchecked Until that is fixed, do not write to memory or other protected files,"
  Write-Answer PreToolUse @{ additionalContext = "$text or change git. Tell the person." }
}
exit 0
