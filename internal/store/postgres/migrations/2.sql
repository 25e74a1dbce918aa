-- The inbox comes first, as it does in a handler's transaction, so that the two cannot deadlock.
ALTER TABLE nijn_inbox ADD COLUMN result bytea;
ALTER TABLE nijn_outbox ADD COLUMN held boolean NOT NULL DEFAULT false;

-- PostgreSQL takes commits that notify one at a time.
DROP FUNCTION IF EXISTS nijn_outbox_notify() CASCADE;

-- Each index costs every insert something, so these two serve several queries each.
DROP INDEX nijn_outbox_lane, nijn_outbox_failed;
CREATE INDEX nijn_outbox_next ON nijn_outbox (prefix, lane, held, retry_at, id);
CREATE INDEX nijn_outbox_stuck ON nijn_outbox (prefix, key, id) WHERE retry_at IS NOT NULL OR held;

-- Whoever deletes a failed row, the relay or an operator, frees the rows that were held behind it.
CREATE FUNCTION nijn_outbox_free() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS
$$ BEGIN
	EXECUTE format('UPDATE %I.nijn_outbox SET held = false WHERE held AND prefix = $1 AND key = $2', TG_TABLE_SCHEMA)
	USING OLD.prefix, OLD.key;
	RETURN NULL;
END $$;
CREATE TRIGGER nijn_outbox_free AFTER DELETE ON nijn_outbox
FOR EACH ROW WHEN (OLD.key <> '' AND (OLD.retry_at IS NOT NULL OR OLD.attempts > 0)) EXECUTE FUNCTION nijn_outbox_free();

UPDATE nijn_schema SET version = 2;
