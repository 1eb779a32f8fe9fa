-- The SQLite database of `mergebot serve` at 950fd02, with one worker, after SIGKILL. Each of three repositories had
-- been sent a merge command: the job of one was running, that of one was queued, and the third had no job yet.
BEGIN TRANSACTION;
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('b5b4fb6b-d238-4281-be59-1c17762d0490','format-1',1798789318000,1798789318000,'mergebot');
CREATE TABLE dbos_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "dbos_migrations" VALUES(142);
CREATE TABLE "durable_object_state" (
    "application_name" TEXT NOT NULL,
    "object_name" TEXT NOT NULL,
    "object_id" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "value" TEXT NOT NULL,
    "serialization" TEXT,
    "updated_at" INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY ("application_name", "object_name", "object_id", "key")
);
CREATE TABLE "external_objects" (
    "object_key" TEXT NOT NULL,
    "store_id" TEXT NOT NULL,
    "workflow_uuid" TEXT NOT NULL,
    "created_at" INTEGER NOT NULL,
    PRIMARY KEY ("store_id", "object_key")
);
CREATE TABLE mergebot_checks (
	subject TEXT NOT NULL, 
	head TEXT NOT NULL, 
	name TEXT NOT NULL, 
	is_over BOOLEAN NOT NULL, 
	seen_at DOUBLE NOT NULL, 
	PRIMARY KEY (subject, head, name)
);
CREATE TABLE mergebot_repos (
	subject TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	name TEXT NOT NULL, 
	installation BIGINT NOT NULL, 
	private_at DOUBLE, 
	heard_at DOUBLE NOT NULL, 
	swept_at DOUBLE, 
	limited_until DOUBLE NOT NULL, 
	PRIMARY KEY (subject)
);
INSERT INTO "mergebot_repos" VALUES('repo:5000000002','acme','running',5000000018,NULL,1.79878932054937577247e+09,1798789344.0,0.0);
INSERT INTO "mergebot_repos" VALUES('repo:5000000019','acme','queued',5000000018,NULL,1.79878932073437380794e+09,1798789343.0,0.0);
INSERT INTO "mergebot_repos" VALUES('repo:5000000028','acme','waiting',5000000018,NULL,1.7987893208374373913e+09,1798789343.0,0.0);
CREATE TABLE mergebot_schema (
	version INTEGER NOT NULL, 
	PRIMARY KEY (version)
);
INSERT INTO "mergebot_schema" VALUES(1);
CREATE TABLE mergebot_wakes (
	subject TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	value TEXT NOT NULL, 
	stamp TEXT NOT NULL, 
	delivery TEXT, 
	heard_at DOUBLE NOT NULL, 
	due_at DOUBLE NOT NULL, 
	again_at DOUBLE, 
	failures INTEGER NOT NULL, 
	PRIMARY KEY (subject, kind, value)
);
INSERT INTO "mergebot_wakes" VALUES('app','sweep','true','cf8bd779ba55321d',NULL,1.79878931820766353602e+09,1.79878961942338323589e+09,NULL,0);
INSERT INTO "mergebot_wakes" VALUES('installation:5000000018','sweep','true','486b964b3f938979',NULL,1.79878931941978240016e+09,1.7987896194923613071e+09,NULL,0);
INSERT INTO "mergebot_wakes" VALUES('repo:5000000002','sweep','true','68b445a604b217e8',NULL,1.79878931948977494243e+09,1.79878962050914788248e+09,NULL,0);
INSERT INTO "mergebot_wakes" VALUES('repo:5000000019','sweep','true','daaea9029afe274',NULL,1.79878931948981881142e+09,1.7987896198515250682e+09,NULL,0);
INSERT INTO "mergebot_wakes" VALUES('repo:5000000028','sweep','true','f09aae334ecedaee',NULL,1.79878931948982858659e+09,1.79878962011302113532e+09,NULL,0);
INSERT INTO "mergebot_wakes" VALUES('repo:5000000002','threads','1','886fdbbe298f5ef4','337a06f3-eca1-4d48-9d47-3573f79094eb',1.79878932055129885678e+09,1.79878932059937572478e+09,NULL,0);
INSERT INTO "mergebot_wakes" VALUES('repo:5000000019','threads','1','2e9b8af4ff9f3c78','7cc1b18c-4af7-435b-9eb1-311daca5e52b',1.79878932073577857018e+09,1.79878932078437376021e+09,NULL,0);
INSERT INTO "mergebot_wakes" VALUES('repo:5000000028','threads','1','8e64af3ac4facb3c','72c96297-6c4f-47c6-b02c-2c915597196d',1.79878932083867335315e+09,1.79878932088743734361e+09,NULL,0);
CREATE TABLE notifications (
    message_uuid TEXT NOT NULL DEFAULT (hex(randomblob(16))) PRIMARY KEY,
    destination_uuid TEXT NOT NULL,
    topic TEXT,
    message TEXT NOT NULL,
    created_at_epoch_ms INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000), "serialization" TEXT DEFAULT NULL, "consumed" BOOLEAN NOT NULL DEFAULT FALSE, consumed_by_function_id INTEGER,
    FOREIGN KEY (destination_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE "operation_outputs" (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    function_name TEXT NOT NULL DEFAULT '',
    output TEXT,
    error TEXT,
    child_workflow_id TEXT,
    started_at_epoch_ms INTEGER,
    completed_at_epoch_ms INTEGER,
    serialization TEXT,
    application_name TEXT DEFAULT NULL,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY (workflow_uuid, function_id)
);
CREATE TABLE queues (
    queue_id TEXT PRIMARY KEY DEFAULT (hex(randomblob(16))),
    name TEXT NOT NULL UNIQUE,
    concurrency INTEGER,
    worker_concurrency INTEGER,
    rate_limit_max INTEGER,
    rate_limit_period_sec REAL,
    priority_enabled BOOLEAN NOT NULL DEFAULT FALSE,
    partition_queue BOOLEAN NOT NULL DEFAULT FALSE,
    polling_interval_sec REAL NOT NULL DEFAULT 1.0,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL, "partition_concurrency" INTEGER DEFAULT NULL, "partition_worker_concurrency" INTEGER DEFAULT NULL, "partition_rate_limit_max" INTEGER DEFAULT NULL, "partition_rate_limit_period_sec" REAL DEFAULT NULL);
INSERT INTO "queues" VALUES('C52B386E4B167B0F1FF488CB5F96A24D','jobs',NULL,1,NULL,NULL,1,1,0.5,1798789318000,1798789318355,'mergebot',1,NULL,NULL,NULL);
CREATE TABLE streams (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    "offset" INTEGER NOT NULL, function_id INTEGER NOT NULL DEFAULT 0, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key, "offset"),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events_history (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, function_id, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_input (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    inputs TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_input" VALUES('fe1fa2f9-07c5-40e5-a468-6656b1fce080','gASVHwAAAAAAAAB9lCiMBGFyZ3OUjANhcHCUhZSMBmt3YXJnc5R9lHUu',1798789318000);
INSERT INTO "workflow_input" VALUES('bb2c8130-66f4-4896-9cdc-8bb08ed7d10a','gASVMwAAAAAAAAB9lCiMBGFyZ3OUjBdpbnN0YWxsYXRpb246NTAwMDAwMDAxOJSFlIwGa3dhcmdzlH2UdS4=',1798789319000);
INSERT INTO "workflow_input" VALUES('0813acc1-da52-46cf-8b94-2f57545252c4','gASVKwAAAAAAAAB9lCiMBGFyZ3OUjA9yZXBvOjUwMDAwMDAwMTmUhZSMBmt3YXJnc5R9lHUu',1798789319000);
INSERT INTO "workflow_input" VALUES('42879cd2-c843-40be-8d1d-84fba0fa281f','gASVKwAAAAAAAAB9lCiMBGFyZ3OUjA9yZXBvOjUwMDAwMDAwMjiUhZSMBmt3YXJnc5R9lHUu',1798789319000);
INSERT INTO "workflow_input" VALUES('41654b2a-17e7-4fd5-96bb-451ce57ee269','gASVKwAAAAAAAAB9lCiMBGFyZ3OUjA9yZXBvOjUwMDAwMDAwMDKUhZSMBmt3YXJnc5R9lHUu',1798789320000);
INSERT INTO "workflow_input" VALUES('82e9f33d-8797-426d-b8f6-d96e4a263fbe','gASVKwAAAAAAAAB9lCiMBGFyZ3OUjA9yZXBvOjUwMDAwMDAwMDKUhZSMBmt3YXJnc5R9lHUu',1798789320000);
INSERT INTO "workflow_input" VALUES('fc883abc-46a1-4510-870a-02d94dc3e7b7','gASVKwAAAAAAAAB9lCiMBGFyZ3OUjA9yZXBvOjUwMDAwMDAwMTmUhZSMBmt3YXJnc5R9lHUu',1798789320000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('fe1fa2f9-07c5-40e5-a468-6656b1fce080','gAROLg==',NULL,1798789319000);
INSERT INTO "workflow_output" VALUES('bb2c8130-66f4-4896-9cdc-8bb08ed7d10a','gAROLg==',NULL,1798789319000);
INSERT INTO "workflow_output" VALUES('0813acc1-da52-46cf-8b94-2f57545252c4','gAROLg==',NULL,1798789319000);
INSERT INTO "workflow_output" VALUES('42879cd2-c843-40be-8d1d-84fba0fa281f','gAROLg==',NULL,1798789320000);
INSERT INTO "workflow_output" VALUES('41654b2a-17e7-4fd5-96bb-451ce57ee269','gAROLg==',NULL,1798789320000);
CREATE TABLE workflow_schedules (
    schedule_id TEXT PRIMARY KEY,
    schedule_name TEXT NOT NULL UNIQUE,
    workflow_name TEXT NOT NULL,
    workflow_class_name TEXT,
    schedule TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'ACTIVE',
    context TEXT NOT NULL
, "last_fired_at" TEXT DEFAULT NULL, "automatic_backfill" BOOLEAN NOT NULL DEFAULT FALSE, "cron_timezone" TEXT DEFAULT NULL, "queue_name" TEXT DEFAULT NULL, "application_name" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL, "queue_partition_key" TEXT DEFAULT NULL);
CREATE TABLE workflow_status (
    workflow_uuid TEXT PRIMARY KEY,
    status TEXT,
    name TEXT,
    authenticated_user TEXT,
    assumed_role TEXT,
    authenticated_roles TEXT,
    request TEXT,
    output TEXT,
    error TEXT,
    executor_id TEXT,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    application_version TEXT,
    application_id TEXT,
    class_name TEXT DEFAULT NULL,
    config_name TEXT DEFAULT NULL,
    recovery_attempts INTEGER DEFAULT 0,
    queue_name TEXT,
    workflow_timeout_ms INTEGER,
    workflow_deadline_epoch_ms INTEGER,
    inputs TEXT,
    started_at_epoch_ms INTEGER,
    deduplication_id TEXT,
    priority INTEGER NOT NULL DEFAULT 0
, queue_partition_key TEXT, forked_from TEXT, "owner_xid" TEXT DEFAULT NULL, "parent_workflow_id" TEXT DEFAULT NULL, "serialization" TEXT DEFAULT NULL, "delay_until_epoch_ms" BIGINT DEFAULT NULL, "was_forked_from" BOOLEAN NOT NULL DEFAULT FALSE, "rate_limited" BOOLEAN NOT NULL DEFAULT FALSE, "completed_at" BIGINT, "attributes" TEXT, "schedule_name" TEXT, "debounce_deadline_epoch_ms" BIGINT DEFAULT NULL, "is_debounced" BOOLEAN NOT NULL DEFAULT FALSE, "application_name" TEXT DEFAULT NULL, "creator_xid" TEXT DEFAULT NULL, "suspend_key" TEXT DEFAULT NULL, "archive_pending" BOOLEAN DEFAULT NULL, "result_waiter_ids" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL);
INSERT INTO "workflow_status" VALUES('fe1fa2f9-07c5-40e5-a468-6656b1fce080','SUCCESS','job',NULL,NULL,NULL,NULL,NULL,NULL,'1630737373',1798789318000,1798789319000,'format-1','',NULL,NULL,1,'jobs',NULL,NULL,NULL,1798789319000,NULL,0,'app',NULL,NULL,NULL,'py_pickle',NULL,0,0,1798789319000,'null',NULL,NULL,0,'mergebot','9a7e485a-14a0-4b99-b1de-f56fca0457a3',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('bb2c8130-66f4-4896-9cdc-8bb08ed7d10a','SUCCESS','job',NULL,NULL,NULL,NULL,NULL,NULL,'1630737373',1798789319000,1798789319000,'format-1','',NULL,NULL,1,'jobs',NULL,NULL,NULL,1798789319000,NULL,0,'installation:5000000018',NULL,NULL,NULL,'py_pickle',NULL,0,0,1798789319000,'null',NULL,NULL,0,'mergebot','bb3ab23e-9eb6-4134-b487-3d0c2181b16f',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('0813acc1-da52-46cf-8b94-2f57545252c4','SUCCESS','job',NULL,NULL,NULL,NULL,NULL,NULL,'1630737373',1798789319000,1798789319000,'format-1','',NULL,NULL,1,'jobs',NULL,NULL,NULL,1798789319000,NULL,0,'repo:5000000019',NULL,NULL,NULL,'py_pickle',NULL,0,0,1798789319000,'null',NULL,NULL,0,'mergebot','14da8803-5747-4605-866c-916f9c85d468',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('42879cd2-c843-40be-8d1d-84fba0fa281f','SUCCESS','job',NULL,NULL,NULL,NULL,NULL,NULL,'1630737373',1798789319000,1798789320000,'format-1','',NULL,NULL,1,'jobs',NULL,NULL,NULL,1798789319000,NULL,0,'repo:5000000028',NULL,NULL,NULL,'py_pickle',NULL,0,0,1798789320000,'null',NULL,NULL,0,'mergebot','43407f0d-f48f-4637-befa-a4a326f969fc',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('41654b2a-17e7-4fd5-96bb-451ce57ee269','SUCCESS','job',NULL,NULL,NULL,NULL,NULL,NULL,'1630737373',1798789320000,1798789320000,'format-1','',NULL,NULL,1,'jobs',NULL,NULL,NULL,1798789320000,NULL,0,'repo:5000000002',NULL,NULL,NULL,'py_pickle',NULL,0,0,1798789320000,'null',NULL,NULL,0,'mergebot','6db327d0-8d8e-41d6-90e4-9781a4a941d7',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('82e9f33d-8797-426d-b8f6-d96e4a263fbe','PENDING','job',NULL,NULL,NULL,NULL,NULL,NULL,'1630737373',1798789320000,1798789320000,'format-1','',NULL,NULL,1,'jobs',NULL,NULL,NULL,1798789320000,'repo:5000000002',0,'repo:5000000002',NULL,'1464d9fd-af90-4fe4-aaa8-add1e4dd647e',NULL,'py_pickle',NULL,0,0,NULL,'null',NULL,NULL,0,'mergebot','b5329fe7-efe4-42d1-b99c-e237128afa30',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('fc883abc-46a1-4510-870a-02d94dc3e7b7','ENQUEUED','job',NULL,NULL,NULL,NULL,NULL,NULL,'1630737373',1798789320000,1798789320000,'format-1','',NULL,NULL,0,'jobs',NULL,NULL,NULL,NULL,'repo:5000000019',0,'repo:5000000019',NULL,NULL,NULL,'py_pickle',NULL,0,0,NULL,'null',NULL,NULL,0,'mergebot','b754cb3b-8f98-4042-8456-7caaaa2dbc73',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX ix_mergebot_repos_installation ON mergebot_repos (installation);
CREATE INDEX ix_mergebot_wakes_kind ON mergebot_wakes (kind);
CREATE INDEX ix_mergebot_wakes_due_at ON mergebot_wakes (due_at);
CREATE INDEX mergebot_wakes_by_subject ON mergebot_wakes (subject, due_at);
CREATE INDEX workflow_status_created_at_index ON workflow_status (created_at);
CREATE INDEX idx_workflow_topic ON notifications (destination_uuid, topic);
CREATE INDEX "idx_workflow_status_delayed" ON "workflow_status" ("delay_until_epoch_ms") WHERE status = 'DELAYED';
CREATE INDEX "idx_workflow_status_forked_from" ON "workflow_status" ("forked_from") WHERE "forked_from" IS NOT NULL;
CREATE INDEX "idx_workflow_status_parent_workflow_id" ON "workflow_status" ("parent_workflow_id") WHERE "parent_workflow_id" IS NOT NULL;
CREATE UNIQUE INDEX "uq_workflow_status_dedup_id" ON "workflow_status" ("queue_name", "deduplication_id") WHERE "deduplication_id" IS NOT NULL;
CREATE INDEX "idx_workflow_status_pending" ON "workflow_status" ("created_at") WHERE "status" = 'PENDING';
CREATE INDEX "idx_workflow_status_failed" ON "workflow_status" ("status", "created_at") WHERE "status" IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED');
CREATE INDEX "idx_workflow_status_rate_limited" ON "workflow_status" ("queue_name", "started_at_epoch_ms") WHERE "rate_limited" = TRUE;
CREATE INDEX "idx_workflow_status_completed_at" ON "workflow_status" ("completed_at") WHERE "completed_at" IS NOT NULL;
CREATE INDEX "idx_workflow_status_started_at" ON "workflow_status" ("started_at_epoch_ms") WHERE "started_at_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_workflow_status_schedule_name" ON "workflow_status" ("schedule_name") WHERE "schedule_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_owner_version"
    ON application_versions ("application_name", "version_name")
    WHERE "application_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_unclaimed_version"
    ON application_versions ("version_name")
    WHERE "application_name" IS NULL;
CREATE INDEX idx_workflow_input_retention
    ON workflow_input (retention_timestamp);
CREATE INDEX idx_workflow_output_retention
    ON workflow_output (retention_timestamp);
CREATE INDEX idx_operation_outputs_retention
    ON operation_outputs (retention_timestamp);
CREATE INDEX "idx_workflow_status_in_flight_v2" ON "workflow_status" ("queue_name", "status", "priority", "created_at", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING');
CREATE INDEX "idx_workflow_status_partition_dequeue_v3" ON "workflow_status" ("queue_name", "status", "queue_partition_key", "priority", "created_at", "workflow_uuid", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING') AND "queue_partition_key" IS NOT NULL;
CREATE INDEX "idx_operation_outputs_completed_at_function_name_v2" ON "operation_outputs" ("completed_at_epoch_ms", "function_name", "application_name");
CREATE INDEX "idx_application_versions_timestamp" ON "application_versions" ("version_timestamp" DESC);
CREATE INDEX "idx_application_versions_owner_timestamp" ON "application_versions" ("application_name", "version_timestamp" DESC);
CREATE INDEX "idx_workflow_status_suspended" ON "workflow_status" ("delay_until_epoch_ms") WHERE "status" = 'SUSPENDED';
CREATE INDEX "idx_workflow_status_deadline_v2" ON "workflow_status" ("workflow_deadline_epoch_ms") WHERE "status" IN ('ENQUEUED', 'PENDING', 'DELAYED', 'SUSPENDED') AND "workflow_deadline_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_external_objects_store_created_at" ON "external_objects" ("store_id", "created_at");
CREATE INDEX "idx_workflow_status_archive_pending" ON "workflow_status" ("application_name", "completed_at", "workflow_uuid") WHERE "archive_pending" IS TRUE;
CREATE INDEX "idx_workflow_status_object" ON "workflow_status" ("object_name", "created_at", "application_name") WHERE "object_name" IS NOT NULL;
CREATE INDEX "idx_workflow_status_object_id" ON "workflow_status" ("object_id", "created_at", "application_name") WHERE "object_id" IS NOT NULL;
COMMIT;
