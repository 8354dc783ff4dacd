"""Render results as text, Markdown, CSV, LaTeX, xlsx and figures."""
