"""The work behind the `impressions` subcommands."""
