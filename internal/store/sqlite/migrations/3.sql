CREATE TABLE nijn_schedule (
	id         INTEGER PRIMARY KEY,
	prefix     TEXT NOT NULL,
	due        INTEGER NOT NULL,
	name       TEXT,
	lane       INTEGER NOT NULL,
	key        TEXT NOT NULL,
	properties TEXT NOT NULL,
	body       BLOB NOT NULL
);
CREATE INDEX nijn_schedule_due ON nijn_schedule (prefix, due);
CREATE UNIQUE INDEX nijn_schedule_name ON nijn_schedule (name, prefix) WHERE name IS NOT NULL;

CREATE TABLE nijn_cron (
	prefix    TEXT NOT NULL,
	queue     TEXT NOT NULL,
	task      TEXT NOT NULL,
	rule      TEXT NOT NULL,
	until     INTEGER NOT NULL,
	last_tick INTEGER NOT NULL DEFAULT 0,
	PRIMARY KEY (prefix, queue, task)
);

UPDATE nijn_schema SET version = 3;
