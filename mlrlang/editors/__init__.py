"""This package brings the language to other programs: a language server, a kernel and a Pygments lexer."""
