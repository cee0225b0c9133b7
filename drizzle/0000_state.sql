CREATE SCHEMA "baseview";
--> statement-breakpoint
CREATE TABLE "baseview"."change_horizons" (
	"relation" text PRIMARY KEY NOT NULL,
	"xid" "xid8" NOT NULL
);
--> statement-breakpoint
CREATE TABLE "baseview"."change_log" (
	"relation" text NOT NULL,
	"xid" "xid8" NOT NULL,
	"by_trigger" boolean DEFAULT false NOT NULL,
	"rows" json
);
--> statement-breakpoint
CREATE TABLE "baseview"."query_shapes" (
	"id" text PRIMARY KEY NOT NULL,
	"shape" json NOT NULL,
	"runs" bigint NOT NULL,
	"total_ms" double precision NOT NULL,
	"last_run_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "baseview"."rollup_states" (
	"storage" text PRIMARY KEY NOT NULL,
	"rollup" text NOT NULL,
	"snapshot" text NOT NULL,
	"structure" text NOT NULL,
	"row_count" bigint NOT NULL,
	"refreshed_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE INDEX "change_log_relation_xid" ON "baseview"."change_log" USING btree ("relation","xid");