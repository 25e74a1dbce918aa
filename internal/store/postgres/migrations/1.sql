CREATE TABLE nijn_schema (version integer NOT NULL);

CREATE TABLE nijn_outbox (
	id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	prefix     text NOT NULL,
	lane       smallint NOT NULL,
	key        text NOT NULL,
	properties text NOT NULL,
	body       bytea NOT NULL,
	created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
	attempts   integer NOT NULL DEFAULT 0,
	retry_at   timestamptz,
	error      text
);
CREATE INDEX nijn_outbox_lane ON nijn_outbox (prefix, lane, id);
CREATE INDEX nijn_outbox_failed ON nijn_outbox (prefix, key, id) WHERE retry_at IS NOT NULL;

CREATE FUNCTION nijn_outbox_notify() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN PERFORM pg_notify('nijn_outbox', ''); RETURN NULL; END $$;
CREATE TRIGGER nijn_outbox_notify AFTER INSERT ON nijn_outbox
FOR EACH STATEMENT EXECUTE FUNCTION nijn_outbox_notify();

CREATE TABLE nijn_inbox (
	handler    text NOT NULL,
	message_id bytea NOT NULL,
	stopped    boolean NOT NULL DEFAULT false,
	handled_at timestamptz NOT NULL DEFAULT now(),
	PRIMARY KEY (handler, message_id)
);
CREATE INDEX nijn_inbox_age ON nijn_inbox (handled_at);

INSERT INTO nijn_schema VALUES (1);
