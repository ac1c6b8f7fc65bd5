owners:
  description: Path patterns, each with the one agent that may change what it matches.
  type: [object, 'null']
  maxProperties: 1000
  propertyNames: {type: string, minLength: 1, maxLength: 300}
  additionalProperties: {description: The agent that owns these paths., type: string, minLength: 1, maxLength: 100}
data:
  description: Path patterns of files that only certain tools may change.
  type: [object, 'null']
  maxProperties: 1000
  propertyNames: {type: string, minLength: 1, maxLength: 300}
  additionalProperties:
    description: How the files that match may be changed.
    type: [object, 'null']
    additionalProperties: false
    properties:
      schema: {description: 'A JSON Schema file, from the repository''s root.', type: string,
        minLength: 1, maxLength: 300}
      tools:
        description: The tools that may change it.
        default: [data_write]
        type: array
        minItems: 1
        maxItems: 50
        items: {type: string, pattern: '^[A-Za-z0-9_*./-]{1,100}$', examples: [data_write, bank-set_limit]}
changes:
  description: The classes of change, and what dev_commit demands for each. {} takes the defaults.
  type: object
  additionalProperties: false
  properties:
    small:
      description: A change within both of these bounds.
      type: [object, 'null']
      additionalProperties: false
      properties:
        files: &files {description: At most so many files., default: 1, type: integer, minimum: 0}
        lines: &lines {description: Under so many lines added and removed., default: 50, type: integer, minimum: 0}
        needs: &needs
          description: What must be on record before a commit.
          default: []
          type: array
          items: {enum: [plan, review, safety-review]}
    medium:
      description: A change that is not small, and is within both of these bounds.
      type: [object, 'null']
      additionalProperties: false
      properties:
        files: {<<: *files, default: 5}
        lines: {<<: *lines, default: 300}
        needs: {<<: *needs, default: [plan]}
    large:
      description: Any change that is larger than medium.
      type: [object, 'null']
      additionalProperties: false
      properties:
        needs: {<<: *needs, default: [plan, review]}
    critical:
      description: A change to certain paths, whatever its size.
      type: [object, 'null']
      additionalProperties: false
      properties:
        paths: {description: Any change to these is critical., default: [], $ref: '#/$defs/patterns'}
        needs: {<<: *needs, default: [plan, review, safety-review]}
        reviewers: &reviewers
          description: The agents whose review counts. Without this, any other agent.
          type: array
          maxItems: 100
          items: {type: string, minLength: 1, maxLength: 100}
    uncounted: {description: 'Files that add nothing to a change''s size.', default: [], $ref: '#/$defs/patterns'}
publishing:
  description: What is public, and what it must pass before it is committed.
  type: [object, 'null']
  additionalProperties: false
  required: [paths]
  properties:
    paths: {description: The public files., $ref: '#/$defs/patterns'}
    root: {description: The folder that a link with a leading slash starts from., type: string,
      maxLength: 300}
    banned: {description: Names that must not appear., default: [], $ref: '#/$defs/patterns'}
    placeholders: {description: Further phrases that mark unfinished text., default: [], $ref: '#/$defs/patterns'}
    sources:
      description: 'Hosts, addresses, names and /paths, each with its tier.'
      type: [object, 'null']
      maxProperties: 1000
      propertyNames: {type: string, minLength: 1, maxLength: 300}
      additionalProperties: &tier {description: 'From 1, official and public, to 5, confidential.', type: integer,
        minimum: 1, maximum: 5}
    unlisted_tier: {<<: *tier, description: The tier of a web address that `sources` does not list., default: 3}
    review: {description: Whether another agent must review each public file., default: true, type: boolean}
    reviewers: *reviewers
    rounds: {description: Rounds of fixes before a person is called., default: 2, type: integer,
      minimum: 0, maximum: 10}
    web_links: {description: Whether dev_commit tries web links too., default: false, type: boolean}
    private_hosts: {description: Hosts with private addresses whose links may be tried.,
      default: [], $ref: '#/$defs/patterns'}
