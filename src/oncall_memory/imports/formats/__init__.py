"""Turns HTML, Word, PDF, wiki and ZIP files into Markdown documents."""
