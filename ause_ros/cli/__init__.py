"""The `ause` command: one file a subcommand."""
