-- +goose Up
-- A revoked key keeps its row, so that a server that has had keys never goes back to having none.
CREATE TABLE IF NOT EXISTS api_keys (
    key_hash   VARCHAR(64) NOT NULL PRIMARY KEY,
    name       VARCHAR(64) NOT NULL,
    rights     LONGBLOB    NOT NULL,
    created_at BIGINT      NOT NULL,
    revoked    BOOLEAN     NOT NULL,
    UNIQUE (name)
);

-- Ids sort by time.
CREATE TABLE IF NOT EXISTS audit (
    id      VARCHAR(64) NOT NULL PRIMARY KEY,
    dataset VARCHAR(64) NOT NULL,
    record  BLOB        NOT NULL,
    UNIQUE (dataset, id)
);
