# KEDA.

# Active only says whether there is work. Ready is unknown while some triggers fail, and may stay unknown on an object
# that was paused from the start. A pause stops scaling, and not the workload.
- apiVersion: keda.sh/v1alpha1
  kind: [ScaledJob, ScaledObject]
  ready: |-
    self.status.conditions.exists(c, c.type in ['Ready', 'Paused'] && c.status == 'True')
    && !self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
    && !self.status.conditions.exists(c, c.type == 'Ready' && c.?reason.orValue('') == 'PartialTriggerError')
    && !self.status.conditions.exists(c, c.type == 'Fallback' && c.status == 'True')
  degraded: |-
    self.status.conditions.exists(c, c.type == 'Fallback' && c.status == 'True')
    || self.status.conditions.exists(c, c.type == 'Ready' && c.?reason.orValue('') == 'PartialTriggerError')
  message: |-
    [self.status.conditions.filter(c, c.type == 'Ready' && c.status != 'True'),
     self.status.conditions.filter(c, c.type == 'Fallback' && c.status == 'True')]

- apiVersion: keda.sh/v1alpha1
  kind: [ClusterTriggerAuthentication, TriggerAuthentication]
  ready: 'true'
