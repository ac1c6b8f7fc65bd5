# A script, so that it runs the repository's own engine and pre-commit installs nothing.
- id: tierkeep-check
  name: tierkeep check
  description: Check the pack, the policy and the memory that a commit changes.
  entry: hooks/pre-commit
  language: script
  always_run: true
  require_serial: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
