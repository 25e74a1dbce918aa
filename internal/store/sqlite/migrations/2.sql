CREATE TABLE nijn_schema (version INTEGER NOT NULL);

CREATE TABLE nijn_outbox (
	id         INTEGER PRIMARY KEY AUTOINCREMENT,
	prefix     TEXT NOT NULL,
	lane       INTEGER NOT NULL,
	key        TEXT NOT NULL,
	properties TEXT NOT NULL,
	body       BLOB NOT NULL,
	created_at INTEGER NOT NULL,
	attempts   INTEGER NOT NULL DEFAULT 0,
	retry_at   INTEGER,
	error      TEXT,
	held       INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX nijn_outbox_fresh ON nijn_outbox (prefix, lane, id) WHERE retry_at IS NULL AND NOT held;
CREATE INDEX nijn_outbox_due ON nijn_outbox (prefix, lane, retry_at) WHERE retry_at IS NOT NULL;
CREATE INDEX nijn_outbox_failed ON nijn_outbox (prefix, key, id) WHERE retry_at IS NOT NULL;
CREATE INDEX nijn_outbox_held ON nijn_outbox (prefix, key) WHERE held;

-- Whoever deletes a failed row, the relay or an operator, frees the rows that were held behind it.
CREATE TRIGGER nijn_outbox_free AFTER DELETE ON nijn_outbox
WHEN OLD.key <> '' AND (OLD.retry_at IS NOT NULL OR OLD.attempts > 0)
BEGIN
	UPDATE nijn_outbox SET held = 0 WHERE held AND prefix = OLD.prefix AND key = OLD.key;
END;

CREATE TABLE nijn_inbox (
	handler    TEXT NOT NULL,
	message_id BLOB NOT NULL,
	stopped    INTEGER NOT NULL DEFAULT 0,
	result     BLOB,
	handled_at INTEGER NOT NULL,
	PRIMARY KEY (handler, message_id)
);
CREATE INDEX nijn_inbox_age ON nijn_inbox (handled_at);

INSERT INTO nijn_schema VALUES (2);
