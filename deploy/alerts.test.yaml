# promtool test rules deploy/alerts.test.yaml
# Each alert is silent at the first time and fires at the second.
rule_files: [chart/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - series: argosy_build_info{component="controller"}
        values: 1x30
      - series: argosy_build_info{component="coordinator"}
        values: 1x30
      - series: argosy_build_info{component="repo-server"}
        values: 1x10 stale
    alert_rule_test:
      - {alertname: ArgosyServiceMissing, eval_time: 14m}
      - alertname: ArgosyServiceMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, component: repo-server}
            exp_annotations:
              summary: No repo-server answers Prometheus
  - interval: 1m
    input_series:
      - series: argosy_coordinator_leader{namespace="argocd", pod="a"}
        values: 1x10 0x20
      - series: argosy_coordinator_leader{namespace="argocd", pod="b"}
        values: 0x30
    alert_rule_test:
      - {alertname: ArgosyNoLeader, eval_time: 14m}
      - alertname: ArgosyNoLeader
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: argocd}
            exp_annotations:
              summary: No coordinator leads, so a lost shard's applications stay unattended
  - interval: 1m
    input_series:
      - series: argosy_shard_member{pod="a"}
        values: 1x30
      - series: argosy_shard_member{pod="b"}
        values: 0 1x9 0x20
    alert_rule_test:
      - {alertname: ArgosyShardNotMember, eval_time: 14m}
      - alertname: ArgosyShardNotMember
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, pod: b}
            exp_annotations:
              summary: The shard b holds no Lease and does no work
  - interval: 1m
    input_series:
      - series: argosy_expired_leases_total{namespace="argocd"}
        values: 0x10 1x10 2x4 3x10
    alert_rule_test:
      - {alertname: ArgosyShardsExpiring, eval_time: 20m}
      - alertname: ArgosyShardsExpiring
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: argocd}
            exp_annotations:
              summary: Shards keep losing their Leases
  - interval: 1m
    input_series:
      - series: argosy_slot_handovers{shard="a"}
        values: 0 3 0x30
      - series: argosy_slot_handovers{shard="b"}
        values: 0x10 1x20
    alert_rule_test:
      - {alertname: ArgosyHandoverStuck, eval_time: 14m}
      - alertname: ArgosyHandoverStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, shard: b}
            exp_annotations:
              summary: The shard b is waiting for slots that another does not let go
  - interval: 1m
    input_series:
      - series: argocd_cluster_connection_status{server="edge", pod="a"}
        values: 1x10 0x20
      - series: argocd_cluster_connection_status{server="edge", pod="b"}
        values: 1x30
    alert_rule_test:
      - {alertname: ArgosyClusterUnreachable, eval_time: 14m}
      - alertname: ArgosyClusterUnreachable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, server: edge}
            exp_annotations:
              summary: The cluster edge does not answer
  - interval: 1m
    input_series:
      - series: argosy_cluster_view_age_seconds{server="stale"}
        values: 0+60x30
      - series: argosy_cluster_view_age_seconds{server="polled"}
        values: 25x30
      - series: argosy_cluster_view_age_seconds{server="away"}
        values: 0+60x30
      - series: argocd_cluster_connection_status{server="away"}
        values: 0x30
    alert_rule_test:
      - {alertname: ArgosyClusterViewStale, eval_time: 15m}
      - alertname: ArgosyClusterViewStale
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, server: stale}
            exp_annotations:
              summary: Drift on stale is noticed late or not at all
  - interval: 1m
    input_series:
      - series: argosy_kubernetes_requests_total{code="200"}
        values: 0+100x60
      - series: argosy_kubernetes_requests_total{code="429"}
        values: 0+1x30 50+20x30
    alert_rule_test:
      - {alertname: ArgosyThrottled, eval_time: 30m}
      - alertname: ArgosyThrottled
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: API servers turn away more than 5% of Argosy's requests
  - interval: 1m
    input_series:
      - series: argosy_webhooks_total{code="200"}
        values: 0+5x60
      - series: argosy_webhooks_total{code="401"}
        values: 1x30 2+1x30
    alert_rule_test:
      - {alertname: ArgosyWebhooksRefused, eval_time: 30m}
      - alertname: ArgosyWebhooksRefused
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, code: "401"}
            exp_annotations:
              summary: Webhooks get the status 401, so commits wait for the next poll
  - interval: 1m
    input_series:
      - series: argocd_app_info{name="a", project="shop", dest_server="edge", sync_status="Unknown"}
        values: 1x30
      - series: argocd_app_info{name="b", project="shop", dest_server="edge", sync_status="Unknown"}
        values: 1x30
      - series: argocd_app_info{name="c", project="shop", dest_server="hub", sync_status="Synced"}
        values: 1x30
    alert_rule_test:
      - {alertname: ArgosyApplicationsUnknown, eval_time: 10m}
      - alertname: ArgosyApplicationsUnknown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, project: shop, dest_server: edge}
            exp_annotations:
              summary: Applications of shop on edge cannot be compared
  - interval: 1m
    input_series:
      - series: argocd_app_info{namespace="argocd", name="web", autosync_enabled="true", sync_status="OutOfSync", pod="a"}
        values: 1x20 stale
      - series: argocd_app_info{namespace="argocd", name="web", autosync_enabled="true", sync_status="OutOfSync", pod="b"}
        values: _x20 1x20
      - series: argocd_app_info{namespace="argocd", name="manual", autosync_enabled="false", sync_status="OutOfSync"}
        values: 1x40
    alert_rule_test:
      - {alertname: ArgosyApplicationNotSynced, eval_time: 25m}
      - alertname: ArgosyApplicationNotSynced
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: argocd, name: web}
            exp_annotations:
              summary: argocd/web stays OutOfSync though its sync is automated
  - interval: 1m
    input_series:
      - series: argocd_app_info{namespace="argocd", name="web", health_status="Degraded"}
        values: 1x30
      - series: argocd_app_info{namespace="argocd", name="shop", health_status="Progressing"}
        values: 1x30
    alert_rule_test:
      - {alertname: ArgosyApplicationDegraded, eval_time: 10m}
      - alertname: ArgosyApplicationDegraded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: argocd, name: web}
            exp_annotations:
              summary: argocd/web is Degraded
  - interval: 1m
    input_series:
      - series: argocd_appset_info{namespace="argocd", name="bad", resource_update_status="ErrorOccurred"}
        values: 1x30
      - series: argocd_appset_info{namespace="argocd", name="good", resource_update_status="ApplicationSetUpToDate"}
        values: 1x30
      - series: argocd_appset_info{namespace="argocd", name="held", resource_update_status="DeletionsHeld"}
        values: 1x30
    alert_rule_test:
      - {alertname: ArgosyApplicationSetFailing, eval_time: 10m}
      - alertname: ArgosyApplicationSetFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: argocd, name: bad}
            exp_annotations:
              summary: The set argocd/bad cannot generate or update its Applications
  - interval: 1m
    input_series:
      - series: argosy_appset_deletions_held{namespace="argocd", name="fleet"}
        values: 0x10 1x10
    alert_rule_test:
      - {alertname: ArgosyDeletionsHeld, eval_time: 10m}
      - alertname: ArgosyDeletionsHeld
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: argocd, name: fleet}
            exp_annotations:
              summary: The set argocd/fleet would delete many Applications, and waits for approval
