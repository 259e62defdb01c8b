"""One thin Typer file per command."""
