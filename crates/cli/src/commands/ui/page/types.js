// The shapes that views.rs, fleet_views.rs and feed.rs send.

/** @typedef {'notApplied' | 'inProgress' | 'compliant' | 'timedOut' | 'failed' | 'skipped'} State */
/** @typedef {{state: State, message?: string}} Step */
/** @typedef {{name: string, state: State, message?: string, version?: string}} Policy */
/** @typedef {Record<State | 'total' | 'drifted', number>} Summary */
/** @typedef {{status: string, reason: string, message: string, lastTransitionTime: string}} Condition */
/** @typedef {{kind: 'lost' | 'unauthorized' | 'forbidden' | 'notInstalled', message: string}} Fault */
/** @typedef {{host: string, namespace: ?string, complete: boolean, fault: ?Fault, eventsFault: ?Fault}} Hub */
/** @typedef {{kind: string, namespace?: string, name: string}} ObjectId */
/** @typedef {{time: string, warning: boolean, reason: string, message: string}} HubEvent */
/** @typedef {{revision: number, phase: string, cause: string, source?: string, startedAt: string}} Revision */
/** @typedef {{reason: string, message: string, policy?: string, override?: string, count: number, clusters: string[]}} Failure */
/** @typedef {{namespace: string, name: string, status: ?{phase?: string, underWay: number, holding?: string[], conditions?: Condition[]}}} Freeze */
/** @typedef {{value: string, used: number, limit?: number, disrupted?: {cluster: string, rollout: string, why: string}[], waiting?: string[]}} BudgetGroup */
/** @typedef {{namespace: string, name: string, status: ?{groups?: BudgetGroup[], conditions?: Condition[]}}} Budget */
/** @typedef {{freezes: Freeze[], budgets: Budget[]}} Holds */

/**
 * @typedef {object} Rollout
 * @property {string} namespace
 * @property {string} name
 * @property {boolean} outdated Whether the operator has yet to see the last edit.
 * @property {boolean} deleting
 * @property {?string} awaitedApproval
 * @property {?Condition} rollback Whether a rollback is complete.
 * @property {{revision: number, clusters: number}[]} revisions
 * @property {?string} phase
 * @property {?Condition} ready
 * @property {?number} revision
 * @property {?number} stableRevision
 * @property {?string} startedAt
 * @property {?{current: number, total: number, stage?: string}} batch
 * @property {Summary} summary
 * @property {number} failing
 * @property {{name: string, summary: Summary}[]} policies
 * @property {{kind: string, name: string, sources: {name: string, version: string, verified: boolean}[]}[]} inputs Those with a chart or an artifact
 * @property {Failure[]} failures
 * @property {Revision[]} history
 */

/**
 * @typedef {object} Row One cluster in a rollout.
 * @property {string} name
 * @property {number} [batch]
 * @property {string} [stage]
 * @property {boolean} canary
 * @property {boolean} [stable] Whether it is on an earlier revision, after a rollback.
 * @property {State} state
 * @property {number} [revision]
 * @property {string} readiness
 * @property {boolean} drifted
 * @property {string} [startedAt]
 * @property {string} [completedAt]
 * @property {string} [reason]
 * @property {string} [message]
 * @property {?Record<string, string>} [labels]
 * @property {Policy[]} [policies]
 * @property {Step} [preCache]
 * @property {Step} [backup]
 * @property {{name: string, result: 'Pass' | 'Fail' | 'Inconclusive' | 'Wait', message?: string}[]} [gates]
 * @property {{from?: string, to: string, percent: number, message?: string}} [upgrade]
 */

/**
 * @typedef {ObjectId & {change: string, paths?: string[], manager?: string, changedAt?: string, time: string,
 *   outcome: string, message?: string, resolvedAt?: string}} DriftEntry
 */
/** @typedef {{cluster: string, rollout: string, entry: DriftEntry, audit: string}} DriftCase */
/** @typedef {{total: number, cases: DriftCase[]}} Drift */

/**
 * @typedef {object} Cluster
 * @property {Row} status
 * @property {Record<string, string>} labels
 * @property {?string} kubernetesVersion
 * @property {?Condition} connection
 * @property {(ObjectId & {policy: string})[]} objects
 * @property {?string} inventoryError
 * @property {(ObjectId & {policy: string, readiness: string, message: string})[]} troubled
 * @property {(ObjectId & {until?: string})[]} paused
 * @property {Drift} drift
 * @property {string[]} otherRollouts
 */

/** @typedef {{namespace: string, name: string, labels: Record<string, string>}} Named */
/** @typedef {{rollout: Rollout, selected: boolean, status: ?Row, policies: Policy[], objects: number}} OnMember */
/**
 * @typedef {{labels: Record<string, string>, suspended: boolean, kubernetesVersion: ?string, connection: ?Condition,
 *   rollouts: OnMember[], drift: Drift}} Member
 */
/**
 * @typedef {{namespace: string, policy: string, rollout: string, versions: {version: string, clusters: string[]}[],
 *   stragglers: {cluster: string, version: string, state: State, why: string}[]}} PolicyVersions
 */
/**
 * @typedef {{namespace: string, rollout: string, revision: number, action: string, startedAt: string, source: ?string,
 *   change: string, people: string[], outcome: string, times: ?string[], failures: Failure[]}} Run
 */
/** @typedef {{total: number, runs: Run[], fault: ?Fault}} History */

/**
 * @typedef {{hub?: Hub, rollouts?: Rollout[], rollout?: Rollout, events?: HubEvent[], drift?: Drift, order?: string[],
 *   cluster?: Cluster, clusters?: Named[], holds?: Holds, member?: Member, history?: History, policies?: string[], [row: `row/${string}`]: Row,
 *   [policy: `policy/${string}`]: PolicyVersions}} View
 */

export {};
