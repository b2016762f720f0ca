"""The steps from a sheet to items: its layout, its rows, and its public columns."""
