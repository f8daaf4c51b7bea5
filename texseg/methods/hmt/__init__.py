"""The method of Sun, Hou and Jiao."""
