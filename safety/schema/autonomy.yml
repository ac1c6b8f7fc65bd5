autonomy:
  description: Classes of action by name, and what an agent may do in each. The strictest match wins.
  type: [object, 'null']
  maxProperties: 500
  additionalProperties:
    type: object
    additionalProperties: false
    required: [action]
    properties:
      action: {enum: [act, ask, never]}
      agent: &texts
        type: [string, array]
        minLength: 1
        maxLength: 500
        minItems: 1
        maxItems: 200
        items: {type: string, minLength: 1, maxLength: 500}
      tool: *texts
      command: *texts
      effect: &effects
        type: [string, array]
        pattern: ^(write|delete|git)$
        examples: ['write, delete or git']
        minItems: 1
        items: {enum: [write, delete, git]}
      paths: *texts
      where: *texts
      unless:
        description: The calls that this class leaves out.
        type: object
        additionalProperties: false
        minProperties: 1
        properties: {agent: *texts, tool: *texts, command: *texts, effect: *effects, paths: *texts, where: *texts}
      message: &message {description: What the agent is told., type: string, minLength: 1, maxLength: 1000}
      fallback: &fallback {description: What the agent is to do if nobody answers., type: string, minLength: 1,
        maxLength: 500}
      timeout: {$ref: '#/$defs/duration'}
safety:
  description: Presets to switch on.
  type: [object, 'null']
  additionalProperties: false
  properties:
    spending:
      description: Spending above this needs a person.
      type: [number, object, boolean, 'null']
      minimum: 0
      additionalProperties: false
      properties:
        above: {type: number, minimum: 0}
        action: {enum: [ask, never]}
        tools: *texts
        amounts: *texts
        message: *message
        fallback: *fallback
        timeout: {$ref: '#/$defs/duration'}
    medical:
      description: Medical decisions always go to a person.
      type: [boolean, object, 'null']
      additionalProperties: false
      properties:
        tools: *texts
        words: *texts
        paths: *texts
        message: *message
        fallback: *fallback
        timeout: {$ref: '#/$defs/duration'}
    fast_ageing:
      description: Facts that are always shown with their age and a caveat.
      type: [boolean, object, 'null']
      additionalProperties: false
      properties:
        topics:
          type: array
          maxItems: 200
          items: {type: string, minLength: 1, maxLength: 100}
        hours: {type: number, minimum: 0, maximum: 100000}
