// Generated from brevi/protocol by scripts/types. Do not edit.

export type Shape =
  | Config
  | Connected
  | DevicePrompt
  | Redirect
  | Manual
  | SignInProgress
  | ModelStatus
  | ConnectorStatus
  | CredentialsUpdated
  | SettingsUpdated
  | RepoAdded
  | ConnectorInfo
  | R2Status
  | R2ConnectResponse
  | Activity
  | Outline
  | RunPage
  | SettingsForm
  | TicketSpend
  | Challenge
  | SignedIn
  | LatestChecks
  | FleetResponse
  | FleetListener
  | Pairing
  | PoolsResponse
  | IssuedPool
  | Health
  | NotifyUrls
  | Me
  | PeopleResponse
  | Invitation
  | SessionsResponse
  | AuditPage
  | SignInWays
  | SignInRedirect
  | HelloMessage
  | BatchMessage
  | SubscriptionRequest
  | PullListResponse
  | PullDetailResponse
  | GithubRepo
  | Run
  | TrainList
  | TrainPage
  | TrainCi
  | MemoriesResponse
  | TerminalInput
  | TerminalResize
  | Progress
  | Provisioned
  | ProvisionFailed
  | Stats
  | Task
  | Token
  | IssuedToken
  | UsageResponse
  | Alert;

/**
 * The whole of config.json.
 */
export interface Config {
  configVersion: 1;
  linear: LinearConfig;
  jira: JiraConfig;
  github: GithubConfig;
  forges: {
    [k: string]: ForgeConfig;
  };
  repos: {
    [k: string]: RepoConfig;
  };
  agent: AgentConfig;
  sandbox: SandboxConfig;
  fleet: FleetConfig;
  memory: MemoryConfig;
  restart: RestartConfig;
  archive: ArchiveConfig;
  r2: R2Config;
  connect: ConnectConfig;
  trigger: TriggerConfig;
  server: ServerConfig;
  budget: BudgetConfig;
  commits: CommitsConfig;
  autopilot: AutopilotConfig;
  train: TrainConfig;
  api: ApiConfig;
  team: TeamConfig;
  notify: NotifyConfig;
  pollIntervalSeconds: number;
}
/**
 * The Linear account, and where Linear is.
 */
export interface LinearConfig {
  apiKey: string;
  refreshToken: string;
  tokenExpiresAt: string;
  webhookSecret: string;
  teamKeys: string[];
  anyMember: boolean;
  apiUrl: string;
  webUrl: string;
  uploadsUrl: string;
}
/**
 * The Jira Cloud site, the account there, and the projects whose tickets count.
 */
export interface JiraConfig {
  apiToken: string;
  site: string;
  email: string;
  projects: string[];
  anyMember: boolean;
  webhookSecret: string;
  gatewayUrl: string;
}
/**
 * The GitHub account, any App that works in its place, and where GitHub is.
 */
export interface GithubConfig {
  token: string;
  refreshToken: string;
  tokenExpiresAt: string;
  appId: string;
  appPrivateKey: string;
  webhookSecret: string;
  signInClientId: string;
  signInClientSecret: string;
  apiUrl: string;
  webUrl: string;
}
/**
 * A forge other than GitHub, and the account there.
 */
export interface ForgeConfig {
  kind: string;
  url: string;
  token: string;
  webhookSecret: string;
  signInClientId: string;
  signInClientSecret: string;
}
/**
 * A repository that brevi works on, with any of its recipe that the operator has set here.
 */
export interface RepoConfig {
  tools?: {
    [k: string]: string;
  };
  setup?: string[];
  start?: string[];
  verify?: string[];
  covers?: {
    [k: string]: string[];
  };
  reports?: string[];
  knownFailures?: string[];
  network?: string[];
  env?: {
    /**
     * This interface was referenced via the `patternProperty` "^[A-Za-z_][A-Za-z0-9_]*$".
     */
    [k: string]: string;
  };
  instructions?: string;
  remote: string;
  defaultBranch?: string;
  projects: string[];
  path?: string;
  devCommand?: string;
  devUrl?: string;
  demo: "auto" | "always" | "never";
  issues: boolean;
  stack: boolean;
  commits?: CommitOverrides;
  train?: TrainOverrides;
  setupSecrets: {
    /**
     * This interface was referenced via the `patternProperty` "^[A-Za-z_][A-Za-z0-9_]*$".
     */
    [k: string]: string;
  };
}
/**
 * One repository's exceptions to `commits`. None leaves a setting as it is there.
 */
export interface CommitOverrides {
  sign?: "auto" | "always" | "never";
  signingKey?: string;
  signOff?: "auto" | "always" | "never";
  subject?: string;
  branchPrefix?: string;
}
/**
 * What one repository sets of `train` for itself.
 */
export interface TrainOverrides {
  enabled?: boolean;
}
/**
 * Which agent runs, on which models, and with which credentials.
 */
export interface AgentConfig {
  anthropicApiKey: string;
  anthropicAuthToken: string;
  claudeCloudAuthJson: string;
  claudeCodeOauthToken: string;
  codexApiKey: string;
  codexAuthJson: string;
  xaiApiKey: string;
  grokAuthJson: string;
  anthropicBaseUrl: string;
  openaiBaseUrl: string;
  chatgptBaseUrl: string;
  xaiBaseUrl: string;
  anthropicHeaders: {
    /**
     * This interface was referenced via the `patternProperty` "^[A-Za-z0-9_.-]+$".
     */
    [k: string]: string;
  };
  openaiHeaders: {
    /**
     * This interface was referenced via the `patternProperty` "^[A-Za-z0-9_.-]+$".
     */
    [k: string]: string;
  };
  claudeVariables: {
    /**
     * This interface was referenced via the `patternProperty` "^[A-Za-z_][A-Za-z0-9_]*$".
     */
    [k: string]: string;
  };
  claudeSubscription: "" | "chosen";
  command: string;
  args: string[];
  model?: string;
  orchestratorModel: string;
  implementModel: string;
  orchestratorEffort: "low" | "medium" | "high";
  codexReview: boolean;
  reviewModel: string;
  reviewEffort: "minimal" | "low" | "medium" | "high";
  verifyRounds: number;
}
/**
 * A worker's slots, and the limits of each sandbox.
 */
