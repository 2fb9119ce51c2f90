"""The tables of SQLite and PostgreSQL. A new store goes through the migrations, so it is like an old one."""

# Version 1. `{name}` is a text type that sorts by code point, and `{keyed}` ends a table with such a key.
TABLES = (
    "CREATE TABLE latticework_head (schema_version INTEGER NOT NULL, horizon BIGINT NOT NULL,"
    " retractions BIGINT NOT NULL, registry TEXT NOT NULL)",
    "CREATE TABLE latticework_cells (name {name} PRIMARY KEY, value TEXT NOT NULL, writer BIGINT NOT NULL,"
    " changes BIGINT NOT NULL, agent TEXT NOT NULL, restored INTEGER NOT NULL, line TEXT NOT NULL) {keyed}",
    "CREATE TABLE latticework_log (id {id} PRIMARY KEY, entry TEXT NOT NULL)",
    "CREATE TABLE latticework_records (kind {name}, key {name}, record TEXT NOT NULL,"
    " PRIMARY KEY (kind, key)) {keyed}",
    "INSERT INTO latticework_head VALUES (1, 0, 0, '')",
)
# To version 2, and so on. None rewrites a row, so a store of any size migrates at once.
MIGRATIONS = (
    ("ALTER TABLE latticework_head ADD COLUMN runtime TEXT NOT NULL DEFAULT ''",),
    (
        "ALTER TABLE latticework_head ADD COLUMN prefix_lengths TEXT NOT NULL DEFAULT ''",
        # An older process that is still running would take the front for the whole line. Now it fails.
        "ALTER TABLE latticework_cells RENAME COLUMN line TO front",
    ),
)
SCHEMA_VERSION = len(MIGRATIONS) + 1
