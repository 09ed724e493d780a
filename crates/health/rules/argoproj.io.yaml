# Argo CD and Argo Rollouts. The rule for an Application is in src/argo_cd.rs.

# This is about making the Applications. It does not cover their health.
- apiVersion: argoproj.io/v1alpha1
  kind: ApplicationSet
  ready: |-
    self.status.conditions.exists(c, c.type == 'ResourcesUpToDate' && c.status == 'True')
    && !self.status.conditions.exists(c, c.type in ['ErrorOccurred', 'RolloutProgressing'] && c.status == 'True')
  progressing: |-
    self.status.conditions.exists(c, c.type == 'RolloutProgressing' && c.status == 'True')
    && !self.status.conditions.exists(c, c.type == 'ErrorOccurred' && c.status == 'True')
  message: |-
    [self.status.conditions.filter(c, c.type in ['ErrorOccurred', 'RolloutProgressing'] && c.status == 'True'),
     self.status.conditions.filter(c, c.type == 'ResourcesUpToDate' && c.status != 'True')]

# Only an abort fails it: an invalid spec may just lack a Service, and a missed deadline may be the last version's. A
# pause between steps is unsettled until someone promotes it. observedGeneration is a string. Releases before 1.0 have
# no phase, and the oldest have no stableRS at the top of the status.
- apiVersion: argoproj.io/v1alpha1
  kind: Rollout
  failed: self.status.abort && self.status.phase == 'Degraded'
  ready: |-
    has(self.status.phase) ? self.status.phase == 'Healthy'
    : self.status.currentPodHash == self.status.?stableRS.orValue(
        self.status.?canary.?stableRS.orValue(self.status.?blueGreen.?activeSelector.orValue('')))
      && self.status.?availableReplicas.orValue(0) >= self.spec.?replicas.orValue(1)
      && self.status.?updatedReplicas.orValue(0) >= self.spec.?replicas.orValue(1)
      && !self.spec.?paused.orValue(false) && size(self.status.?pauseConditions.orValue([])) == 0
      && !self.status.?conditions.orValue([]).exists(c, c.type == 'InvalidSpec'
        || c.?reason.orValue('') in ['RolloutAborted', 'ProgressDeadlineExceeded'])
  progressing: |-
    self.status.phase != 'Degraded'
    && self.status.?availableReplicas.orValue(0) >= self.spec.?replicas.orValue(1)
  degraded: self.status.availableReplicas > 0
  stale: |-
    string(self.status.observedGeneration).matches('^[0-9]{1,9}$')
      && int(self.status.observedGeneration) < self.metadata.generation
    || has(self.spec.workloadRef) && self.status.workloadObservedGeneration
      != self.metadata.annotations['rollout.argoproj.io/workload-generation']
  message: |-
    ['its phase is ' + self.status.phase, self.status.?message.orValue('')]

- apiVersion: argoproj.io/v1alpha1
  kind: AnalysisRun
  failed: self.status.phase in ['Failed', 'Error', 'Inconclusive']
  ready: self.status.phase == 'Successful'
  progressing: self.status.phase == 'Running'
  message: |-
    ['its phase is ' + self.status.phase, self.status.?message.orValue('')]

# With no duration and no required analysis, it runs until it is stopped.
- apiVersion: argoproj.io/v1alpha1
  kind: Experiment
  failed: self.status.phase in ['Failed', 'Error', 'Inconclusive']
  ready: |-
    self.status.phase == 'Successful'
    || self.status.phase == 'Running' && !has(self.spec.duration)
      && !self.spec.?analyses.orValue([]).exists(a, a.?requiredForCompletion.orValue(false))
  progressing: self.status.phase == 'Running'
  message: |-
    ['its phase is ' + self.status.phase, self.status.?message.orValue('')]

- apiVersion: argoproj.io/v1alpha1
  kind: [AnalysisTemplate, AppProject, ClusterAnalysisTemplate]
  ready: 'true'
