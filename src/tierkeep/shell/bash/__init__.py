"""Analysis of bash: a lexer, a parser, word expansion, and a walker that records effects."""
