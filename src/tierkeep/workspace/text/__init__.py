"""Reading, screening and sanitizing text that people and models wrote."""
