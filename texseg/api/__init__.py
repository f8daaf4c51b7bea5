"""The public functions, which `texseg` exports."""