export interface SandboxConfig {
  concurrency: number;
  timeoutMinutes: number;
  retentionHours: number;
  stallMinutes: number;
  maxDiskGib: number;
  minFreeGib?: number;
  runDiskGib?: number;
  memoryMib?: number;
  tmpMib?: number;
  privateHosts: string[];
  readOnlyPaths: string[];
  toolsChannelUrl: string;
}
/**
 * The listener that remote workers dial.
 */
export interface FleetConfig {
  host: string;
  port: number;
  heartbeatTimeoutSeconds: number;
  reconnectGraceSeconds: number;
  tls: "auto" | "off" | Certificate;
  publicUrl: string;
}
/**
 * The operator's own TLS certificate.
 */
export interface Certificate {
  certFile: string;
  keyFile: string;
}
/**
 * How much is remembered of a repository from one run to the next.
 */
export interface MemoryConfig {
  enabled: boolean;
  maxEntries: number;
  maxChars: number;
}
/**
 * Whether and how often an interrupted or waiting run is tried again.
 */
export interface RestartConfig {
  auto: boolean;
  maxAttempts: number;
  probeIntervalMinutes: number;
}
/**
 * When finished runs leave the list.
 */
export interface ArchiveConfig {
  afterDays: number;
  mergedAfterDays: number;
  closedTicketAfterDays: number;
}
/**
 * The public bucket for evidence.
 */
export interface R2Config {
  bucket: string;
  publicBaseUrl: string;
}
/**
 * The OAuth apps, or the relay, for signing in through the browser.
 */
export interface ConnectConfig {
  apiBase: string;
  githubClientId: string;
  linearClientId: string;
  linearClientSecret: string;
}
/**
 * What makes a ticket brevi's.
 */
export interface TriggerConfig {
  label: string;
}
/**
 * The management listener, which is always on loopback.
 */
export interface ServerConfig {
  port: number;
}
/**
 * The caps on spending.
 */
export interface BudgetConfig {
  ticketUsd: number;
  dailyUsd: number;
}
/**
 * How commits are signed and worded, and how branches are named.
 */
export interface CommitsConfig {
  sign: "auto" | "always" | "never";
  signingKey: string;
  signOff: "auto" | "always" | "never";
  subject: string;
  branchPrefix: string;
}
/**
 * What is mended on an open pull request without being asked.
 */
export interface AutopilotConfig {
  ci: boolean;
  reviews: boolean;
  conflicts: boolean;
  bots: string[];
  maxRounds: number;
  quietSeconds: number;
}
/**
 * Whether green changes are proven together and on a moved base, and how soon.
 */
export interface TrainConfig {
  enabled: boolean;
  quietSeconds: number;
}
/**
 * The listener that serves /api/v1 to other machines.
 */
export interface ApiConfig {
  host: string;
  port: number;
  tls: "auto" | "off" | Certificate;
  requestsPerMinute: number;
}
/**
 * The dashboard at one address, and how people sign in there. It is off while `url` is empty.
 */
export interface TeamConfig {
  url: string;
  host: string;
  port: number;
  tls: "auto" | "off" | Certificate;
  sessionDays: number;
  oidcIssuer: string;
  oidcName: string;
  oidcClientId: string;
  oidcClientSecret: string;
  oidcScopes: string[];
  oidcGroupsClaim: string;
  adminGroups: string[];
  memberGroups: string[];
  viewerGroups: string[];
  claudeOwner: string;
  chatgptOwner: string;
  grokOwner: string;
}
/**
 * Where people are told that a run needs them.
 */
export interface NotifyConfig {
  urls: string[];
  digestAt: string;
}
/**
 * A credential was found, checked and saved.
 */
export interface Connected {
  status: "connected";
  provider: string;
  detail: string;
  config: {
    [k: string]: unknown;
  };
}
/**
 * The person must type this code at that address.
 */
export interface DevicePrompt {
  status: "device";
  provider: string;
  userCode: string;
  verificationUri: string;
  interval: number;
  expiresIn: number;
}
/**
 * The person must open this link.
 */
export interface Redirect {
  status: "redirect";
  provider: string;
  url: string;
}
/**
 * The person must paste a key.
 */
export interface Manual {
  status: "manual";
  provider: string;
  reason: string;
}
/**
 * How a sign-in in the browser stands.
 */
export interface SignInProgress {
  status: "pending" | "connected" | "error";
  detail?: string;
  config?: {
    [k: string]: unknown;
  };
}
/**
 * How the login to a model provider stands.
 */
export interface ModelStatus {
  state: "disconnected" | "connected" | "auth-error" | "refresh-failing";
  error?: string;
  source?: string;
}
/**
 * How the connection to one outside service stands.
 */
export interface ConnectorStatus {
  state: "disconnected" | "connected" | "auth-error" | "refresh-failing";
  error?: string;
}
/**
 * What became of each pasted key, by connector, and the settings after.
 */
export interface CredentialsUpdated {
  results: {
    [k: string]: CredentialResult;
  };
  config: {
    [k: string]: unknown;
  };
}
/**
 * What became of one pasted key.
 */
export interface CredentialResult {
  ok: boolean;
  detail: string;
}
/**
 * The settings after a change, and whether it needs a restart.
 */
export interface SettingsUpdated {
  config: {
    [k: string]: unknown;
  };
  applied: "live" | "restart";
}
/**
 * The key of a new repository, and the settings that have it.
 */
export interface RepoAdded {
  key: string;
  config: {
    [k: string]: unknown;
  };
}
/**
 * A service that the host can connect, as GET /api/connectors lists it.
 */
export interface ConnectorInfo {
  name: string;
  title: string;
  isSetUp: boolean;
  roles: ("model" | "forge" | "tracker" | "storage")[];
  kind?: string;
  url?: string;
  requestKey?: string;
  keyPrompt?: string;
  discoveryVariables: string[];
  subscriptionNotice?: string;
  setupFields: SetupField[];
  hasCallback: boolean;
  hasApps: boolean;
  appId?: string;
  hasPersonalToken: boolean;
  place?: string;
}
/**
 * A setting in a connector's section that must be given before its key can be checked.
 */
export interface SetupField {
  key: string;
  label: string;
  example: string;
  option: "url" | "email" | "project";
  isList: boolean;
}
/**
 * How wrangler and the bucket stand.
 */
export interface R2Status {
  installed: boolean;
  loggedIn: boolean;
  account?: string;
  bucket: string;
  publicBaseUrl: string;
  ready: boolean;
  error?: string;
}
/**
 * How far the set-up of the bucket got.
 */
