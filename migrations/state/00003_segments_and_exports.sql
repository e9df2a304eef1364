-- +goose Up
-- One row is one edit, and its version is the dataset's after it.
CREATE TABLE IF NOT EXISTS segments (
    dataset VARCHAR(64) NOT NULL,
    name    VARCHAR(64) NOT NULL,
    version BIGINT      NOT NULL,
    body    LONGBLOB    NOT NULL,
    PRIMARY KEY (dataset, name, version)
);

CREATE TABLE IF NOT EXISTS segment_members (
    dataset VARCHAR(64) NOT NULL,
    name    VARCHAR(64) NOT NULL,
    part    BIGINT      NOT NULL,
    ids     LONGBLOB    NOT NULL,
    PRIMARY KEY (dataset, name, part)
);

CREATE TABLE IF NOT EXISTS segment_sizes (
    dataset  VARCHAR(64) NOT NULL,
    name     VARCHAR(64) NOT NULL,
    taken_at BIGINT      NOT NULL,
    version  BIGINT      NOT NULL,
    profiles BIGINT      NOT NULL,
    PRIMARY KEY (dataset, name, taken_at)
);

-- A job with a row here can be taken over by any instance.
CREATE TABLE IF NOT EXISTS job_orders (
    id        VARCHAR(64) NOT NULL PRIMARY KEY,
    body      LONGBLOB    NOT NULL,
    takeovers BIGINT      NOT NULL
);

CREATE TABLE IF NOT EXISTS exports (
    id         VARCHAR(64) NOT NULL PRIMARY KEY,
    dataset    VARCHAR(64) NOT NULL,
    revision   BIGINT      NOT NULL,
    expires_at BIGINT      NOT NULL,
    body       LONGBLOB    NOT NULL,
    UNIQUE (dataset, id)
);

-- Each instance's export folder, with the proof that it left there.
CREATE TABLE IF NOT EXISTS export_folders (
    holder     VARCHAR(64) NOT NULL PRIMARY KEY,
    path       BLOB        NOT NULL,
    proof      VARCHAR(64) NOT NULL,
    expires_at BIGINT      NOT NULL
);

CREATE TABLE IF NOT EXISTS deliveries (
    dataset     VARCHAR(64) NOT NULL,
    export_id   VARCHAR(64) NOT NULL,
    destination VARCHAR(64) NOT NULL,
    job_id      VARCHAR(64) NOT NULL,
    body        LONGBLOB    NOT NULL,
    PRIMARY KEY (dataset, export_id, destination)
);

-- The people whom a delivery left out because they were suppressed after its export.
CREATE TABLE IF NOT EXISTS delivery_skips (
    dataset   VARCHAR(64) NOT NULL,
    export_id VARCHAR(64) NOT NULL,
    id        VARCHAR(64) NOT NULL,
    ids       LONGBLOB    NOT NULL,
    PRIMARY KEY (dataset, export_id, id)
);

CREATE TABLE IF NOT EXISTS destination_turns (
    destination VARCHAR(64) NOT NULL PRIMARY KEY,
    next_at     BIGINT      NOT NULL
);

-- A paused schedule's due_at is 0.
CREATE TABLE IF NOT EXISTS schedules (
    dataset VARCHAR(64) NOT NULL,
    name    VARCHAR(64) NOT NULL,
    due_at  BIGINT      NOT NULL,
    body    LONGBLOB    NOT NULL,
    PRIMARY KEY (dataset, name)
);
