# CloudNativePG.

# The phase is a sentence, and stays healthy during hibernation. Failing WAL archiving fills the disk, so it counts. A
# failed backup does not count, because the next backup may be a day away. The status names no generation, but it names
# the image.
- apiVersion: postgresql.cnpg.io/v1
  kind: Cluster
  pausedBy:
    /metadata/annotations/cnpg.io~1reconciliationLoop: 'disabled'
  failed: self.status.phase == 'Cluster is unrecoverable and needs manual intervention'
  ready: |-
    self.metadata.?annotations[?'cnpg.io/hibernation'].orValue('') == 'on'
    ? self.status.conditions.exists(c, c.type == 'cnpg.io/hibernation' && c.status == 'True')
    : self.status.phase == 'Cluster in healthy state'
      && self.status.readyInstances >= self.spec.?instances.orValue(1)
      && !self.status.?conditions.orValue([]).exists(c,
        c.type in ['Ready', 'ContinuousArchiving'] && c.status == 'False')
  progressing: |-
    self.status.conditions.exists(c, c.type == 'cnpg.io/hibernation'
      && c.reason in ['DeletingPods', 'WaitingPodsDeletion'])
    || self.status.readyInstances >= self.spec.?instances.orValue(1) && self.status.phase in [
      'Applying configuration', 'Cluster upgrade delayed', 'Online upgrade in progress', 'Switchover in progress',
      'Primary instance is being restarted in-place', 'Upgrading cluster', 'Waiting for user action']
  degraded: self.status.readyInstances > 0 && self.status.phase != 'Failing over'
  stale: |-
    self.status.phase == 'Cluster in healthy state' && self.status.readyInstances > 0
    && self.status.image != self.spec.imageName
  message: |-
    [self.status.phase == 'Cluster in healthy state' ? [] : [self.status.phase, self.status.?phaseReason.orValue('')],
     self.status.?conditions.orValue([]).filter(c,
       c.type in ['ContinuousArchiving', 'cnpg.io/hibernation'] && c.status != 'True'),
     string(self.status.?readyInstances.orValue(0)) + ' of ' + string(self.spec.?instances.orValue(1))
      + ' instances are ready']

- apiVersion: postgresql.cnpg.io/v1
  kind: Backup
  failed: self.status.phase == 'failed'
  ready: self.status.phase == 'completed'
  progressing: self.status.phase in ['started', 'running', 'finalizing']
  message: |-
    ['its phase is ' + self.status.phase, self.status.?error.orValue('')]

# observedGeneration is the last generation that was applied. A replica cluster applies nothing, and that is as it
# should be.
- apiVersion: postgresql.cnpg.io/v1
  kind: [Database, Publication, Subscription]
  ready: self.status.applied || self.status.message == 'waiting for the cluster to become primary'
  stale: self.status.applied && self.status.observedGeneration < self.metadata.generation
  message: self.status.message

- apiVersion: postgresql.cnpg.io/v1
  kind: [ClusterImageCatalog, ImageCatalog, ScheduledBackup]
  ready: 'true'