export interface R2ConnectResponse {
  status: "connected" | "login-started" | "unavailable" | "provision-failed";
  detail?: string;
  reason?: string;
  r2?: R2Status;
}
/**
 * The steps of the log's lines from `first` to `last`. Lines that show nothing are left out.
 */
export interface Activity {
  lines: ActivityLine[];
  first: number;
  last: number;
  total: number;
}
/**
 * The steps of one line of a run's log.
 */
export interface ActivityLine {
  n: number;
  ts: string;
  steps: Step[];
  candidate?: number;
}
/**
 * One thing that a person sees happen: a sentence, a tool call, its result, or a note of brevi's.
 */
export interface Step {
  kind: "attempt" | "phase" | "note" | "output" | "say" | "thought" | "call" | "result" | "problem" | "steer";
  text: string;
  verb?: string;
  callId?: string;
  patch?: string;
  detail?: string;
  failed?: boolean;
  delegated?: boolean;
}
/**
 * The phases and artifacts of a run, as far as its log has been read.
 */
export interface Outline {
  phases: PhaseSpan[];
  artifacts: {
    [k: string]: ArtifactRef;
  };
  attempt: number;
  lines: number;
}
/**
 * One phase of one attempt, which begins at line `n` of the log.
 */
export interface PhaseSpan {
  phase: "prepare" | "setup" | "plan" | "implement" | "checkpoint" | "verify" | "review" | "deliver";
  n: number;
  attempt: number;
  startedAt: string;
  endedAt?: string;
}
/**
 * The name, kind and size of a file that a run has made.
 */
export interface ArtifactRef {
  name: string;
  type: "screenshot" | "recording" | "document" | "log" | "other";
  size: number;
}
/**
 * One page of a search for runs.
 */
export interface RunPage {
  runs: Run[];
  next?: number;
}
/**
 * One ticket's work, over all its attempts. Only `rules.lifecycle` makes a changed one.
 */
export interface Run {
  id: string;
  ticket: Ticket;
  status: "queued" | "preparing" | "running" | "finalizing" | "waiting" | "completed" | "failed" | "cancelled";
  sandbox: RunSandbox;
  agentSessionId?: string;
  createdAt: string;
  queuedAt?: string;
  queueReason?: string;
  startedAt?: string;
  finishedAt?: string;
  resumeAt?: string;
  archivedAt?: string;
  baseCommit?: string;
  stackedOn?: string;
  stacking?: Stacking;
  result?: RunResult;
  proof?: Proof;
  error?: string;
  errorCode?:
    | "git"
    | "recipe"
    | "sandbox"
    | "setup"
    | "login"
    | "usage-limit"
    | "no-credit"
    | "budget"
    | "daily-budget"
    | "outage"
    | "timeout"
    | "stall"
    | "disk"
    | "agent"
    | "no-changes"
    | "red"
    | "red-on-base"
    | "conflict"
    | "secret"
    | "interrupted"
    | "pull-request"
    | "internal";
  limit?: LimitInfo;
  refusedHosts?: string[];
  plan?: Plan;
  checklist?: ChecklistItem[];
  approval?: Approval;
  question?: AgentQuestion;
  awaiting?: "plan" | "change" | "question";
  lastWords?: string;
  wait?:
    | LimitWait
    | LoginWait
    | CreditWait
    | BudgetWait
    | OutageWait
    | ApprovalWait
    | QuestionWait
    | ForgeWait
    | HostWait
    | RulesWait
    | WorkerWait
    | SubTasksWait;
  need?: Need;
  /**
   * @maxItems 8
   */
  race?: RaceCandidate[];
  attempts: RunAttempt[];
  costs: CostEntry[];
  costTotals?: CostTotals;
  prUrl?: string;
  prState?: "open" | "draft" | "merged" | "closed";
  prTroubles?: ("conflict" | "ci" | "changes" | "re-review" | "unproven")[];
  autopilot?: Autopilot;
  errand?: "check" | "detect" | "write-recipe" | "replay" | "solve" | "merge";
  checkReport?: CheckReport;
  grade?: Grade;
  mergeReport?: MergeReport;
}
/**
 * A piece of work to do, from any source.
 */
export interface Ticket {
  id: string;
  identifier: string;
  title: string;
  description: string;
  url: string;
  labels: string[];
  state: string;
  repo?: string;
  updatedAt: string;
  source: string;
  priority: number;
  createdAt?: string;
  holdReason?: string;
  startsOn?: string;
  owner?: Owner;
  partOf?: PartOf;
}
/**
 * A person of the team, or an account at a tracker. Where there is no `Owner`, it is the operator.
 *
 * Which person an account is gets decided at each use, so one that is linked later takes its tickets along.
 */
export interface Owner {
  personId?: string;
  name?: string;
  tracker?: string;
  issuer?: string;
  subject?: string;
  email?: string;
  isConnected?: boolean;
}
/**
 * The ticket that a sub-task is a part of, with the run whose plan split it.
 */
export interface PartOf {
  runId: string;
  ticketId: string;
  identifier: string;
}
/**
 * Which worker has the run's workspace, and until when.
 */
export interface RunSandbox {
  provider?: string;
  id?: string;
  retainedUntil?: string;
  workerId?: string;
}
/**
 * Where a run that is, or once was, in a stack belongs, and where it has been.
 */
export interface Stacking {
  parent?: Parent;
  bases: string[];
  followed: string[];
  clashes: string[];
}
/**
 * The change that a run sits on. Its ticket may get a later run, which pushes to the same branch.
 */
export interface Parent {
  ticketId: string;
  identifier: string;
  branch: string;
  prUrl?: string;
}
/**
 * What an attempt delivered.
 */
export interface RunResult {
  summary: string;
  artifacts: ArtifactRef[];
  prUrl?: string;
  branch?: string;
  baseBranch?: string;
  commit?: string;
  pushedAt?: string;
  diffstat?: Diffstat;
  strayFiles?: FileNote[];
  leftOut?: FileNote[];
  costTotals?: CostTotals;
  replies?: ThreadReply[];
  /**
   * @maxItems 8
   */
  race?: RaceCandidate[];
}
/**
 * The size of a change.
 */
export interface Diffstat {
  files: number;
  additions: number;
  deletions: number;
}
/**
 * A file, and why it is worth a mention.
 */
export interface FileNote {
  path: string;
  reason: string;
}
/**
 * What a whole run has used.
 */
