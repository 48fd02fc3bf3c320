"""Reading and writing export files."""
