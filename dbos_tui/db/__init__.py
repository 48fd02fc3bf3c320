"""Database access: all of the program's SQL, and the Postgres and SQLite drivers."""