export interface CostTotals {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  costUsd?: number;
  estimated: boolean;
  byModel?: CostModelTotal[];
}
/**
 * One model's share of a whole run.
 */
export interface CostModelTotal {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  costUsd?: number;
  model: string;
  estimated: boolean;
}
/**
 * The agent's answer to one review thread.
 */
export interface ThreadReply {
  threadId: string;
  text: string;
}
/**
 * One agent's go at the change in a race, and how it fared.
 */
export interface RaceCandidate {
  number: number;
  agent: string;
  status: "green" | "unverified" | "weakened" | "red" | "unfinished" | "failed";
  won: boolean;
  diffstat?: Diffstat;
  diff?: string;
  error?: string;
}
/**
 * What the checks showed of one commit.
 */
export interface Proof {
  commit: string;
  base?: string;
  again?: Reproof;
  status: "green" | "weakened" | "red" | "unverified";
  summary?: string;
  findings?: Finding[];
  stillPassing?: number;
  checks: Check[];
  baseChecks?: Check[];
  oldTestChecks?: Check[];
  editedTests?: string[];
  deletedTests?: string[];
  skippedTests?: string[];
  editedConfig?: string[];
  withoutChange?: WithoutChange;
}
/**
 * How a change fared alone on a later base, or with a person's commits. It took no model and no push.
 */
export interface Reproof {
  base: string;
  head: string;
  status: "green" | "weakened" | "unverified" | "red" | "red-base" | "conflict";
  detail?: string;
  provenAt: string;
}
/**
 * The tests of which one thing is true.
 */
export interface Finding {
  kind:
    | "broken"
    | "required"
    | "weakened"
    | "rewritten"
    | "unasserted"
    | "passing-anyway"
    | "flaky"
    | "unread"
    | "dropped"
    | "remark"
    | "excused"
    | "proving"
    | "weakly-proving"
    | "fixed";
  level: "bad" | "warn" | "info" | "good";
  title: string;
  count: number;
  names: string[];
}
/**
 * One command of `verify`, as it ended in one trial.
 */
export interface Check {
  command: string;
  exitCode: number;
  durationMs: number;
  log: string;
  tests?: number;
  flaky?: boolean;
  redOnBase?: boolean;
  excused?: boolean;
}
/**
 * The checks on the base, with only the change's test files applied.
 */
export interface WithoutChange {
  outcome: "fails" | "passes" | "inconclusive";
  checks: Check[];
}
/**
 * A usage limit that an agent met.
 */
export interface LimitInfo {
  provider: string;
  kind: "five-hour" | "weekly" | "unknown";
  message: string;
  resetsAt?: string;
}
/**
 * What the agent means to do, for a person to approve first.
 */
export interface Plan {
  text: string;
  /**
   * @maxItems 10
   */
  subTasks?: SubTask[];
  approvedAt?: string;
}
/**
 * One part of a plan, as its agent proposes it. It has no say in checks, base, agent or model.
 */
export interface SubTask {
  title: string;
  description: string;
  repo: string;
  /**
   * @maxItems 10
   */
  after: number[];
}
/**
 * How one approved sub-task stands. It has the same place in the checklist as in the plan.
 */
export interface ChecklistItem {
  taskId: string;
  title: string;
  repo: string;
  state: "held" | "working" | "asking" | "failed" | "stopped" | "review" | "done" | "dropped" | "cancelled";
  remark: string;
  runId?: string;
  prUrl?: string;
}
/**
 * A checked commit that goes no further until a person accepts it.
 */
export interface Approval {
  commit: string;
  isWeakened: boolean;
  ciFiles: string[];
  isOnlyOnWorker: boolean;
  approvedAt?: string;
}
/**
 * What an agent has stopped to ask a person.
 */
export interface AgentQuestion {
  text: string;
}
/**
 * The agent's account is at its usage limit. The wait ends at `until`, or with another credential.
 */
export interface LimitWait {
  kind: "usage-limit";
  agent: string;
  until?: string;
}
/**
 * The agent's login was refused. The run tries again at `until`, or with another credential.
 */
export interface LoginWait {
  kind: "login";
  agent: string;
  until?: string;
}
/**
 * The agent's account has no credit. The run tries again at `until`, or with another credential.
 */
export interface CreditWait {
  kind: "no-credit";
  agent: string;
  until?: string;
}
/**
 * The day's budget is spent. The wait ends at `until`, which is midnight, or once the budget has room.
 */
export interface BudgetWait {
  kind: "daily-budget";
  until?: string;
}
/**
 * Something that the run depends on is down. One run that waits on it tries again after `until`, for them all.
 */
export interface OutageWait {
  kind: "outage";
  dependency: "fetch" | "push" | "registry" | "model" | "signing";
  since: string;
  until?: string;
  isOverdue: boolean;
}
/**
 * A plan or a change needs a person. The wait ends when one approves it, or steers the run.
 */
export interface ApprovalWait {
  kind: "approval";
  subject: "plan" | "change";
}
/**
 * The agent has asked the run's `question`. The wait ends when a person answers it, or retries the run.
 */
export interface QuestionWait {
  kind: "question";
}
/**
 * The pull request cannot be written yet. The wait ends when the forge answers, or is connected again.
 */
export interface ForgeWait {
  kind: "forge";
  reason: string;
  isDisconnected: boolean;
  isOverdue: boolean;
}
/**
 * The run is queued on a temporary host, which runs only its own. The wait ends when `brevi serve` starts.
 */
export interface HostWait {
  kind: "host";
}
/**
 * The run is queued, as its forge would refuse the work. The wait ends when what `queueReason` names is mended.
 */
export interface RulesWait {
  kind: "rules";
}
/**
 * The run is queued for the one worker that has its work. The wait ends when that takes runs, or is revoked.
 */
export interface WorkerWait {
  kind: "worker";
}
/**
 * The run's plan has split it. The wait ends when each sub-task of its `checklist` is done or dropped.
 */
export interface SubTasksWait {
  kind: "sub-tasks";
}
/**
 * What a person has to do about a run.
 */
export interface Need {
  kind: "approval" | "question" | "access" | "autopilot" | "pull" | "failure" | "review";
  label: string;
  tone: "good" | "warn" | "bad";
}
/**
 * One go at a run, from its dispatch to its outcome.
 */
