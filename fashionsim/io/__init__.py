"""Reading and writing users' files: tables, TOML and atomic writes."""
