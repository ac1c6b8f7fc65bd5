"""Analysis of PowerShell: a lexer, a parser, cmdlet handlers, and a walker that records effects."""