export interface RunAttempt {
  number: number;
  startedAt: string;
  kind?: "follow-up";
  finishedAt?: string;
  outcome?: "completed" | "failed" | "cancelled" | "limit" | "question";
  error?: string;
  limit?: LimitInfo;
  interruptions?: number;
  isRetried?: boolean;
}
/**
 * What one execution of an agent, or one terminal, has used.
 */
export interface CostEntry {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  costUsd?: number;
  id?: string;
  label: string;
  provider: string;
  model?: string;
  estimated: boolean;
  breakdown?: CostModelUsage[];
}
/**
 * One model's share of an execution.
 */
export interface CostModelUsage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  costUsd?: number;
  model: string;
}
/**
 * How autopilot stands on one pull request.
 */
export interface Autopilot {
  enabled: boolean;
  rounds: number;
  gaveUp?: string;
  gaveUpOn?: GivenUp[];
  checksNote?: string;
}
/**
 * A cause of rounds that autopilot has left to a person.
 */
export interface GivenUp {
  cause: "ci" | "reviews" | "conflicts";
  reason: string;
}
/**
 * What running a recipe on the base showed.
 */
export interface CheckReport {
  commit: string;
  status: "passed" | "failed" | "unverified";
  summary: string;
  recipe: Recipe;
  areChecksDetected: boolean;
  tools: string[];
  isSetUp: boolean;
  setupMs: number;
  checks: BaseCheck[];
  unlistedFailures: SomeTests;
  listedFailures: SomeTests;
  listedButPassing: SomeTests;
  flaky: SomeTests;
  refusedHosts: string[];
  dropped: DroppedCommand[];
  notes: string[];
  obstacles: Obstacle[];
}
/**
 * How a repository is set up and checked. None means "not said here"; an empty list means "nothing".
 */
export interface Recipe {
  tools?: {
    [k: string]: string;
  };
  setup?: string[];
  start?: string[];
  verify?: string[];
  covers?: {
    [k: string]: string[];
  };
  reports?: string[];
  knownFailures?: string[];
  network?: string[];
  env?: {
    /**
     * This interface was referenced via the `patternProperty` "^[A-Za-z_][A-Za-z0-9_]*$".
     */
    [k: string]: string;
  };
  instructions?: string;
}
/**
 * One command of `verify`, as it ended on the base.
 */
export interface BaseCheck {
  command: string;
  exitCode: number;
  durationMs: number;
  isSound: boolean;
  tests?: TestCounts;
}
/**
 * How the tests of one check ended.
 */
export interface TestCounts {
  passed: number;
  failed: number;
  skipped: number;
}
/**
 * How many tests something is true of, with the first few of them.
 */
export interface SomeTests {
  count: number;
  names: string[];
}
/**
 * A detected command that was left out of the recipe.
 */
export interface DroppedCommand {
  command: string;
  reason: string;
}
/**
 * Something that keeps changes to this base from being proved.
 */
export interface Obstacle {
  cause: string;
  fix: string;
  output?: string;
}
/**
 * What a past fix's own tests make of an agent's attempt at it.
 */
export interface Grade {
  outcome: "solved" | "unsolved" | "ungraded";
  deciding: number;
  stillFailing: SomeTests;
  broken: SomeTests;
  agentMs: number;
}
/**
 * What came of a `merge`.
 */
export interface MergeReport {
  commit: string;
  steps: MergeStep[];
  conflicts: MergeConflict[];
  status: "green" | "weakened" | "unverified" | "red" | "red-base";
  failing: SomeTests;
}
/**
 * One head that merged.
 */
export interface MergeStep {
  run: string;
  tree: string;
  survivesSquash: boolean;
  survivesRebase: boolean;
}
/**
 * One head that did not merge. It was left out, and so were those that are stacked on it.
 */
export interface MergeConflict {
  run: string;
  clashesWith: string[];
  files: string[];
}
/**
 * All that the settings pages need to draw their forms.
 */
export interface SettingsForm {
  sections: {
    [k: string]: FormField[];
  };
  scopes: string[];
  agentConnectors: {
    [k: string]: string;
  };
}
/**
 * One setting, as a form shows it.
 */
export interface FormField {
  key: string;
  label: string;
  help: string;
  kind:
    | "text"
    | "prose"
    | "secret"
    | "secrets"
    | "number"
    | "switch"
    | "choice"
    | "lines"
    | "variables"
    | "secret-variables"
    | "tls";
  options: string[];
  bounds: string;
  default?: unknown;
}
/**
 * What counts against the budget of a run's ticket, over all its runs.
 */
export interface TicketSpend {
  spentUsd: number;
}
/**
 * What a browser must sign with its pass during this launch of the host.
 */
export interface Challenge {
  challenge: string;
}
/**
 * This launch's token, and a new pass for a browser that came by a link.
 */
export interface SignedIn {
  token: string;
  browserPass?: BrowserPass;
}
/**
 * What a browser keeps, to sign in to later launches.
 */
export interface BrowserPass {
  id: string;
  key: string;
}
/**
 * How each repository's base last fared.
 */
export interface LatestChecks {
  repos: {
    [k: string]: Run;
  };
}
/**
 * Every enrolled worker.
 */
export interface FleetResponse {
  workers: WorkerView[];
}
/**
 * A worker as it is listed, with its connection and its load.
 */
export interface WorkerView {
  id: string;
  name: string;
  state: "active" | "draining";
  local?: boolean;
  poolId?: string;
  capabilities?: WorkerCapabilities;
  enrolledAt: string;
  lastSeenAt?: string;
  connection: "online" | "offline";
  activeRuns: number;
  problem?: string;
  connectedAt?: string;
  address?: string;
}
/**
 * What a worker is, and what it can run.
 */
export interface WorkerCapabilities {
  os: string;
  arch: string;
  provider: string;
  maxConcurrency: number;
  version: string;
  /**
   * @minItems 1
   * @maxItems 64
   */
  agentCommands: string[];
  /**
   * @maxItems 64
   */
  features: string[];
}
/**
 * Whether other machines can join this host, as it was started.
 */
export interface FleetListener {
  isOn: boolean;
}
/**
 * A token that enrols one worker, and the command that uses it.
 */
export interface Pairing {
  token: string;
  expiresAt: string;
  command: string;
  note?: string;
}
/**
 * Every pool.
 */
export interface PoolsResponse {
  pools: PoolView[];
}
/**
 * A pool as it is listed, with how many workers it has.
 */
export interface PoolView {
  id: string;
  name: string;
  createdAt: string;
  workers: number;
}
/**
 * A new pool with its tokens, which are shown only this once.
 */
