"""A local web app for memory, requests and scheduled work. It needs the `dashboard` extra."""
