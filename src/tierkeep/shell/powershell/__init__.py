"""PowerShell: its grammar, its cmdlets, and a walk that follows a script without running it."""