export interface IssuedPool {
  id: string;
  name: string;
  createdAt: string;
  workers: number;
  token: string;
  demandToken: string;
  host: string;
}
/**
 * The answer to a health check.
 */
export interface Health {
  ok: boolean;
  version: string;
  sandboxProvider: "bwrap";
  hostMemMib: number;
  hostExecution: HostExecution;
  storageError?: string;
}
/**
 * Whether the host's own machine runs agents, and if not, why.
 */
export interface HostExecution {
  kind: "local-worker" | "none";
  reason?: "bwrap-unavailable" | "unsupported-platform" | "disabled";
  detail?: string;
}
/**
 * Every entry of `notify.urls`, in order.
 */
export interface NotifyUrls {
  urls: NotifyUrl[];
}
/**
 * How one entry of `notify.urls` stands.
 */
export interface NotifyUrl {
  id: string;
  position: number;
  name: string;
  waiting: number;
  lastSentAt?: string;
  problem?: string;
}
/**
 * Who the host takes the caller for.
 */
export interface Me {
  role: "viewer" | "member" | "admin";
  person?: Person;
}
/**
 * One member of the team.
 */
export interface Person {
  id: string;
  name: string;
  role?: "viewer" | "member" | "admin";
  chosenRole?: "viewer" | "member" | "admin";
  logins: Login[];
  invitedUntil?: string;
  createdAt: string;
}
/**
 * An account at a sign-in provider, as it was when its owner last signed in with it.
 */
export interface Login {
  way: string;
  issuer: string;
  subject: string;
  username: string;
  email?: string;
  otherEmails: string[];
  groups: string[];
  seenAt: string;
}
/**
 * The whole team.
 */
export interface PeopleResponse {
  people: Person[];
}
/**
 * A link that signs one person in for the first time. It is shown once, and works once.
 */
export interface Invitation {
  person: Person;
  url: string;
  expiresAt: string;
}
/**
 * The sessions that the caller may end: their own, or for an admin everyone's.
 */
export interface SessionsResponse {
  sessions: BrowserSession[];
  current?: string;
}
/**
 * One signed-in browser.
 */
export interface BrowserSession {
  id: string;
  personId: string;
  personName: string;
  browser: string;
  createdAt: string;
  lastUsedAt: string;
  expiresAt: string;
}
/**
 * Entries, newest first.
 */
export interface AuditPage {
  entries: AuditEntry[];
  next?: number;
}
/**
 * One thing that someone did, or was refused.
 */
export interface AuditEntry {
  position: number;
  at: string;
  by: Actor;
  action: string;
  subject?: string;
  detail?: string;
  refusal?: string;
}
/**
 * Who asked for a change. A run's history names one on each line that a change writes.
 */
export interface Actor {
  kind: "operator" | "person" | "stranger" | "token" | "worker" | "tracker" | "forge" | "autopilot" | "host";
  name: string;
  id?: string;
}
/**
 * What the team's address answers, where the loopback one has a challenge.
 */
export interface SignInWays {
  ways: SignInWay[];
}
/**
 * A provider that people can sign in with.
 */
export interface SignInWay {
  name: string;
  title: string;
}
/**
 * Where to send the browser.
 */
export interface SignInRedirect {
  url: string;
}
/**
 * The first message: all that the later ones keep up to date.
 */
export interface HelloMessage {
  type: "hello";
  runs: Run[];
  tickets: Ticket[];
  config: Config;
  alerts: Alert[];
  workers: WorkerView[];
}
/**
 * Something that stops work until it is mended. It is sent when it is raised, and again with `resolved_at`.
 */
export interface Alert {
  id: string;
  cause: "usage-limit" | "login" | "no-credit" | "daily-budget" | "outage" | "worker" | "settings" | "rules";
  message: string;
  raisedAt: string;
  resolvedAt?: string;
}
/**
 * Several updates, in order, for a client that asked for batches.
 */
export interface BatchMessage {
  type: "batch";
  messages: (
    | RunUpdatedMessage
    | RunEventMessage
    | TicketsMessage
    | WorkersMessage
    | ConfigMessage
    | AlertMessage
    | ConnectorStatusMessage
  )[];
}
/**
 * A run is new, or has changed.
 */
export interface RunUpdatedMessage {
  type: "run-updated";
  run: Run;
}
/**
 * A line was added to a run's history. `n` is its number there, from 1.
 */
export interface RunEventMessage {
  type: "run-event";
  n: number;
  event: StatusEvent | LogEvent | AgentEvent | ThinkingEvent | ArtifactEvent | CostEvent | LimitEvent | AttemptEvent;
}
/**
 * The run has moved to this status.
 */
export interface StatusEvent {
  runId: string;
  ts: string;
  type: "status";
  status: "queued" | "preparing" | "running" | "finalizing" | "waiting" | "completed" | "failed" | "cancelled";
  by?: Actor;
}
/**
 * A command's output, or on the `system` stream a note of brevi's.
 */
export interface LogEvent {
  runId: string;
  ts: string;
  type: "log";
  stream: "stdout" | "stderr" | "system";
  text: string;
  phase?: "prepare" | "setup" | "plan" | "implement" | "checkpoint" | "verify" | "review" | "deliver";
  candidate?: number;
  steering?: boolean;
  by?: Actor;
}
/**
 * One of an agent's own JSON events, as it came, and the steps that the worker read from it.
 */
export interface AgentEvent {
  runId: string;
  ts: string;
  type: "agent";
  event: unknown;
  steps?: {
    [k: string]: unknown;
  }[];
  candidate?: number;
}
/**
 * The model has started or finished thinking.
 */
export interface ThinkingEvent {
  runId: string;
  ts: string;
  type: "thinking";
  phase: "started" | "finished";
  durationMs?: number;
}
/**
 * A file was added to the run.
 */
export interface ArtifactEvent {
  runId: string;
  ts: string;
  type: "artifact";
  artifact: ArtifactRef;
}
/**
 * The final cost of one agent execution.
 */
export interface CostEvent {
  runId: string;
  ts: string;
  type: "cost";
  entry: CostEntry;
}
/**
 * The agent met a usage limit.
 */
export interface LimitEvent {
  runId: string;
  ts: string;
  type: "limit";
  limit: LimitInfo;
}
/**
 * A new attempt starts here.
 */
