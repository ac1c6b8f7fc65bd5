checkin:
  description: How `tierkeep checkin` and a team's stand-up run their agents.
  type: [object, 'null']
  additionalProperties: false
  properties:
    parallel: {description: How many agents run at once., type: integer, minimum: 1, maximum: 64}
    timeout: {description: How long each agent may take., $ref: '#/$defs/duration'}
    model: {type: string, minLength: 1, maxLength: 100}
    prompt: {description: Added to what each agent is asked., type: string, maxLength: 4000}
    exclude:
      description: More agents to leave out of a check-in.
      type: array
      maxItems: 1000
      items: {type: string}
    permissions:
      description: '"all", or lists under allow, deny, urls and folders.'
      type: [string, object]
tasks:
  description: Whether agents are offered the task tools. Left out, they are from the first check-in on.
  type: [boolean, 'null']
