"""Arrays in, figures out. Streaming, mergeable, and without torch."""
