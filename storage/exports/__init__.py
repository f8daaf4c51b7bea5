"""Write results in the formats that other tools open. Each format is a module."""
