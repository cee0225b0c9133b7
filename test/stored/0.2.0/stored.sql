CREATE SCHEMA baseview;
CREATE SCHEMA baseview_data;
CREATE FUNCTION baseview.log_write_by_hand() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
	INSERT INTO "baseview"."change_log" (relation, xid) VALUES (
		'"' || replace(tg_table_schema, '"', '""') || '"."' || replace(tg_table_name, '"', '""') || '"', pg_current_xact_id());
	RETURN NULL;
END $$;
CREATE FUNCTION baseview.track_changes_64b0b690c216d959fe04() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
declare
  may_log boolean;
  total bigint;
  changed json;
  call_stack text;
begin
  begin
    if tg_op = 'INSERT' then select has_column_privilege('"baseview"."change_log"'::regclass, 'changed', 'insert'), cardinality(r.list0), case when cardinality(r.list0) <= 100000 then json_build_object('_row_id', r.list0,'at', r.list1,'customer', r.list2,'id', r.list3) end
    into may_log, total, changed from (select array(select t."_row_id" from new_rows t limit 100001) as list0,array(select t."at" from new_rows t limit 100001) as list1,array(select t."customer" from new_rows t limit 100001) as list2,array(select t."id" from new_rows t limit 100001) as list3 offset 0) r;
    elsif tg_op = 'UPDATE' then select has_column_privilege('"baseview"."change_log"'::regclass, 'changed', 'insert'), cardinality(r.list0), case when cardinality(r.list0) <= 200000 then json_build_object('_row_id', r.list0,'at', r.list1,'customer', r.list2,'id', r.list3) end
    into may_log, total, changed from (select array(select t."_row_id" from old_rows t union all select t."_row_id" from new_rows t limit 200001) as list0,array(select t."at" from old_rows t union all select t."at" from new_rows t limit 200001) as list1,array(select t."customer" from old_rows t union all select t."customer" from new_rows t limit 200001) as list2,array(select t."id" from old_rows t union all select t."id" from new_rows t limit 200001) as list3 offset 0) r;
    elsif tg_op = 'DELETE' then select has_column_privilege('"baseview"."change_log"'::regclass, 'changed', 'insert'), cardinality(r.list0), case when cardinality(r.list0) <= 100000 then json_build_object('_row_id', r.list0,'at', r.list1,'customer', r.list2,'id', r.list3) end
    into may_log, total, changed from (select array(select t."_row_id" from old_rows t limit 100001) as list0,array(select t."at" from old_rows t limit 100001) as list1,array(select t."customer" from old_rows t limit 100001) as list2,array(select t."id" from old_rows t limit 100001) as list3 offset 0) r;
    else may_log := has_column_privilege('"baseview"."change_log"'::regclass, 'changed', 'insert');
    end if;
  exception when syntax_error_or_access_rule_violation or invalid_schema_name or program_limit_exceeded or data_exception then
    begin may_log := has_column_privilege('"baseview"."change_log"'::regclass, 'changed', 'insert'); exception when syntax_error_or_access_rule_violation or invalid_schema_name or program_limit_exceeded or data_exception then null; end;
  end;
  
  if may_log and total is distinct from 0 then
    insert into "baseview"."change_log" (relation, xid, by_trigger, changed, row_count)
    values (tg_argv[0], pg_current_xact_id(), true, changed, total);
  end if;
  return null;
