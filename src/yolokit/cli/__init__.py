"""The `yolokit` command: a file per subcommand."""
