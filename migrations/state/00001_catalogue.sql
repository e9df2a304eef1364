-- Keys are lower-case ASCII, so a server's collation cannot confuse two of them. Text is stored in
-- blobs for the same reason. Times are nanoseconds since 1970.

-- +goose Up
CREATE TABLE IF NOT EXISTS settings (
    name  VARCHAR(64) NOT NULL PRIMARY KEY,
    value BLOB        NOT NULL
);

-- A deleted dataset keeps its row, with no definition, so that its version never goes back.
CREATE TABLE IF NOT EXISTS datasets (
    name       VARCHAR(64) NOT NULL PRIMARY KEY,
    version    BIGINT      NOT NULL,
    revision   BIGINT      NOT NULL,
    backlog    BIGINT      NOT NULL,
    updated_at BIGINT      NOT NULL,
    definition LONGBLOB
);

CREATE TABLE IF NOT EXISTS leases (
    resource   VARCHAR(128) NOT NULL,
    holder     VARCHAR(64)  NOT NULL,
    expires_at BIGINT       NOT NULL,
    PRIMARY KEY (resource, holder)
);

CREATE TABLE IF NOT EXISTS jobs (
    id         VARCHAR(64) NOT NULL PRIMARY KEY,
    dataset    VARCHAR(64) NOT NULL,
    kind       VARCHAR(32) NOT NULL,
    state      VARCHAR(16) NOT NULL,
    progress   DOUBLE      NOT NULL,
    result     LONGBLOB,
    fault      LONGBLOB,
    cancelling BOOLEAN     NOT NULL,
    holder     VARCHAR(64) NOT NULL,
    expires_at BIGINT      NOT NULL,
    created_at BIGINT      NOT NULL,
    updated_at BIGINT      NOT NULL,
    UNIQUE (state, id)
);
