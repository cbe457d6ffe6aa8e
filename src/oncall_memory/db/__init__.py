"""The Postgres connection, the shared table metadata and the migrations."""
