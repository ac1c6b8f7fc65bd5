# yaml-language-server: $schema=policy.schema.json
# Tierkeep's policy. An edit takes effect on the agent's next step. Afterwards run
# `tierkeep check --fix` and commit policy.json too, for teammates who have nothing installed.
version: 1

memory:
  root: data/agents
  # Bytes on disk. A save that would pass a limit moves the oldest entries to the archive.
  limits:
    core: 5120
    working: 5120
    long-term: 10240
    project: 4096 # MEMORY.md, which all agents share
    user: 2048 # USER.md, which is yours
    notes: 4096 # the team's rules that load at the start
  # false keeps all that agents learn in this clone, and queues no team notes.
  share: true
  # Keep each session's prompts and last answer for 90 days, under .git, for memory_recall.
  sessions: true
  # Tools to list although no agent or scope needs them: log, promote, maintain, scopes.
  extra_tools: []
  # Agents whose whole memory is committed. Run `tierkeep init` after a change to either list.
  tracked: []
  # Of the agents whose memory is committed, those whose working.md and events.log are not.
  per_clone: []

# These three lists take gitignore patterns, such as "/migrations/" or "*.pem".
# Memory, .env files, .git, workflows, agent files and the pack are protected already.

# Agents may not write to these.
protected: []

# A person who is there may say yes.
ask: []

# Agents may write to these, whatever else protects them.
exempt: []

# Ready-made rules to switch on: guard-file, inject-context, lint-after-edit, lock-files,
# test-before-commit. Your own go in .github/hookflows/.
rules: []

git:
  # false lets agents run any git command.
  guard: true
  # Subcommands that agents may run directly, such as [pull, switch].
  allow: []
  # Agents may not push to these. A star stands for any text, as in "release/*".
  protected_branches: [main, master]
  # false makes agents start a branch before they commit on one of those.
  commit_on_protected: true
  # Commands that must pass before each commit, such as ["ruff check"].
  checks: []
  # true lets agents merge pull requests.
  merge_pull_requests: false
  # true makes dev_publish ask a person before it pushes a tag.
  ask_before_tags: true
  # Git tools to list besides dev_commit, dev_publish and dev_git.
  more_tools: []

# These are off until you set them. Each has a page in the manual.
#
# constitution: {file: .github/constitution.md, limit: 4096}
# autonomy:
#   large-purchase: {action: ask, tool: shop-purchase, where: amount > 200}
#   releasing: {action: never, command: [npm publish]}
# approvals: {timeout: 4h, notify: ./scripts/page-me, clarifications: true}
# safety: {spending: 200, medical: true, fast_ageing: true}
# owners: {/data/finance/: finance}
# data: {/data/finance/ledger.yml: {schema: schemas/ledger.json}}
# changes: {critical: {paths: [/src/auth/]}}
# publishing: {paths: [/site/], banned: [Project Falcon]}
# checkin: {parallel: 4, timeout: 5m}
# mesh: {name: billing, description: Invoices and payments}
