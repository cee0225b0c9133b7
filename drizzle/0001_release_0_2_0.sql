-- A server of 0.1.0 may be in the middle of landing changes, and would store its position after the positions have been moved
-- below. So this waits for the locks of their NAME_changes, and must come before any other lock is taken.
SELECT pg_advisory_xact_lock(hashtextextended(n.nspname || '_data.' || s."table" || '_changes', 0))
FROM (SELECT DISTINCT "table" FROM "baseview"."replication_slots" ORDER BY 1) s, pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = '"baseview"."replication_slots"'::regclass;
--> statement-breakpoint
CREATE TABLE "baseview"."named_objects" (
	"kind" text NOT NULL,
	"name" text NOT NULL,
	"named_at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "named_objects_kind_name_pk" PRIMARY KEY("kind","name")
);
--> statement-breakpoint
CREATE TABLE "baseview"."replication_feeds" (
	"table" text NOT NULL,
	"reader" text NOT NULL,
	"variable" text NOT NULL,
	"shard" text,
	"slot" text NOT NULL,
	"publication" text NOT NULL,
	"status" text DEFAULT 'halted' NOT NULL,
	"copy" jsonb,
	"landed_lsn" "pg_lsn",
	"landed_at" timestamp with time zone,
	CONSTRAINT "replication_feeds_table_reader_variable_pk" PRIMARY KEY("table","reader","variable")
);
--> statement-breakpoint
-- 0.1.0 kept each feed's position in built_tables. A server of that release now finds neither positions nor slots, and so
-- leaves replication alone.
INSERT INTO "baseview"."replication_feeds" ("table", "reader", "variable", "shard", "slot", "publication", "status", "copy", "landed_lsn")
SELECT s."table", s."reader", s."variable", s."shard", s."slot", s."slot",
	CASE WHEN p."position" IS NULL THEN 'halted' ELSE 'following' END,
	p."position" - 'copy' || (p."position" -> 'copy') || jsonb_build_object(
		'relation', split_part(p."position" ->> 'identity', ' ', 2)::bigint,
		'identity', substr(p."position" ->> 'identity', length(s."slot") + 2)),
	(p."position" ->> 'lsn')::pg_lsn
FROM "baseview"."replication_slots" s
LEFT JOIN "baseview"."built_tables" b ON b."table" = s."table"
CROSS JOIN LATERAL (SELECT b."sources" -> s."reader" ->> 'position' AS "text") written
CROSS JOIN LATERAL (
	SELECT CASE WHEN strpos(written."text", '"identity":"' || s."slot" || ' ') > 0 THEN written."text"::jsonb END AS "position") p;
--> statement-breakpoint
UPDATE "baseview"."built_tables" b SET "sources" = b."sources" || (
	SELECT jsonb_object_agg(f."reader", jsonb_set(b."sources" -> f."reader", '{position}', f."copy" -> 'lsn'))
	FROM "baseview"."replication_feeds" f WHERE f."table" = b."table" AND f."copy" IS NOT NULL)
WHERE b."table" IN (SELECT "table" FROM "baseview"."replication_feeds" WHERE "copy" IS NOT NULL);
--> statement-breakpoint
DROP TABLE "baseview"."replication_slots";
--> statement-breakpoint
UPDATE "baseview"."built_tables" SET "inputs" = "inputs" - 'mark' - 'horizon' - 'activity' || jsonb_build_object(
	'snapshot', concat_ws(':', least(split_part("inputs" ->> 'horizon', ':', 1)::bigint, split_part("inputs" ->> 'mark', ':', 2)::bigint),
		split_part("inputs" ->> 'mark', ':', 2), split_part(split_part("inputs" ->> 'mark', ' ', 1), ':', 3)),
	'lineage', split_part("inputs" ->> 'horizon', ':', 3),
	'writeCounts', "inputs" -> 'activity')
WHERE "inputs" ? 'mark';
--> statement-breakpoint
CREATE TABLE "baseview"."table_statuses" (
	"table" text PRIMARY KEY NOT NULL,
	"as_of" timestamp with time zone,
	"problem" text,
	"failures" integer DEFAULT 0 NOT NULL
);
--> statement-breakpoint
-- A table that 0.1.0 built is current up to the start of the run that built it.
INSERT INTO "baseview"."table_statuses" ("table", "as_of")
SELECT b."table", coalesce((
	SELECT max(r."started_at") FROM "baseview"."build_steps" s JOIN "baseview"."build_runs" r ON r."id" = s."run_id"
	WHERE s."table" = b."table" AND r."started_at" <= b."built_at"), b."built_at")
FROM "baseview"."built_tables" b;
--> statement-breakpoint
ALTER TABLE "baseview"."rollup_states" ADD COLUMN "rebuild_snapshot" text;
--> statement-breakpoint
ALTER TABLE "baseview"."rollup_states" ADD COLUMN "write_counts" text;
--> statement-breakpoint
-- Without a replica identity, a publication FOR ALL TABLES refuses deletes from a table that has no primary key.
ALTER TABLE "baseview"."change_log" REPLICA IDENTITY FULL;
--> statement-breakpoint
ALTER TABLE "baseview"."change_log" ADD COLUMN "changed" json, ADD COLUMN "row_count" integer,
	ADD COLUMN "logged_at" timestamp with time zone DEFAULT now() NOT NULL;
--> statement-breakpoint
-- Compressing a batch's keys would cost its writer more than collecting them does.
ALTER TABLE "baseview"."change_log" ALTER COLUMN "changed" SET STORAGE EXTERNAL;
--> statement-breakpoint
DO $$
DECLARE
	storage regclass;
