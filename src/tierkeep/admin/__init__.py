"""What only a person may do, from the command line or the dashboard: answer requests and undo."""