export interface AttemptEvent {
  runId: string;
  ts: string;
  type: "attempt";
  number: number;
}
/**
 * Every ticket that could be run, in place of the last such list.
 */
export interface TicketsMessage {
  type: "tickets";
  tickets: Ticket[];
}
/**
 * Every enrolled worker, in place of the last such list.
 */
export interface WorkersMessage {
  type: "workers";
  workers: WorkerView[];
}
/**
 * The settings have changed.
 */
export interface ConfigMessage {
  type: "config";
  config: Config;
}
/**
 * An alert was raised, or was resolved.
 */
export interface AlertMessage {
  type: "alert";
  alert: Alert;
}
/**
 * One connector's status has changed. Its type names the connector, as in `linear-status`.
 */
export interface ConnectorStatusMessage {
  type: `${string}-status`;
}
/**
 * From a client: start or stop sending it one run's events. With no subscription it gets those of every run.
 */
export interface SubscriptionRequest {
  type: "subscribe" | "unsubscribe";
  runId: string;
}
/**
 * The pull requests of every configured repository that could be asked.
 */
export interface PullListResponse {
  pulls: PullSummary[];
  errors: PullListError[];
}
/**
 * A pull request, as a list shows it.
 */
export interface PullSummary {
  repo: string;
  remote: string;
  number: number;
  url: string;
  title: string;
  state: "open" | "draft" | "merged" | "closed";
  author: string;
  baseBranch: string;
  headBranch: string;
  createdAt: string;
  updatedAt: string;
  mergedAt?: string;
}
/**
 * A repository whose pull requests could not be listed, and why.
 */
export interface PullListError {
  repo: string;
  remote: string;
  message: string;
}
/**
 * All that a pull request's page shows.
 */
export interface PullDetailResponse {
  pull: PullSummary;
  body: string;
  draft: boolean;
  headSha: string;
  mergeableState?: string;
  additions: number;
  deletions: number;
  changedFiles: number;
  comments: PullComment[];
  reviews: PullReview[];
  threads: PullThread[];
  files: PullFile[];
  commits: PullCommit[];
  checks: PullCheck[];
  checksLookupFailed: boolean;
  troubles: ("conflict" | "ci" | "changes" | "re-review" | "unproven")[];
  runId?: string;
  missingLink?: MissingLink;
  verdicts?: Verdicts;
}
/**
 * One comment on a pull request, or in a review thread.
 */
export interface PullComment {
  id: number;
  author: string;
  body: string;
  createdAt: string;
}
/**
 * One review, with its verdict.
 */
export interface PullReview {
  author: string;
  state: string;
  body: string;
  submittedAt?: string;
}
/**
 * The comments on one place in the diff.
 */
export interface PullThread {
  id: string;
  path: string;
  line?: number;
  outdated: boolean;
  resolved: boolean;
  diffHunk?: string;
  comments: PullComment[];
}
/**
 * One changed file.
 */
export interface PullFile {
  path: string;
  previousPath?: string;
  status: string;
  additions: number;
  deletions: number;
  patch?: string;
}
/**
 * One commit of a pull request.
 */
export interface PullCommit {
  sha: string;
  message: string;
  author: string;
  date?: string;
}
/**
 * One CI check of a pull request's head.
 */
export interface PullCheck {
  name: string;
  status: string;
  url?: string;
}
/**
 * Why a person cannot act on a forge as themselves. They can still comment, through brevi's account.
 */
export interface MissingLink {
  advice: string;
  way?: string;
}
/**
 * Which verdicts a forge would take from one account on one pull request.
 */
export interface Verdicts {
  mayApprove: boolean;
  mayRequestChanges: boolean;
  advice?: string;
}
/**
 * A repository that the connected account can see.
 */
export interface GithubRepo {
  fullName: string;
  defaultBranch: string;
  private: boolean;
  description: string;
  pushedAt: string;
}
/**
 * Every configured repository's train.
 */
export interface TrainList {
  trains: TrainSummary[];
}
/**
 * One repository's tab.
 */
export interface TrainSummary {
  repo: string;
  ready: number;
}
/**
 * All that the page of one repository's train shows, but for CI.
 */
export interface TrainPage {
  repo: string;
  hasForge: boolean;
  isCurrent: boolean;
  base?: string;
  provenAt?: string;
  problem?: string;
  note?: string;
  ready: TrainChange[];
  held: TrainChange[];
  commands?: string;
  merging?: Merging;
  missingLink?: MissingLink;
}
/**
 * One change, as the train's page shows it.
 */
export interface TrainChange {
  run: string;
  identifier: string;
  title: string;
  head: string;
  pullNumber?: number;
  diffstat?: Diffstat;
  proof?: "green" | "weakened" | "red" | "unverified";
  proofSummary?: string;
  stackedOn?: string;
  comesAfter: ChecklistItem[];
  concerns: Concern[];
  heldBecause?: string;
  clashesWith: string[];
}
/**
 * Something in a change that a person should look at before accepting it.
 */
export interface Concern {
  text: string;
  names: string[];
  isSerious: boolean;
  artifact?: string;
}
/**
 * A person's request, with all that a host needs to go on with it.
 */
export interface Merging {
  repo: string;
  method: "merge" | "squash" | "rebase";
  by: Actor;
  askedAt: string;
  steps: MergingStep[];
  status: "proving" | "merging" | "merged" | "stopped" | "by-hand";
  base?: string;
  waitsFor?: string;
  reason?: string;
  commands?: string;
  finishedAt?: string;
}
/**
 * One change of a request, and how far it has come.
 */
export interface MergingStep {
  run: string;
  identifier: string;
  title: string;
  branch: string;
  head: string;
  pullUrl?: string;
  parent?: string;
  wasBehind: boolean;
  tree?: string;
  state: "waiting" | "sent" | "merged" | "checked";
}
/**
 * The verdict on each change of a train, by its head.
 */
export interface TrainCi {
  verdicts: {
    [k: string]: CiVerdict;
  };
}
/**
 * What the forge's CI says of one head.
 */
export interface CiVerdict {
  state: "passed" | "failed" | "running" | "none" | "unknown";
  failed: string[];
}
/**
 * Every repository's facts, by its remote.
 */
export interface MemoriesResponse {
  repos: {
    [k: string]: RepoMemory[];
  };
}
/**
 * One fact about a repository. `hits` counts the runs that reported it, and `ident` names the last one's ticket.
 */
export interface RepoMemory {
  id: string;
  text: string;
  createdAt: string;
  updatedAt: string;
  hits: number;
  ident?: string;
}
/**
 * What a viewer typed.
 */
