autonomy:
  description: Classes of action by name, and what an agent may do in each. The strictest match wins.
  type: [object, 'null']
  maxProperties: 500
  additionalProperties:
    description: One class. Each of agent, tool, command, effect, paths and where that is given must match.
    type: object
    additionalProperties: false
    required: [action]
    properties:
      action: {description: 'Whether the call goes ahead, needs a person''s grant, or is denied.',
        enum: [act, ask, never]}
      agent: &agent
        description: The calling agent. A star stands for any text.
        <<: &texts
          type: [string, array]
          minLength: 1
          maxLength: 500
          minItems: 1
          maxItems: 200
          items: {type: string, minLength: 1, maxLength: 500}
      tool: &tool {description: 'A tool''s name, with or without its server. A star stands for any text.',
        <<: *texts}
      command: &command {description: 'A program and words that it has in any order, such as npm publish.',
        <<: *texts}
      effect: &effect
        description: What the call does to files or to the repository.
        type: [string, array]
        pattern: ^(write|delete|git)$
        examples: [write, delete, git]
        minItems: 1
        items: {enum: [write, delete, git]}
      paths: &paths {description: Gitignore patterns for the files that the call changes or removes., <<: *texts}
      where: &where {description: 'Tests of the arguments, such as amount > 200. All must hold.', <<: *texts}
      unless:
        description: The calls that this class leaves out.
        type: object
        additionalProperties: false
        minProperties: 1
        properties: {agent: *agent, tool: *tool, command: *command, effect: *effect, paths: *paths, where: *where}
      message: &message {description: What the agent is told., type: string, minLength: 1, maxLength: 1000}
      fallback: &fallback {description: What the agent is to do if nobody answers., type: string, minLength: 1,
        maxLength: 500}
      timeout: &timeout {description: 'How long a request waits. Without this, approvals.timeout.',
        $ref: '#/$defs/duration'}
safety:
  description: Presets to switch on.
  type: [object, 'null']
  additionalProperties: false
  properties:
    spending:
      description: Spending above this needs a person.
      default: false
      type: [number, object, boolean, 'null']
      minimum: 0
      additionalProperties: false
      properties:
        above: {description: The most that one call may spend. Currencies are not converted., default: 200,
          type: number, minimum: 0}
        action: {description: 'Whether spending more needs a person''s grant, or is denied.', default: ask,
          enum: [ask, never]}
        tools: {description: 'More tools that spend, and so must name an amount.', <<: *texts}
        amounts: {description: More names of arguments that hold an amount., <<: *texts}
        message: *message
        fallback: *fallback
        timeout: *timeout
    medical:
      description: Medical decisions always go to a person.
      default: false
      type: [boolean, object, 'null']
      additionalProperties: false
      properties:
        tools: {description: More tools whose every call is a medical decision., <<: *texts}
        words: {description: More words that mark a call's arguments as medical., <<: *texts}
        paths: {description: Gitignore patterns for files whose change is a medical decision., <<: *texts}
        message: *message
        fallback: *fallback
        timeout: *timeout
    fast_ageing:
      description: Facts that are always shown with their age and a caveat.
      default: false
      type: [boolean, object, 'null']
      additionalProperties: false
      properties:
        topics:
          description: Words that mark such a fact, besides those for somebody's whereabouts.
          default: []
          type: array
          maxItems: 200
          items: {type: string, minLength: 1, maxLength: 100}
        hours: {description: The age from which the caveat says that a fact may well be out of date., default: 2,
          type: number, minimum: 0, maximum: 100000}
