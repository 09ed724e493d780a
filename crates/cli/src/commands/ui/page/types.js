// The shapes that views.rs and feed.rs send.

/** @typedef {'notApplied' | 'inProgress' | 'compliant' | 'timedOut' | 'failed' | 'skipped'} State */
/** @typedef {{state: State, message?: string}} Step */
/** @typedef {Record<State | 'total' | 'drifted', number>} Summary */
/** @typedef {{status: string, reason: string, message: string, lastTransitionTime: string}} Condition */
/** @typedef {{kind: 'lost' | 'unauthorized' | 'forbidden' | 'notInstalled', message: string}} Fault */
/** @typedef {{host: string, namespace: ?string, complete: boolean, fault: ?Fault, eventsFault: ?Fault}} Hub */
/** @typedef {{kind: string, namespace?: string, name: string}} ObjectId */
/** @typedef {{time: string, warning: boolean, reason: string, message: string}} HubEvent */
/** @typedef {{revision: number, phase: string, cause: string, source?: string, startedAt: string}} Revision */
/** @typedef {{reason: string, message: string, policy?: string, override?: string, count: number, clusters: string[]}} Failure */

/**
 * @typedef {object} Rollout
 * @property {string} namespace
 * @property {string} name
 * @property {boolean} outdated Whether the operator has yet to see the last edit.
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
 * @property {State} state
 * @property {number} [revision]
 * @property {string} readiness
 * @property {boolean} drifted
 * @property {string} [startedAt]
 * @property {string} [completedAt]
 * @property {string} [reason]
 * @property {string} [message]
 * @property {?Record<string, string>} [labels]
 * @property {{name: string, state: State, message?: string}[]} [policies]
 * @property {Step} [preCache]
 * @property {Step} [backup]
 * @property {{from?: string, to: string, percent: number, message?: string}} [upgrade]
 */

/**
 * @typedef {ObjectId & {change: string, paths?: string[], manager?: string, changedAt?: string, time: string,
 *   outcome: string, message?: string, resolvedAt?: string}} DriftEntry
 */
/** @typedef {{cluster: string, entry: DriftEntry, audit: string}} DriftCase */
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

/**
 * @typedef {{hub?: Hub, rollouts?: Rollout[], rollout?: Rollout, events?: HubEvent[], drift?: Drift, order?: string[],
 *   cluster?: Cluster, [row: `row/${string}`]: Row}} View
 */

export {};
