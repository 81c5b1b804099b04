-- Imports get ids, so that each can be undone, and may bring observations.

CREATE TABLE imports (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  digest TEXT UNIQUE,      -- of its files and options; NULL for one from format 7
  created_unix_s INTEGER,  -- the same
  label TEXT NOT NULL      -- empty if none was given
) STRICT;

CREATE TABLE import_files (
  import_id INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE,
  name TEXT NOT NULL
) STRICT;
CREATE INDEX import_files_by_import ON import_files (import_id);

-- NULL for a record that costd timed.
ALTER TABLE records ADD COLUMN import_id INTEGER REFERENCES imports;

-- Later imports that brought the same record. One takes it over when its first is removed.
CREATE TABLE record_claims (
  record_id INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
  import_id INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE,
  label TEXT NOT NULL,
  PRIMARY KEY (record_id, import_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX record_claims_by_import ON record_claims (import_id);

-- Of a device's rows, the last holds.
CREATE TABLE device_specs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  import_id INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE,
  device TEXT NOT NULL,
  spec TEXT NOT NULL,  -- JSON, as in data/devices.json
  UNIQUE (import_id, device)
) STRICT;

-- The files that an imported run was joined from.
CREATE TABLE bench_parts (
  id INTEGER PRIMARY KEY,
  run_id INTEGER NOT NULL REFERENCES bench_runs ON DELETE CASCADE,
  import_id INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE,
  content_hash TEXT NOT NULL,
  executable TEXT NOT NULL,
  results BLOB,  -- a costd.v1.RecordRunRequest; NULL while the run holds nothing else
  UNIQUE (run_id, content_hash, import_id)
) STRICT;
CREATE INDEX bench_parts_by_import ON bench_parts (import_id);

-- Format 7 kept only labels. So each label's records become one import, as does each device spec
-- and each imported run. Their digests tell them apart until the end of this script.
INSERT INTO imports (digest, label)
  SELECT 'records ' || label, label FROM records
  WHERE NOT (label = 'calibration' OR label GLOB 'measurement [0-9]*' OR label GLOB 'refining *')
  GROUP BY label ORDER BY min(id);
UPDATE records SET import_id = i.id FROM imports i WHERE i.digest = 'records ' || records.label;
CREATE INDEX records_by_import ON records (import_id) WHERE import_id IS NOT NULL;

INSERT INTO imports (digest, label) SELECT 'spec ' || device, '' FROM device_sheets ORDER BY id;
INSERT INTO device_specs (import_id, device, spec)
  SELECT i.id, device, sheet FROM device_sheets JOIN imports i ON i.digest = 'spec ' || device;
DROP TABLE device_sheets;

INSERT INTO imports (digest, label)
  SELECT 'run ' || id, label FROM bench_runs WHERE id IN (SELECT run_id FROM bench_files) ORDER BY id;
INSERT INTO bench_parts (run_id, import_id, content_hash, executable)
  SELECT run_id, i.id, content_hash, '' FROM bench_files JOIN imports i ON i.digest = 'run ' || run_id;
DROP TABLE bench_files;

UPDATE imports SET digest = NULL;

-- A workload with its measured total.
CREATE TABLE observations (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  import_id INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE,
  digest TEXT NOT NULL,  -- of its workload, `serving` and `training`
  device TEXT NOT NULL,
  engine TEXT NOT NULL,
  program_id TEXT NOT NULL REFERENCES programs,
  workload BLOB NOT NULL,  -- a costd.v1.Workload
  time_us REAL NOT NULL,
  serving BLOB,  -- a costd.v1.ServingRun
  training BLOB,  -- a costd.v1.TrainingRun; both are NULL for one run of a program
  UNIQUE (import_id, digest, time_us)
) STRICT;
