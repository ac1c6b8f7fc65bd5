"""JSON and YAML files, read with the place of each value, so that an edit leaves the rest alone."""
