"""The checks. Every module here is loaded, and `@check` adds a function to the audit."""
