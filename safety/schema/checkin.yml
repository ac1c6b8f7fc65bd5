checkin:
  description: How `tierkeep checkin` and a team's stand-up run their agents.
  type: [object, 'null']
  additionalProperties: false
  properties:
    parallel: {description: How many agents run at once., default: 4, type: integer, minimum: 1, maximum: 64}
    timeout: {description: How long each agent may take., default: 5m, $ref: '#/$defs/duration'}
    model: {description: 'The model that they run on. Without this, Copilot chooses.', type: string,
      minLength: 1, maxLength: 100}
    prompt: {description: Added to what each agent is asked., type: string, maxLength: 4000}
    exclude:
      description: More agents to leave out of a check-in.
      default: []
      type: array
      maxItems: 1000
      items: {type: string}
    permissions:
      description: What they may do with nobody to ask. Without this, read and use memory and the task tools.
      type: [string, object]
      pattern: ^(all)$
      examples: [all]
      additionalProperties: false
      properties:
        allow:
          description: Copilot's patterns for tools that may run, such as write or shell(npm test).
          <<: &texts {type: array, items: {type: string, minLength: 1}}
        deny: {description: Patterns for tools that may not run. These come first., <<: *texts}
        urls: {description: Addresses and hosts that may be fetched., <<: *texts}
        folders: {description: Folders outside the repository that may be used., <<: *texts}
tasks:
  description: Whether agents are offered the task tools. Left out, they are from the first check-in on.
  type: [boolean, 'null']