BEGIN
	FOR storage IN
		SELECT oid FROM pg_class WHERE relkind = 'r' AND relname ~ '^rollup_.*_[0-9a-f]{12}$'
			AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = (SELECT tableoid FROM "baseview"."format" LIMIT 1))
	LOOP
		EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', storage);
	END LOOP;
END $$;
--> statement-breakpoint
-- It runs as Baseview's role, since whoever corrects a table by hand may have no rights on the log.
CREATE FUNCTION "baseview"."log_write_by_hand"() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	INSERT INTO "baseview"."change_log" (relation, xid) VALUES (
		'"' || replace(tg_table_schema, '"', '""') || '"."' || replace(tg_table_name, '"', '""') || '"', pg_current_xact_id());
	RETURN NULL;
END $$;
--> statement-breakpoint
CREATE TABLE "baseview"."backfills" (
	"table" text PRIMARY KEY NOT NULL,
	"definition" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "baseview"."definition_conflicts" (
	"table" text PRIMARY KEY NOT NULL,
	"raised_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "baseview"."servers" (
	"id" text PRIMARY KEY NOT NULL,
	"machine" text NOT NULL,
	"pid" integer NOT NULL,
	"definitions" jsonb NOT NULL,
	"loaded_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "baseview"."snapshot_states" (
	"table" text PRIMARY KEY NOT NULL,
	"definition" text NOT NULL,
	"inputs" jsonb NOT NULL,
	"newest_version" text
);
--> statement-breakpoint
-- 0.1.0 kept these three kinds of state in built_tables, under names made from the table's.
WITH moved AS (
	DELETE FROM "baseview"."built_tables"
	WHERE "table" IN (SELECT "table_name" || '__backfill' FROM "baseview"."webhook_targets")
	RETURNING *
)
INSERT INTO "baseview"."backfills" SELECT left("table", -length('__backfill')), "definition" FROM moved;
--> statement-breakpoint
WITH moved AS (
	DELETE FROM "baseview"."built_tables" WHERE "table" LIKE '% dispute' AND "definition" = '' RETURNING *
)
INSERT INTO "baseview"."definition_conflicts" SELECT left("table", -length(' dispute')), "built_at" FROM moved;
--> statement-breakpoint
-- A model's own table can end in _snapshots too. A load has no inputs, and a derived table has a source named "query".
WITH moved AS (
	DELETE FROM "baseview"."built_tables"
	WHERE "table" LIKE '%\_snapshots' AND "inputs" IS NOT NULL AND NOT "sources" ? 'query'
	RETURNING *
)
INSERT INTO "baseview"."snapshot_states"
SELECT left("table", -length('_snapshots')), "definition", "inputs", "sources" #>> '{history,watermark}' FROM moved;
--> statement-breakpoint
ALTER TABLE "baseview"."test_outcomes" ADD COLUMN "failing_rows" text;
--> statement-breakpoint
ALTER TABLE "baseview"."test_outcomes" ADD COLUMN "held_back" boolean DEFAULT false NOT NULL;
--> statement-breakpoint
-- Without a key or a replica identity, a table in a publication refuses updates and deletes.
DO $$
DECLARE keyless regclass;
BEGIN
	FOR keyless IN
		SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = (SELECT (parse_ident('"baseview"."format"'))[1] || '_data')
			AND c.relkind = 'r' AND c.relreplident = 'd' AND pg_has_role(c.relowner, 'usage')
			AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p')
	LOOP
		EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', keyless);
	END LOOP;
END $$;
--> statement-breakpoint
CREATE TABLE "baseview"."input_writes" (
	"id" bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "baseview"."input_writes_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"table" text NOT NULL,
	"input" text NOT NULL,
	"only_inserts" boolean NOT NULL,
	"oldest_stamp" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE INDEX "input_writes_table" ON "baseview"."input_writes" USING btree ("table","input");
--> statement-breakpoint
CREATE TABLE "baseview"."undecided_deletes" (
	"table" text PRIMARY KEY NOT NULL
);
--> statement-breakpoint
INSERT INTO "baseview"."undecided_deletes" SELECT "table" FROM "baseview"."built_tables";
--> statement-breakpoint
ALTER TABLE "baseview"."webhook_events" ADD COLUMN "body_digest" "bytea";--> statement-breakpoint
ALTER TABLE "baseview"."webhook_events" ADD COLUMN "repeated_id" text;--> statement-breakpoint
ALTER TABLE "baseview"."webhook_targets" ADD COLUMN "safeguards" json DEFAULT '{"columns":[],"tests":[]}'::json NOT NULL;
--> statement-breakpoint
CREATE TABLE "baseview"."accepted_models" (
	"digest" text PRIMARY KEY NOT NULL,
	"files" text NOT NULL,
	"local_names" text NOT NULL,
	"accepted_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
ALTER TABLE "baseview"."build_steps" ADD COLUMN "messages" jsonb DEFAULT '[]'::jsonb NOT NULL;--> statement-breakpoint
UPDATE "baseview"."build_steps" SET "messages" = jsonb_build_array(jsonb_build_object(
	'level', CASE "status" WHEN 'SUCCEEDED' THEN 'WARNING' ELSE 'ERROR' END, 'text', "message")) WHERE "message" IS NOT NULL;--> statement-breakpoint
ALTER TABLE "baseview"."build_steps" DROP COLUMN "message";
