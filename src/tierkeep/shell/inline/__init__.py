"""Analysis of code passed to an interpreter (`python -c`, `node -e`, awk, sed and others)."""
