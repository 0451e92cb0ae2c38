-- The tables of a gemmdispatch database. This version is released: a change needs a new version, a
-- migration and a fixture (see docs/database.md).

PRAGMA application_id = 0x47454D4D;  -- "GEMM"
PRAGMA user_version = 1;

CREATE TABLE devices (
  id       INTEGER PRIMARY KEY,
  backend  TEXT NOT NULL,
  name     TEXT NOT NULL,
  family   TEXT NOT NULL,
  features TEXT NOT NULL,
  UNIQUE (backend, name, family, features)
);

CREATE TABLE measurements (
  id          INTEGER PRIMARY KEY,
  device      INTEGER NOT NULL REFERENCES devices,
  problem     TEXT NOT NULL,     -- canonical: 1024,1024,1024,1,f16,NT
  fingerprint INTEGER NOT NULL,  -- of the run's content, so that it is the same in every file
  threads     INTEGER NOT NULL,  -- 0 where the device has no thread count
  source      TEXT NOT NULL,     -- gemmdb, or the tuner that it was imported from
  version     TEXT NOT NULL,     -- of the strategy and any vendor library, or of the other tuner
  config      TEXT NOT NULL,     -- Reshaped kc=256 mr=6
  time_ms     REAL NOT NULL,     -- the statistic of each phase's samples, summed
  statistic   TEXT NOT NULL,     -- mean, median or min
  samples     TEXT NOT NULL,     -- milliseconds: reshape:0.31,0.36 kernel:27.8,27.5
  cold        INTEGER NOT NULL,  -- the operands were not in cache
  origin      TEXT NOT NULL,     -- the other tuner's own name for the run
  measured_at INTEGER NOT NULL,  -- Unix milliseconds; 0 if unknown
  chosen      INTEGER NOT NULL,  -- gemmdb made it the winner, after timing it against the default
  default_ms  REAL NOT NULL,     -- the default's time in that contest; 0 if unknown
  UNIQUE (device, problem, fingerprint)
);

CREATE TABLE launches (
  -- The GPU kernels of one call, in order, as the vendor's profiler saw them.
  measurement  INTEGER NOT NULL REFERENCES measurements,
  position     INTEGER NOT NULL,
  name         TEXT NOT NULL,
  grid_x       INTEGER NOT NULL,
  grid_y       INTEGER NOT NULL,
  grid_z       INTEGER NOT NULL,
  block_x      INTEGER NOT NULL,
  block_y      INTEGER NOT NULL,
  block_z      INTEGER NOT NULL,
  registers    INTEGER NOT NULL,
  shared_bytes INTEGER NOT NULL,
  occupancy    REAL NOT NULL,
  time_us      REAL NOT NULL,
  PRIMARY KEY (measurement, position)
) WITHOUT ROWID;

CREATE TABLE winners (
  -- Derived from the set of measurements alone, whatever order they came in. The columns are copies, and
  -- the rows lie in key order, so the runtime reads a device's winners without touching another page.
  device      INTEGER NOT NULL REFERENCES devices,
  problem     TEXT NOT NULL,
  threads     INTEGER NOT NULL,
  source      TEXT NOT NULL,
  config      TEXT NOT NULL,
  version     TEXT NOT NULL,
  time_ms     REAL NOT NULL,
  default_ms  REAL NOT NULL,
  cold        INTEGER NOT NULL,
  measured_at INTEGER NOT NULL,
  measurement INTEGER NOT NULL REFERENCES measurements,
  PRIMARY KEY (device, problem, threads, source)
) WITHOUT ROWID;

CREATE TABLE failures (
  -- Configs that gemmdb could not time, each with its latest cause.
  device  INTEGER NOT NULL REFERENCES devices,
  problem TEXT NOT NULL,
  config  TEXT NOT NULL,
  reason  TEXT NOT NULL,
  deadly  INTEGER NOT NULL,  -- it crashed or hung the driver, so later searches leave it out
  PRIMARY KEY (device, problem, config)
) WITHOUT ROWID;
