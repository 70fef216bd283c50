"""Reports, traces and comparisons as text, Markdown, HTML and CSV."""
