// The answers of the coordinator's API. A field that is empty may be left out where it is marked optional.

export interface Listing {
  cursor: string;
  complete: boolean;
  stale: boolean;
  absentShards: string[];
  controlNamespace: string;
  clusters?: Record<string, string>;
  sets?: Record<string, string>;
  words: string[];
  rows: [name: string, finishedAt: number, words: number[]][];
  removed: string[];
}

export interface Details {
  labels: Record<string, string>;
  sources: Source[];
  automated: { prune: boolean; selfHeal: boolean } | null;
  conditions: { type: string; message: string }[];
  malformed: string | null;
  resources: Resource[];
  requested: boolean;
  operation: Operation | null;
  history: Deployment[];
}

export interface Source {
  repoURL: string;
  path: string;
  chart: string;
  targetRevision: string;
}

export interface Named {
  group?: string;
  kind?: string;
  namespace?: string;
  name?: string;
}

export interface Resource extends Named {
  status?: string;
  health?: { status: string; message?: string };
  hook?: boolean;
  requiresPruning?: boolean;
  syncWave?: number;
}

export interface Initiator {
  username?: string;
  automated?: boolean;
}

export interface Operation {
  phase: string;
  message: string;
  startedAt: string;
  finishedAt: string | null;
  retryCount: number;
  initiatedBy: Initiator;
  dryRun: boolean;
  revisions: string[];
  resources: Result[];
}

export interface Result extends Named {
  status?: string;
  message?: string;
  hookType?: string;
  hookPhase?: string;
  syncPhase?: string;
}

export interface Deployment {
  id: number;
  startedAt: string | null;
  deployedAt: string;
  initiatedBy: Initiator;
  revisions: string[];
  sources: Source[];
}

export interface Diff {
  revisions: string[];
  objects: ObjectDiff[];
}

export interface ObjectDiff extends Named {
  verdict: string;
  hunks: { oldStart: number; newStart: number; lines: string[] }[];
  omittedLines: number;
  note: string;
}

export interface Refresh {
  time: string;
  shard: string;
  causes: string[];
  outcome: string;
}

export interface Ranking {
  applications: Noise[];
  objects: Noise[];
  silentShards: string[];
}

export interface Noise {
  application: string;
  object?: string;
  score: number;
  lastCause: string;
}

export interface Overview {
  leader: string | null;
  epoch: number | null;
  shards: Shard[];
}

export interface Shard {
  id: string;
  member: boolean;
  address: string;
  applications: number;
  slots: Slot[];
  watches: { wanted: number; granted: number; polled: number }[] | null;
}

export interface Slot {
  cluster: string;
  range: string;
  applications: number;
  waitingFor?: string;
}

export interface Budget {
  limit: number;
  wanted: number;
  granted: number;
}

export type Budgets = Record<string, Budget & { groups: Record<string, Budget> }>;