export interface TerminalInput {
  type: "input";
  data: string;
}
/**
 * The size of a viewer's window.
 */
export interface TerminalResize {
  type: "resize";
  cols: number;
  rows: number;
}
/**
 * One step of a set-up, or one line of its output.
 */
export interface Progress {
  type: "step" | "log";
  text: string;
}
/**
 * The last message of a set-up that worked.
 */
export interface Provisioned {
  type: "done";
  ok: true;
  summary: string;
  output: string;
  hostKey: HostKey;
  workerId?: string;
  startCommand?: string;
}
/**
 * A machine's SSH key, and whether it was known before.
 */
export interface HostKey {
  fingerprint: string;
  algorithm: string;
  status: "known" | "new" | "recorded";
  file: string;
}
/**
 * The last message of a set-up that failed.
 */
export interface ProvisionFailed {
  type: "error";
  error: string;
  status: number;
}
/**
 * How pull requests fared: in all, by repository and by model.
 */
export interface Stats {
  /**
   * It covers the pull requests opened in this many days.
   */
  days: number;
  total: Outcomes;
  repos: Outcomes[];
  /**
   * A pull request counts for the model that wrote the most tokens.
   */
  models: Outcomes[];
}
/**
 * How a group of pull requests fared. A rate is from 0 to 1, and a figure is null while it has no data.
 */
export interface Outcomes {
  /**
   * The repository or the model. Null for the total, and for no model.
   */
  name: string | null;
  pull_requests: number;
  open: number;
  merged: number;
  /**
   * Without a merge.
   */
  closed: number;
  /**
   * Of those that were merged or closed.
   */
  merge_rate: number | null;
  /**
   * Of those with checks: passed the first verification, and CI did not fail on the first delivery.
   */
  first_pass_green_rate: number | null;
  /**
   * Of the merged ones: someone else pushed to the branch.
   */
  edited_rate: number | null;
  /**
   * From the opening of the pull request.
   */
  median_seconds_to_merge: number | null;
  /**
   * The mean, with every attempt and follow-up.
   */
  cost_per_merged_usd: number | null;
}
/**
 * A piece of work in brevi's own tracker.
 */
export interface Task {
  id: string;
  title: string;
  description: string;
  /**
   * A key of `repos`; may be left out when there is only one.
   */
  repo: string | null;
  /**
   * 1 is urgent and 4 is low; 0 is none, and runs last.
   */
  priority: number;
  /**
   * @maxItems 100
   */
  labels: string[];
  /**
   * Start from this branch instead of the default one.
   */
  base: string | null;
  /**
   * These checks replace the repository's.
   */
  verify: string[] | null;
  /**
   * Tasks that must be done or cancelled first.
   *
   * @maxItems 100
   */
  blocked_by: string[];
  status: "todo" | "in_progress" | "in_review" | "blocked" | "done" | "cancelled";
  /**
   * Its newest run.
   */
  run_id: string | null;
  /**
   * Of a sub-task: the run whose plan it is a part of.
   */
  split_run_id: string | null;
  /**
   * Rises with each change. In quotes, it is the ETag.
   */
  version: number;
  /**
   * The id of the token or the person; null for the operator.
   */
  created_by: string | null;
  created_at: string;
  updated_at: string;
}
/**
 * An agent's token, without its secret.
 */
export interface Token {
  id: string;
  name: string;
  machine: string | null;
  scopes: (
    | "tasks:read"
    | "tasks:write"
    | "tasks:override"
    | "runs:read"
    | "runs:write"
    | "runs:approve"
    | "workers:read"
    | "repos:read"
    | "events:read"
    | "webhooks:read"
    | "webhooks:write"
    | "metrics:read"
  )[];
  /**
   * It never exceeds this person's role, and ends with them.
   */
  user: string | null;
  user_id: string | null;
  /**
   * It may do all that they may, in the management API too.
   */
  follows_role: boolean;
  created_at: string;
  /**
   * Right to within a minute.
   */
  last_used_at: string | null;
}
/**
 * A new token, with its secret.
 */
export interface IssuedToken {
  id: string;
  name: string;
  machine: string | null;
  scopes: (
    | "tasks:read"
    | "tasks:write"
    | "tasks:override"
    | "runs:read"
    | "runs:write"
    | "runs:approve"
    | "workers:read"
    | "repos:read"
    | "events:read"
    | "webhooks:read"
    | "webhooks:write"
    | "metrics:read"
  )[];
  /**
   * It never exceeds this person's role, and ends with them.
   */
  user: string | null;
  user_id: string | null;
  /**
   * It may do all that they may, in the management API too.
   */
  follows_role: boolean;
  created_at: string;
  /**
   * Right to within a minute.
   */
  last_used_at: string | null;
  /**
   * Shown once. It is not stored, so a replay has null.
   */
  token: string | null;
  listener: ApiListener | null;
}
/**
 * How an agent on another machine reaches this host.
 */
export interface ApiListener {
  url: string;
  /**
   * PEM. Set when the host signed its own.
   */
  certificate: string | null;
  /**
   * The same, for curl's --pinnedpubkey.
   */
  public_key_pin: string | null;
}
/**
 * All that the usage page shows.
 */
export interface UsageResponse {
  machines: MachineUsage[];
  collectedAt: string;
  budget: BudgetStanding;
  countedUsd: {
    [k: string]: number;
  };
}
/**
 * What one worker has used, day by day.
 */
export interface MachineUsage {
  id: string;
  name: string;
  days: UsageDay[];
  error?: string;
}
/**
 * What one machine used in one day.
 */
export interface UsageDay {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  costUsd?: number;
  date: string;
  models: ModelUsage[];
  repos: RepoUsage[];
  people: PersonUsage[];
}
/**
 * One model's share of a day.
 */
export interface ModelUsage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  costUsd?: number;
  provider: string;
  model: string;
}
/**
 * One repository's share of a day.
 */
export interface RepoUsage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  costUsd?: number;
  repo: string;
}
/**
 * One person's share of a day: their tickets' runs, and the terminals that they opened.
 */
export interface PersonUsage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  costUsd?: number;
  person: string;
  personId?: string;
}
/**
 * The caps, and what today has counted against them.
 */
export interface BudgetStanding {
  today: string;
  dailyUsd: number;
  ticketUsd: number;
  spentTodayUsd: number;
}
