"""What a tool call would do, in whichever host's dialect it comes."""