end$$;
COMMENT ON FUNCTION baseview.track_changes_64b0b690c216d959fe04() IS '["_row_id","at","customer","id"]';
CREATE TABLE baseview.accepted_models (
    digest text NOT NULL,
    files text NOT NULL,
    local_names text NOT NULL,
    accepted_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE baseview.backfills (
    "table" text NOT NULL,
    definition text NOT NULL
);
CREATE TABLE baseview.build_runs (
    id integer NOT NULL,
    trigger text NOT NULL,
    status text NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone
);
ALTER TABLE baseview.build_runs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME baseview.build_runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE baseview.build_steps (
    run_id integer NOT NULL,
    "table" text NOT NULL,
    "position" integer NOT NULL,
    status text NOT NULL,
    rows bigint,
    duration_ms double precision,
    messages jsonb DEFAULT '[]'::jsonb NOT NULL
);
CREATE TABLE baseview.built_tables (
    "table" text NOT NULL,
    definition text NOT NULL,
    inputs jsonb,
    passed boolean NOT NULL,
    sources jsonb NOT NULL,
    blank_columns jsonb NOT NULL,
    built_at timestamp with time zone NOT NULL
);
CREATE TABLE baseview.change_horizons (
    relation text NOT NULL,
    xid xid8 NOT NULL
);
CREATE TABLE baseview.change_log (
    relation text NOT NULL,
    xid xid8 NOT NULL,
    by_trigger boolean DEFAULT false NOT NULL,
    rows json,
    changed json,
    row_count integer,
    logged_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE ONLY baseview.change_log ALTER COLUMN changed SET STORAGE EXTERNAL;
ALTER TABLE ONLY baseview.change_log REPLICA IDENTITY FULL;
CREATE TABLE baseview.change_marks (
    "table" text NOT NULL,
    landed bigint DEFAULT 0 NOT NULL,
    applied bigint DEFAULT 0 NOT NULL
);
CREATE TABLE baseview.definition_conflicts (
    "table" text NOT NULL,
    raised_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE baseview.format (
    version integer
);
ALTER TABLE ONLY baseview.format REPLICA IDENTITY FULL;
CREATE TABLE baseview.input_writes (
    id bigint NOT NULL,
    "table" text NOT NULL,
    input text NOT NULL,
    only_inserts boolean NOT NULL,
    oldest_stamp timestamp with time zone NOT NULL
);
ALTER TABLE baseview.input_writes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME baseview.input_writes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE baseview.named_objects (
    kind text NOT NULL,
    name text NOT NULL,
    named_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE baseview.query_shapes (
    id text NOT NULL,
    shape json NOT NULL,
    runs bigint NOT NULL,
    total_ms double precision NOT NULL,
    last_run_at timestamp with time zone NOT NULL
);
CREATE TABLE baseview.replication_feeds (
    "table" text NOT NULL,
    reader text NOT NULL,
    variable text NOT NULL,
    shard text,
    slot text NOT NULL,
    publication text NOT NULL,
    status text DEFAULT 'halted'::text NOT NULL,
    copy jsonb,
    landed_lsn pg_lsn,
    landed_at timestamp with time zone
);
CREATE TABLE baseview.rollup_daily_309a16c58553 (
    period date,
    value_0_0 bigint
);
ALTER TABLE ONLY baseview.rollup_daily_309a16c58553 REPLICA IDENTITY FULL;
CREATE TABLE baseview.rollup_states (
    storage text NOT NULL,
    rollup text NOT NULL,
    relations text[] NOT NULL,
    snapshot text NOT NULL,
    structure text NOT NULL,
    row_count bigint NOT NULL,
    refreshed_at timestamp with time zone NOT NULL,
    rebuild_snapshot text,
    write_counts text
);
CREATE TABLE baseview.schedule_turns (
    selector text NOT NULL,
    due_at timestamp with time zone NOT NULL
);
CREATE TABLE baseview.servers (
    id text NOT NULL,
    machine text NOT NULL,
    pid integer NOT NULL,
    definitions jsonb NOT NULL,
    loaded_at timestamp with time zone NOT NULL
);
CREATE TABLE baseview.snapshot_states (
    "table" text NOT NULL,
    definition text NOT NULL,
    inputs jsonb NOT NULL,
    newest_version text
);
CREATE TABLE baseview.source_tables (
    source text NOT NULL,
    tables jsonb NOT NULL
);
CREATE TABLE baseview.table_statuses (
    "table" text NOT NULL,
    as_of timestamp with time zone,
    problem text,
    failures integer DEFAULT 0 NOT NULL
);
CREATE TABLE baseview.test_outcomes (
    "table" text NOT NULL,
    "position" integer NOT NULL,
    name text NOT NULL,
    status text NOT NULL,
    failures bigint,
    message text,
    ran_at timestamp with time zone DEFAULT now() NOT NULL,
    failing_rows text,
    held_back boolean DEFAULT false NOT NULL
);
CREATE TABLE baseview.undecided_deletes (
    "table" text NOT NULL
);
CREATE TABLE baseview.webhook_events (
    seq bigint NOT NULL,
    webhook text NOT NULL COLLATE pg_catalog."C",
    event_id text NOT NULL COLLATE pg_catalog."C",
    event_type text,
    received_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    body bytea,
    body_digest bytea,
    repeated_id text
);
ALTER TABLE baseview.webhook_events ALTER COLUMN seq ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME baseview.webhook_events_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE baseview.webhook_pending (
    target integer NOT NULL,
    seq bigint NOT NULL
);
CREATE TABLE baseview.webhook_set_aside (
    target integer NOT NULL,
    seq bigint NOT NULL,
    reason text NOT NULL,
    set_aside_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE baseview.webhook_targets (
    id integer NOT NULL,
    table_name text NOT NULL,
    staged boolean NOT NULL,
    webhook text,
    event_types text[],
    definition json NOT NULL,
    layout json NOT NULL,
    revision integer DEFAULT 0 NOT NULL,
    reread_after bigint DEFAULT 0 NOT NULL,
    reread_to bigint DEFAULT 0 NOT NULL,
    wanted_at timestamp with time zone DEFAULT now() NOT NULL,
    safeguards json DEFAULT '{"columns":[],"tests":[]}'::json NOT NULL
);
ALTER TABLE baseview.webhook_targets ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME baseview.webhook_targets_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE baseview.webhook_tombstones (
    target integer NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    cells json NOT NULL
);
CREATE TABLE baseview_data.customers (
    id bigint NOT NULL,
    name text,
    _loaded_at timestamp with time zone DEFAULT now(),
    _source text DEFAULT 'customers.csv'::text
);
CREATE TABLE baseview_data.customers_history (
    id bigint,
    name text,
    _loaded_at timestamp with time zone,
    _source text,
    _valid_from timestamp with time zone,
    _valid_to timestamp with time zone,
    _version_id bigint NOT NULL,
    _operation text,
    _first_version boolean
);
ALTER TABLE baseview_data.customers_history ALTER COLUMN _version_id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME baseview_data.customers_history__version_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE baseview_data.customers_snapshots (
    id bigint NOT NULL,
    name text,
    _loaded_at timestamp with time zone,
    _source text,
    _as_of date NOT NULL
);
CREATE TABLE baseview_data.orders (
    id bigint NOT NULL,
    customer bigint,
    at timestamp with time zone,
    status text,
    _event_id text,
    _event_type text,
    _received_at timestamp with time zone,
    _row_id bigint,
    _rest jsonb,
    event text,
    _lists_digest text
);
CREATE TABLE baseview_data.orders__lines (
    _root_id bigint NOT NULL,
    _index integer NOT NULL,
    price numeric,
    _rest jsonb
);
CREATE TABLE baseview_data.orders__lines_history (
    _version_id bigint NOT NULL,
    _index integer NOT NULL,
    price numeric,
    _rest jsonb
);
CREATE TABLE baseview_data.orders_history (
    id bigint,
    customer bigint,
    at timestamp with time zone,
    status text,
    _event_id text,
    _event_type text,
    _received_at timestamp with time zone,
    _row_id bigint,
    _rest jsonb,
    _valid_from timestamp with time zone,
    _valid_to timestamp with time zone,
    _version_id bigint NOT NULL,
    _operation text,
    _first_version boolean,
    event text,
    _lists_digest text
);
ALTER TABLE baseview_data.orders_history ALTER COLUMN _version_id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME baseview_data.orders_history__version_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE baseview_data.spending (
    customer bigint NOT NULL,
    orders bigint
);
INSERT INTO baseview.accepted_models VALUES ('3a30d1357586ea3694490d8ef94aa396b4135ddac9e37deda6e33ea88c5e3865', '[{"path":"semantic/model.yml","text":"webhooks:\n  shop: { provider: token, secret_env: SHOP_TOKEN, event_id: event }\n\ntables:\n  orders:\n    webhook: shop\n    key: id\n    version: at\n    delete_when: status = ''void''\n    history: true\n    columns: { id: bigint, customer: bigint, at: timestamptz, status: text }\n    joins: { customers: customer }\n    measures: { order_count: count(*) }\n  orders__lines:\n    measures: { revenue: sum(price) }\n  customers:\n    load: { file: customers.csv }\n    key: id\n    history: true\n    snapshot: monthly\n  spending:\n    sql: select customer, count(*) as orders from orders group by 1\n    key: customer\n    materialize: table\n\nviews:\n  sales:\n    base: orders\n    fields:\n      name: customers.name\n      at: orders.at\n      order_count: orders.order_count\n      revenue: orders__lines.revenue\n\nrollups:\n  daily: { view: sales, time: { field: at, grain: day }, measures: [order_count] }\n"}]', '[]', '2027-01-04 12:32:50.007734+00');
INSERT INTO baseview.build_runs OVERRIDING SYSTEM VALUE VALUES (1, 'missing tables', 'SUCCEEDED', '2027-01-04 12:32:50.350964+00', '2027-01-04 12:32:50.350964+00', '2027-01-04 12:32:50.902918+00');
INSERT INTO baseview.build_runs OVERRIDING SYSTEM VALUE VALUES (2, 'command', 'SUCCEEDED', '2027-01-04 12:32:50.976792+00', '2027-01-04 12:32:50.976792+00', '2027-01-04 12:32:51.56744+00');
INSERT INTO baseview.build_steps VALUES (1, 'spending', 1, 'SUCCEEDED', 0, 217.45123000000012, '[]');
INSERT INTO baseview.build_steps VALUES (1, 'customers', 0, 'SUCCEEDED', 2, 414.35327400000006, '[]');
INSERT INTO baseview.build_steps VALUES (2, 'orders', 0, 'SUCCEEDED', NULL, 252.0199590000002, '[]');
INSERT INTO baseview.build_steps VALUES (2, 'customers', 1, 'SUCCEEDED', 1, 298.44946399999935, '[]');
INSERT INTO baseview.build_steps VALUES (2, 'spending', 3, 'SUCCEEDED', 2, 85.37706499999967, '[]');
INSERT INTO baseview.build_steps VALUES (2, 'daily', 6, 'SUCCEEDED', 2, 20.96703400000024, '[]');
INSERT INTO baseview.built_tables VALUES ('customers', '41406e0e9e909519ffa8e774', NULL, true, '{"customers.csv": {"columns": "ac5621f85dc5dec3cc88b650", "headerNames": [["id", "id"], ["name", "name"]]}}', '[]', '2027-01-04 12:32:51.114923+00');
INSERT INTO baseview.built_tables VALUES ('spending', 'e97f5270cdd9a96d53a2afb3', '{"lineage": "7726929485980533696/1", "watched": {"counted": [], "objects": {"changeLog": true, "functions": [], "relations": [16622], "enumLabels": false, "partitioned": []}, "takenAt": 1799065971282.304}, "snapshot": "774:774:", "relations": [{"name": "orders", "schema": "baseview_data"}], "structure": "7726929485980533696;16622:baseview_data:orders:f:f:16627\n725:725:5075;16622:8092:730", "definition": "rDptiztfw-C2HEcgoj9vOW58e6LDWcbjUnmgmDFYhA0", "writeCounts": "", "readsInFunctions": false}', true, '{"query": {"columns": "", "position": "774"}}', '[]', '2027-01-04 12:32:51.313695+00');
INSERT INTO baseview.change_horizons VALUES ('"baseview_data"."_rebuild_1_1c168adb00d2"', '729');
INSERT INTO baseview.change_horizons VALUES ('"baseview_data"."customers_history"', '762');
INSERT INTO baseview.change_horizons VALUES ('"baseview_data"."spending"', '774');
INSERT INTO baseview.change_horizons VALUES ('"baseview_data"."orders"', '759');
INSERT INTO baseview.change_horizons VALUES ('"baseview_data"."customers"', '762');
INSERT INTO baseview.change_horizons VALUES ('"baseview_data"."orders__lines"', '759');
INSERT INTO baseview.change_horizons VALUES ('"baseview_data"."orders_history"', '759');
INSERT INTO baseview.change_horizons VALUES ('"baseview_data"."customers_snapshots"', '771');
INSERT INTO baseview.change_horizons VALUES ('"baseview_data"."orders__lines_history"', '759');
INSERT INTO baseview.format VALUES (2);
INSERT INTO baseview.named_objects VALUES ('triggers', '"baseview_data"."orders"', '2027-01-04 12:32:51.430751+00');
INSERT INTO baseview.named_objects VALUES ('triggers', '"baseview_data"."orders"."_row_id"', '2027-01-04 12:32:51.430751+00');
INSERT INTO baseview.named_objects VALUES ('triggers', '"baseview_data"."orders"."at"', '2027-01-04 12:32:51.430751+00');
INSERT INTO baseview.named_objects VALUES ('triggers', '"baseview_data"."orders"."customer"', '2027-01-04 12:32:51.430751+00');
INSERT INTO baseview.named_objects VALUES ('triggers', '"baseview_data"."orders"."id"', '2027-01-04 12:32:51.430751+00');
INSERT INTO baseview.named_objects VALUES ('rollup', 'rollup_daily_309a16c58553', '2027-01-04 12:32:51.46682+00');
INSERT INTO baseview.rollup_daily_309a16c58553 VALUES ('2025-03-02', 1);
INSERT INTO baseview.rollup_daily_309a16c58553 VALUES ('2025-03-01', 1);
INSERT INTO baseview.rollup_states VALUES ('rollup_daily_309a16c58553', 'daily', '{"\"baseview_data\".\"orders\""}', '783:783:', '7726929485980533696;16622:baseview_data:orders:f:f:16627
725:725:5075;16622:8092:3846', 2, '2027-01-04 12:32:51.548293+00', '783:783:', NULL);
INSERT INTO baseview.snapshot_states VALUES ('customers', '7f04b039715df28cd5746048', '{"lineage": "7726929485980533696/1", "watched": {"counted": [], "objects": {"changeLog": true, "functions": [], "relations": [16640], "enumLabels": false, "partitioned": []}, "takenAt": 1799065971245.882}, "snapshot": "771:771:", "relations": [{"name": "customers", "schema": "baseview_data"}], "structure": "7726929485980533696;16640:baseview_data:customers:f:f:16666\n725:725:5075;16640:2959:739", "definition": "I3hAZj0A8WUVYkI8U8679Y8DDlt79fzvBMdBzxKRw_g", "writeCounts": "", "readsInFunctions": false}', '3');
INSERT INTO baseview.table_statuses VALUES ('customers', '2027-01-04 12:32:50.994+00', NULL, 0);
INSERT INTO baseview.table_statuses VALUES ('spending', '2027-01-04 12:32:51.235+00', NULL, 0);
INSERT INTO baseview.webhook_events VALUES (1, 'shop', '1/1', NULL, '2027-01-04 12:32:50.947714+00', '\x7b226576656e74223a22312f31222c226964223a312c22637573746f6d6572223a322c226174223a22323032352d30332d30315431303a30303a30305a222c22737461747573223a226f70656e222c226c696e6573223a5b7b227072696365223a31307d5d7d', NULL, NULL);
INSERT INTO baseview.webhook_events VALUES (2, 'shop', '2/1', NULL, '2027-01-04 12:32:50.94801+00', '\x7b226576656e74223a22322f31222c226964223a322c22637573746f6d6572223a312c226174223a22323032352d30332d30315431303a30303a30305a222c22737461747573223a2270616964222c226c696e6573223a5b7b227072696365223a32307d2c7b227072696365223a322e357d5d7d', NULL, NULL);
INSERT INTO baseview.webhook_events VALUES (3, 'shop', '3/1', NULL, '2027-01-04 12:32:50.948027+00', '\x7b226576656e74223a22332f31222c226964223a332c22637573746f6d6572223a322c226174223a22323032352d30332d30315431303a30303a30305a222c22737461747573223a226f70656e222c226c696e6573223a5b7b227072696365223a33307d5d7d', NULL, NULL);
INSERT INTO baseview.webhook_events VALUES (4, 'shop', '1/2', NULL, '2027-01-04 12:32:50.959571+00', '\x7b226576656e74223a22312f32222c226964223a312c22637573746f6d6572223a322c226174223a22323032352d30332d30325431303a30303a30305a222c22737461747573223a2270616964222c226c696e6573223a5b7b227072696365223a31317d5d7d', NULL, NULL);
INSERT INTO baseview.webhook_events VALUES (5, 'shop', '3/3', NULL, '2027-01-04 12:32:50.959641+00', '\x7b226576656e74223a22332f33222c226964223a332c22637573746f6d6572223a322c226174223a22323032352d30332d30335431303a30303a30305a222c22737461747573223a22766f6964222c226c696e6573223a5b5d7d', NULL, NULL);
INSERT INTO baseview.webhook_events VALUES (6, 'shop', 'keyless', NULL, '2027-01-04 12:32:50.959649+00', '\x7b226576656e74223a226b65796c657373227d', NULL, NULL);
INSERT INTO baseview.webhook_events VALUES (7, 'shop', '4/4', NULL, '2027-01-04 12:32:51.577817+00', '\x7b226576656e74223a22342f34222c226964223a342c22637573746f6d6572223a312c226174223a22323032352d30332d30345431303a30303a30305a222c22737461747573223a2270616964222c226c696e6573223a5b7b227072696365223a34307d5d7d', NULL, NULL);
INSERT INTO baseview.webhook_pending VALUES (1, 7);
INSERT INTO baseview.webhook_set_aside VALUES (1, 6, 'It has no value for the key "id".', '2027-01-04 12:32:50.991535+00');
INSERT INTO baseview.webhook_targets OVERRIDING SYSTEM VALUE VALUES (1, 'orders', false, 'shop', NULL, '{"webhook":"shop","events":null,"root":[],"key":["id"],"version":["at"],"filter":null,"deleteWhen":"status = ''void''","columns":[{"name":"id","type":"bigint","path":null,"fromBody":false},{"name":"customer","type":"bigint","path":null,"fromBody":false},{"name":"at","type":"timestamptz","path":null,"fromBody":false},{"name":"status","type":"text","path":null,"fromBody":false}],"discover":true,"timeZone":"UTC","history":true,"placeholders":false}', '{"name":"orders","path":[],"trimsKey":true,"columns":[{"name":"id","type":"bigint","path":["id"],"origin":"named"},{"name":"customer","type":"bigint","path":["customer"],"origin":"named"},{"name":"at","type":"timestamptz","path":["at"],"origin":"named"},{"name":"status","type":"text","path":["status"],"origin":"named"},{"name":"event","type":"text","path":["event"],"origin":"discovered"}],"lists":[{"name":"orders__lines","path":["lines"],"columns":[{"name":"price","type":"numeric","path":["price"],"origin":"discovered"}],"lists":[],"history":"orders__lines_history"}]}', 1, -4398046511104, -4398046511104, '2027-01-04 12:32:50.182421+00', '{"columns":[{"table":"orders__lines","column":"price","expects":"number","isReadByRule":false},{"table":"orders","column":"customer","isReadByRule":false}],"tests":[]}');
INSERT INTO baseview.webhook_tombstones VALUES (1, 'x0AbkSCK917ZvflD6HgAFy+YcbdmLg0wlS4SzkFDK0I=', '{"id":"3","at":"2025-03-03T10:00:00Z","_received_at":"2027-01-04 12:32:50.959641+00","_row_id":5242880}');
INSERT INTO baseview_data.customers VALUES (2, 'Globex', '2027-01-04 12:32:50.403138+00', 'customers.csv');
INSERT INTO baseview_data.customers VALUES (1, 'Acme', '2027-01-04 12:32:50.998868+00', 'customers.csv');
INSERT INTO baseview_data.customers_history VALUES (2, 'Globex', '2027-01-04 12:32:50.403138+00', 'customers.csv', '2027-01-04 12:32:50.552253+00', NULL, 2, 'insert', true);
INSERT INTO baseview_data.customers_history VALUES (1, 'Acme', '2027-01-04 12:32:50.998868+00', 'customers.csv', '2027-01-04 12:32:51.108142+00', NULL, 3, 'update', false);
INSERT INTO baseview_data.customers_history VALUES (1, 'Acme Ltd', '2027-01-04 12:32:50.403138+00', 'customers.csv', '2027-01-04 12:32:50.552253+00', '2027-01-04 12:32:51.108142+00', 1, 'insert', true);
INSERT INTO baseview_data.customers_snapshots VALUES (2, 'Globex', '2027-01-04 12:32:50.403138+00', 'customers.csv', '2027-01-31');
INSERT INTO baseview_data.customers_snapshots VALUES (1, 'Acme', '2027-01-04 12:32:50.998868+00', 'customers.csv', '2027-01-31');
INSERT INTO baseview_data.orders VALUES (1, 2, '2025-03-02 10:00:00+00', 'paid', '1/2', NULL, '2027-01-04 12:32:50.959571+00', 4194304, NULL, '1/2', 'ULNgp5JqZZdrH-gNGV2DqB');
INSERT INTO baseview_data.orders VALUES (2, 1, '2025-03-01 10:00:00+00', 'paid', '2/1', NULL, '2027-01-04 12:32:50.94801+00', 2097152, NULL, '2/1', '0ifwLTDIuT85VjtWRL07E1');
INSERT INTO baseview_data.orders__lines VALUES (4194304, 0, 11, NULL);
INSERT INTO baseview_data.orders__lines VALUES (2097152, 0, 20, NULL);
INSERT INTO baseview_data.orders__lines VALUES (2097152, 1, 2.5, NULL);
INSERT INTO baseview_data.orders__lines_history VALUES (2, 0, 20, NULL);
INSERT INTO baseview_data.orders__lines_history VALUES (2, 1, 2.5, NULL);
INSERT INTO baseview_data.orders__lines_history VALUES (1, 0, 10, NULL);
INSERT INTO baseview_data.orders__lines_history VALUES (3, 0, 30, NULL);
INSERT INTO baseview_data.orders__lines_history VALUES (4, 0, 11, NULL);
INSERT INTO baseview_data.orders_history VALUES (2, 1, '2025-03-01 10:00:00+00', 'paid', '2/1', NULL, '2027-01-04 12:32:50.94801+00', 2097152, NULL, '2025-03-01 10:00:00+00', NULL, 2, 'insert', true, '2/1', '0ifwLTDIuT85VjtWRL07E1');
INSERT INTO baseview_data.orders_history VALUES (1, 2, '2025-03-01 10:00:00+00', 'open', '1/1', NULL, '2027-01-04 12:32:50.947714+00', 1048576, NULL, '2025-03-01 10:00:00+00', '2025-03-02 10:00:00+00', 1, 'insert', true, '1/1', 'BOQ-bslF2wi-OetMFTFfUX');
INSERT INTO baseview_data.orders_history VALUES (1, 2, '2025-03-02 10:00:00+00', 'paid', '1/2', NULL, '2027-01-04 12:32:50.959571+00', 4194304, NULL, '2025-03-02 10:00:00+00', NULL, 4, 'update', false, '1/2', 'ULNgp5JqZZdrH-gNGV2DqB');
INSERT INTO baseview_data.orders_history VALUES (3, 2, '2025-03-01 10:00:00+00', 'open', '3/1', NULL, '2027-01-04 12:32:50.948027+00', 3145728, NULL, '2025-03-01 10:00:00+00', '2025-03-03 10:00:00+00', 3, 'insert', true, '3/1', 'xV2I054VDjfdXXqU5C4-xZ');
INSERT INTO baseview_data.orders_history VALUES (3, 2, '2025-03-03 10:00:00+00', 'void', '3/3', NULL, '2027-01-04 12:32:50.959641+00', 5242880, NULL, '2025-03-03 10:00:00+00', '2025-03-03 10:00:00+00', 5, 'delete', false, '3/3', NULL);
INSERT INTO baseview_data.spending VALUES (2, 1);
INSERT INTO baseview_data.spending VALUES (1, 1);
SELECT pg_catalog.setval('baseview.build_runs_id_seq', 2, true);
SELECT pg_catalog.setval('baseview.input_writes_id_seq', 1, false);
SELECT pg_catalog.setval('baseview.webhook_events_seq_seq', 7, true);
SELECT pg_catalog.setval('baseview.webhook_targets_id_seq', 1, true);
SELECT pg_catalog.setval('baseview_data.customers_history__version_id_seq', 3, true);
SELECT pg_catalog.setval('baseview_data.orders_history__version_id_seq', 5, true);
ALTER TABLE ONLY baseview.accepted_models
    ADD CONSTRAINT accepted_models_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY baseview.backfills
    ADD CONSTRAINT backfills_pkey PRIMARY KEY ("table");
ALTER TABLE ONLY baseview.build_runs
    ADD CONSTRAINT build_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY baseview.build_steps
    ADD CONSTRAINT build_steps_run_id_table_pk PRIMARY KEY (run_id, "table");
ALTER TABLE ONLY baseview.built_tables
    ADD CONSTRAINT built_tables_pkey PRIMARY KEY ("table");
ALTER TABLE ONLY baseview.change_horizons
    ADD CONSTRAINT change_horizons_pkey PRIMARY KEY (relation);
ALTER TABLE ONLY baseview.change_marks
    ADD CONSTRAINT change_marks_pkey PRIMARY KEY ("table");
ALTER TABLE ONLY baseview.definition_conflicts
    ADD CONSTRAINT definition_conflicts_pkey PRIMARY KEY ("table");
ALTER TABLE ONLY baseview.input_writes
    ADD CONSTRAINT input_writes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY baseview.named_objects
    ADD CONSTRAINT named_objects_kind_name_pk PRIMARY KEY (kind, name);
ALTER TABLE ONLY baseview.query_shapes
    ADD CONSTRAINT query_shapes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY baseview.replication_feeds
    ADD CONSTRAINT replication_feeds_table_reader_variable_pk PRIMARY KEY ("table", reader, variable);
ALTER TABLE ONLY baseview.rollup_states
    ADD CONSTRAINT rollup_states_pkey PRIMARY KEY (storage);
ALTER TABLE ONLY baseview.schedule_turns
    ADD CONSTRAINT schedule_turns_pkey PRIMARY KEY (selector);
ALTER TABLE ONLY baseview.servers
    ADD CONSTRAINT servers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY baseview.snapshot_states
    ADD CONSTRAINT snapshot_states_pkey PRIMARY KEY ("table");
ALTER TABLE ONLY baseview.source_tables
    ADD CONSTRAINT source_tables_pkey PRIMARY KEY (source);
ALTER TABLE ONLY baseview.table_statuses
    ADD CONSTRAINT table_statuses_pkey PRIMARY KEY ("table");
ALTER TABLE ONLY baseview.test_outcomes
    ADD CONSTRAINT test_outcomes_table_position_pk PRIMARY KEY ("table", "position");
ALTER TABLE ONLY baseview.undecided_deletes
    ADD CONSTRAINT undecided_deletes_pkey PRIMARY KEY ("table");
ALTER TABLE ONLY baseview.webhook_events
    ADD CONSTRAINT webhook_events_id UNIQUE (webhook, event_id);
ALTER TABLE ONLY baseview.webhook_events
    ADD CONSTRAINT webhook_events_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY baseview.webhook_pending
    ADD CONSTRAINT webhook_pending_target_seq_pk PRIMARY KEY (target, seq);
ALTER TABLE ONLY baseview.webhook_set_aside
    ADD CONSTRAINT webhook_set_aside_target_seq_pk PRIMARY KEY (target, seq);
ALTER TABLE ONLY baseview.webhook_targets
    ADD CONSTRAINT webhook_targets_pkey PRIMARY KEY (id);
ALTER TABLE ONLY baseview.webhook_targets
    ADD CONSTRAINT webhook_targets_table UNIQUE (table_name, staged);
ALTER TABLE ONLY baseview.webhook_tombstones
    ADD CONSTRAINT webhook_tombstones_target_key_pk PRIMARY KEY (target, key);
ALTER TABLE ONLY baseview_data.customers_history
    ADD CONSTRAINT customers_history_pkey PRIMARY KEY (_version_id);
ALTER TABLE ONLY baseview_data.customers
    ADD CONSTRAINT customers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY baseview_data.customers_snapshots
    ADD CONSTRAINT customers_snapshots_pkey PRIMARY KEY (id, _as_of);
ALTER TABLE ONLY baseview_data.orders__lines_history
    ADD CONSTRAINT orders__lines_history_pkey PRIMARY KEY (_version_id, _index);
ALTER TABLE ONLY baseview_data.orders__lines
    ADD CONSTRAINT orders__lines_pkey PRIMARY KEY (_root_id, _index);
ALTER TABLE ONLY baseview_data.orders_history
    ADD CONSTRAINT orders_history_pkey PRIMARY KEY (_version_id);
ALTER TABLE ONLY baseview_data.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
ALTER TABLE ONLY baseview_data.spending
    ADD CONSTRAINT spending_pkey PRIMARY KEY (customer);
CREATE INDEX build_steps_table ON baseview.build_steps USING btree ("table", run_id);
CREATE INDEX change_log_relation_xid ON baseview.change_log USING btree (relation, xid);
CREATE INDEX input_writes_table ON baseview.input_writes USING btree ("table", input);
CREATE INDEX rollup_daily_309a16c58553_period_idx ON baseview.rollup_daily_309a16c58553 USING btree (period);
CREATE INDEX webhook_set_aside_seq ON baseview.webhook_set_aside USING btree (seq);
CREATE INDEX customers_history_id__valid_from_idx ON baseview_data.customers_history USING btree (id, _valid_from);
CREATE INDEX orders_at_idx ON baseview_data.orders USING btree (at);
CREATE INDEX orders_history_id__valid_from_idx ON baseview_data.orders_history USING btree (id, _valid_from);
CREATE TRIGGER baseview_b8b011d4_delete AFTER DELETE ON baseview_data.orders REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION baseview.track_changes_64b0b690c216d959fe04('"baseview_data"."orders"');
ALTER TABLE baseview_data.orders ENABLE ALWAYS TRIGGER baseview_b8b011d4_delete;
CREATE TRIGGER baseview_b8b011d4_insert AFTER INSERT ON baseview_data.orders REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION baseview.track_changes_64b0b690c216d959fe04('"baseview_data"."orders"');
ALTER TABLE baseview_data.orders ENABLE ALWAYS TRIGGER baseview_b8b011d4_insert;
CREATE TRIGGER baseview_b8b011d4_truncate AFTER TRUNCATE ON baseview_data.orders FOR EACH STATEMENT EXECUTE FUNCTION baseview.track_changes_64b0b690c216d959fe04('"baseview_data"."orders"');
ALTER TABLE baseview_data.orders ENABLE ALWAYS TRIGGER baseview_b8b011d4_truncate;
CREATE TRIGGER baseview_b8b011d4_update AFTER UPDATE ON baseview_data.orders REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION baseview.track_changes_64b0b690c216d959fe04('"baseview_data"."orders"');
ALTER TABLE baseview_data.orders ENABLE ALWAYS TRIGGER baseview_b8b011d4_update;
CREATE TRIGGER baseview_written_by_hand AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON baseview_data.customers FOR EACH STATEMENT WHEN ((current_setting('baseview.logs_changes'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION baseview.log_write_by_hand();
ALTER TABLE baseview_data.customers ENABLE ALWAYS TRIGGER baseview_written_by_hand;
CREATE TRIGGER baseview_written_by_hand AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON baseview_data.customers_history FOR EACH STATEMENT WHEN ((current_setting('baseview.logs_changes'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION baseview.log_write_by_hand();
ALTER TABLE baseview_data.customers_history ENABLE ALWAYS TRIGGER baseview_written_by_hand;
CREATE TRIGGER baseview_written_by_hand AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON baseview_data.customers_snapshots FOR EACH STATEMENT WHEN ((current_setting('baseview.logs_changes'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION baseview.log_write_by_hand();
ALTER TABLE baseview_data.customers_snapshots ENABLE ALWAYS TRIGGER baseview_written_by_hand;
CREATE TRIGGER baseview_written_by_hand AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON baseview_data.orders FOR EACH STATEMENT WHEN ((current_setting('baseview.logs_changes'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION baseview.log_write_by_hand();
ALTER TABLE baseview_data.orders ENABLE ALWAYS TRIGGER baseview_written_by_hand;
CREATE TRIGGER baseview_written_by_hand AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON baseview_data.orders__lines FOR EACH STATEMENT WHEN ((current_setting('baseview.logs_changes'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION baseview.log_write_by_hand();
ALTER TABLE baseview_data.orders__lines ENABLE ALWAYS TRIGGER baseview_written_by_hand;
CREATE TRIGGER baseview_written_by_hand AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON baseview_data.orders__lines_history FOR EACH STATEMENT WHEN ((current_setting('baseview.logs_changes'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION baseview.log_write_by_hand();
ALTER TABLE baseview_data.orders__lines_history ENABLE ALWAYS TRIGGER baseview_written_by_hand;
CREATE TRIGGER baseview_written_by_hand AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON baseview_data.orders_history FOR EACH STATEMENT WHEN ((current_setting('baseview.logs_changes'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION baseview.log_write_by_hand();
ALTER TABLE baseview_data.orders_history ENABLE ALWAYS TRIGGER baseview_written_by_hand;
CREATE TRIGGER baseview_written_by_hand AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON baseview_data.spending FOR EACH STATEMENT WHEN ((current_setting('baseview.logs_changes'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION baseview.log_write_by_hand();
ALTER TABLE baseview_data.spending ENABLE ALWAYS TRIGGER baseview_written_by_hand;
ALTER TABLE ONLY baseview.build_steps
    ADD CONSTRAINT build_steps_run_id_build_runs_id_fk FOREIGN KEY (run_id) REFERENCES baseview.build_runs(id) ON DELETE CASCADE;
REVOKE ALL ON FUNCTION baseview.track_changes_64b0b690c216d959fe04() FROM PUBLIC;
