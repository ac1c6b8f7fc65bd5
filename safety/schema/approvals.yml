approvals:
  description: How a request reaches a person who is not at the keyboard.
  type: [object, 'null']
  additionalProperties: false
  properties:
    timeout: {description: 'How long a request waits, and how long its grant lasts. Left out, 4h.', $ref: '#/$defs/duration'}
    fallback: {description: 'What an agent is to do when nobody answers, unless the rule says. Left out, to leave it undone and say so.',
      type: string, minLength: 1, maxLength: 1000}
    notify:
      description: A shell command, or a program and its arguments. It gets the message on stdin.
      type: [string, array]
      minLength: 1
      maxLength: 2000
      minItems: 1
      maxItems: 50
      items: {type: string, maxLength: 2000}
    quiet_hours:
      description: Between these times, only an urgent message goes to the notify command. The others follow at the end.
      type: object
      additionalProperties: false
      required: [from, to]
      properties:
        from: &time {description: 'A time of day, such as "22:00".', type: [string, integer], minimum: 60, maximum: 1439,
          pattern: '^([01]?[0-9]|2[0-3]):[0-5][0-9]$'}
        to: *time
        timezone: {description: 'Such as Europe/Paris. Left out, that of the machine.', type: string, maxLength: 100}
    clarifications: {description: Whether agents are offered request_clarification. They are once `approvals` has any key.,
      default: true, type: boolean}
