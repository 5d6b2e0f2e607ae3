# Each alert has an entry in docs/operations.md, and a case in deploy/alerts.test.yaml.
groups:
  - name: argosy
    rules:
      - alert: ArgosyServiceMissing
        expr: |
          absent(argosy_build_info{component="controller"})
          or absent(argosy_build_info{component="coordinator"})
          or absent(argosy_build_info{component="repo-server"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.component }} answers Prometheus
      - alert: ArgosyNoLeader
        expr: max by (namespace) (argosy_coordinator_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No coordinator leads, so a lost shard's applications stay unattended
      - alert: ArgosyShardNotMember
        expr: argosy_shard_member == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The shard {{ $labels.pod }} holds no Lease and does no work
      - alert: ArgosyShardsExpiring
        expr: sum by (namespace) (increase(argosy_expired_leases_total[30m])) > 2
        labels: {severity: warning}
        annotations:
          summary: Shards keep losing their Leases
      - alert: ArgosyHandoverStuck
        expr: max by (namespace, shard) (argosy_slot_handovers) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The shard {{ $labels.shard }} is waiting for slots that another does not let go
      - alert: ArgosyClusterUnreachable
        expr: min by (server) (argocd_cluster_connection_status) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The cluster {{ $labels.server }} does not answer
      - alert: ArgosyClusterViewStale
        expr: |
          max by (server) (argosy_cluster_view_age_seconds) > 600
          unless on (server) argocd_cluster_connection_status == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Drift on {{ $labels.server }} is noticed late or not at all
      - alert: ArgosyThrottled
        expr: |
          sum(rate(argosy_kubernetes_requests_total{code="429"}[5m]))
          / sum(rate(argosy_kubernetes_requests_total[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: API servers turn away more than 5% of Argosy's requests
      - alert: ArgosyWebhooksRefused
        expr: sum by (code) (increase(argosy_webhooks_total{code=~"401|413|503"}[30m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Webhooks get the status {{ $labels.code }}, so commits wait for the next poll
      - alert: ArgosyApplicationsUnknown
        expr: count by (project, dest_server) (argocd_app_info{sync_status="Unknown"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Applications of {{ $labels.project }} on {{ $labels.dest_server }} cannot be compared
      - alert: ArgosyApplicationNotSynced
        expr: max by (namespace, name) (argocd_app_info{autosync_enabled="true", sync_status="OutOfSync"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} stays OutOfSync though its sync is automated"
      - alert: ArgosyApplicationDegraded
        expr: max by (namespace, name) (argocd_app_info{health_status="Degraded"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} is Degraded"
      - alert: ArgosyApplicationSetFailing
        expr: max by (namespace, name) (argocd_appset_info{resource_update_status!~"ApplicationSetUpToDate|DeletionsHeld"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The set {{ $labels.namespace }}/{{ $labels.name }} cannot generate or update its Applications
      - alert: ArgosyDeletionsHeld
        expr: max by (namespace, name) (argosy_appset_deletions_held) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The set {{ $labels.namespace }}/{{ $labels.name }} would delete many Applications, and waits for approval
