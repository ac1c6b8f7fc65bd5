"""What a team has said in its files that its agents may do."""
