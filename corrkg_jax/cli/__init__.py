"""The `corrkg` command: one module per subcommand, argument parsing, console output and resumable file jobs."""
