# The policy's JSON Schema. Each other file here adds keys to `properties`, and
# scripts/generate.py puts them together as ../policy.schema.json.
$schema: https://json-schema.org/draft/2020-12/schema
title: Tierkeep policy
type: object
additionalProperties: false
properties:
  version: {description: The format of this file., default: 1, const: 1}
  memory:
    description: Where memory is kept, and how large it may grow.
    type: [object, 'null']
    additionalProperties: false
    properties:
      root: {description: 'The folder that holds one folder per agent, from the repository''s root.',
        default: data/agents, type: string, minLength: 1, maxLength: 200}
      limits:
        description: Each tier's size on disk, in bytes.
        type: [object, 'null']
        additionalProperties: false
        properties:
          core: {description: 'An agent''s core.md.', default: 5120, $ref: '#/$defs/limit'}
          working: {description: 'An agent''s working.md.', default: 5120, $ref: '#/$defs/limit'}
          long-term: {description: 'An agent''s long-term.md.', default: 10240, $ref: '#/$defs/limit'}
          project: {description: 'MEMORY.md, which all agents share.', default: 4096, $ref: '#/$defs/limit'}
          user: {description: 'USER.md, which is one person''s own.', default: 2048, $ref: '#/$defs/limit'}
          notes: {description: 'The rules from team notes that load at the start.', default: 4096, $ref: '#/$defs/limit'}
      share: {description: Whether what agents learn is queued as team notes., default: true, type: boolean}
      sessions: {description: 'Whether each session''s prompts and last answer are kept for 90 days, under the git directory.',
        default: false, type: boolean}
      extra_tools:
        description: Memory tools to list even where no agent or scope needs them. `init` writes none in a new repository.
        default: [log, promote, maintain, scopes]
        type: [array, 'null']
        items: {type: string, enum: [log, promote, maintain, scopes]}
      tracked:
        description: Agents whose whole memory is committed, although that of the others is local.
        <<: &agents
          default: []
          type: [array, 'null']
          maxItems: 1000
          items: {type: string, pattern: '^[^/\\:*?"<>|\n]{1,100}$'}
      per_clone:
        description: Agents with committed memory whose working.md and events.log each clone keeps for itself.
        <<: *agents
  protected: {description: Paths that agents may not write to., default: [], $ref: '#/$defs/patterns'}
  ask: {description: Paths that agents may write to when a person says yes., default: [], $ref: '#/$defs/patterns'}
  exempt: {description: 'Paths that agents may write to, whatever else protects them.', default: [],
    $ref: '#/$defs/patterns'}
  rules:
    description: Ready-made rules to switch on.
    default: []
    type: [array, 'null']
    items:
      enum: [lock-files, guard-file, lint-after-edit, test-before-commit, inject-context]
  git:
    description: What agents may do with git, directly and through the git tools.
    type: [object, 'null']
    additionalProperties: false
    properties:
      guard: {description: Whether raw git changes are denied., default: true, type: boolean}
      allow:
        description: Subcommands that agents may run directly, such as pull or gh pr merge.
        default: []
        type: [array, 'null']
        items: {type: string, pattern: '^(gh [a-z -]+|[a-z][a-z0-9-]*)$'}
      protected_branches: {description: Branches that agents may not push to. A star stands for any text.,
        default: [main, master], $ref: '#/$defs/patterns'}
      commit_on_protected: {description: Whether agents may make local commits on those branches., default: true,
        type: boolean}
      checks:
        description: Shell commands that must pass before each commit.
        default: []
        type: [array, 'null']
        maxItems: 50
        items: {type: string, minLength: 1, maxLength: 2000}
      merge_pull_requests: {description: Whether agents may merge pull requests., default: false, type: boolean}
      ask_before_tags: {description: Whether dev_publish asks a person before it pushes a tag. `init` writes true in a
          new repository., default: false, type: boolean}
      more_tools:
        description: Git tools to list besides dev_commit, dev_publish and dev_git. `init` writes none in a new repository.
        default: [dev_status, dev_branch, dev_files, dev_sync, dev_stash]
        type: [array, 'null']
        items: {type: string, enum: [dev_status, dev_branch, dev_files, dev_sync, dev_stash]}
$defs:
  limit: {type: integer, minimum: 512, maximum: 1000000}
  patterns:
    type: [array, 'null']
    maxItems: 1000
    items: {type: string, minLength: 1, maxLength: 300}
  duration:
    type: string
    pattern: ^[1-9][0-9]{0,4}[smhd]$
    examples: [30m, 4h, 2d]
