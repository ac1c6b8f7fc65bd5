# What is protected in every repository. `what` completes "PATH is ...".
# {root} is the memory root. Later groups win over earlier ones.
- name: workflow
  what: a GitHub Actions workflow
  action: ask
  patterns: [/.github/workflows/]

- name: agent-file
  what: an agent's definition
  action: ask
  patterns: [/.github/agents/, /.claude/agents/, /.codex/agents/]

- name: env
  what: a file of secrets
  action: ask-to-create
  files_only: true
  patterns: [.env, .env.*, "!.env*.example", "!.env*.sample", "!.env*.template"]

- name: git
  what: git's own data
  action: deny
  patterns: [.git]

- name: settings
  what: a settings file that can switch the hooks off
  action: deny
  patterns:
    - /.github/copilot/settings*.json
    - /.claude/settings*.json
    - /.codex/config.toml
    - /.codex/hooks.json

- name: pack
  what: part of what configures or carries Tierkeep
  action: deny
  patterns:
    - /.github/hooks/
    - /.github/hookflows/
    - /.github/tierkeep/
    - /.github/extensions/
    - /.github/mcp.json
    - /.mcp.json
    - /.github/skills/{skill}/
    - /.claude/skills/{skill}/
    - /.agents/skills/{skill}/
    - /cron.json
    - /{root}/.gitignore
    - /{root}/.gitattributes

# Notes, the files of a team and the task list are protected only where they are ours.
- name: memory
  what: memory
  action: deny
  patterns:
    - /{root}/*/core.md
    - /{root}/*/working.md
    - /{root}/*/long-term.md
    - /{root}/*/events.log
    - /{root}/*/team-manifest.md
    - /{root}/*/progress.md
    - /{root}/*/archive/
    - /{root}/*/runs/
    - /{root}/*/observations/
    - /{root}/*/notes/
    - /{root}/_scopes/
    - /{root}/_workflows/
    - /{root}/tasks.json
    - /{root}/MEMORY.md
    - /{root}/USER.md
