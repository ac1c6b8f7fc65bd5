mesh:
  description: Puts this repository on the mesh, where workspaces exchange messages.
  type: [object, 'null']
  additionalProperties: false
  required: [name, description]
  properties:
    name:
      description: What other workspaces call this one. Case is ignored.
      type: string
      pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
      examples: [billing, web-shop]
    description: {description: What other workspaces can ask this one about., type: string,
      minLength: 1, maxLength: 300}
    store:
      description: Holds the mesh to one store. Without it, PostgreSQL is used where TIERKEEP_MESH_URL is set.
      enum: [sqlite, postgresql]
    hourly_limit: {description: The most messages that may go to one workspace in an hour.,
      default: 60, type: integer, minimum: 1, maximum: 100000}
