"""A local page onto memory, requests and the fleet. It needs the `dashboard` extra."""
