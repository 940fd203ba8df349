"""How well uncertainty tells right from wrong. Streaming, mergeable, and without torch."""
