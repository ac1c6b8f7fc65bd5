"""A team's own rules on tool calls: autonomy, safety presets, Markdown rules and workflows."""
