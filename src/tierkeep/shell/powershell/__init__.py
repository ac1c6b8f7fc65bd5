"""PowerShell in its everyday forms."""
