constitution:
  description: One Markdown file that every agent is given before its own memory.
  type: object
  additionalProperties: false
  properties:
    file:
      description: Its path, from the repository's root.
      default: .github/constitution.md
      type: string
      minLength: 1
      maxLength: 200
    limit:
      description: How many bytes of it agents are given.
      default: 4096
      type: integer
      minimum: 512
      maximum: 16384
