-- +goose Up
-- One row is one acknowledged batch, and its version is the dataset's after it.
CREATE TABLE IF NOT EXISTS journal (
    dataset    VARCHAR(64) NOT NULL,
    version    BIGINT      NOT NULL,
    kind       VARCHAR(16) NOT NULL,
    written_at BIGINT      NOT NULL,
    body       LONGBLOB    NOT NULL,
    PRIMARY KEY (dataset, version)
);

-- These rows outlive their dataset.
CREATE TABLE IF NOT EXISTS erasures (
    dataset VARCHAR(64) NOT NULL,
    id_hash VARCHAR(32) NOT NULL,
    version BIGINT      NOT NULL,
    PRIMARY KEY (dataset, id_hash),
    UNIQUE (dataset, version, id_hash)
);

CREATE TABLE IF NOT EXISTS receipts (
    dataset      VARCHAR(64) NOT NULL,
    key_hash     VARCHAR(64) NOT NULL,
    request_hash VARCHAR(64) NOT NULL,
    answer       LONGBLOB    NOT NULL,
    created_at   BIGINT      NOT NULL,
    PRIMARY KEY (dataset, key_hash)
);
