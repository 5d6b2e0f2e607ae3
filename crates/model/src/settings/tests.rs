use super::*;

fn maps(entries: &[(&str, &str, &str)]) -> ConfigMaps {
    let mut maps = ConfigMaps::new();
    for &(map, key, value) in entries {
        maps.entry(map.into()).or_default().insert(key.into(), value.into());
    }
    maps
}

fn read(entries: &[(&str, &str, &str)]) -> Settings {
    let mut reader = SettingsReader::default();
    let settings = reader.read(&maps(entries));
    assert_eq!(reader.problems(), [""; 0]);
    settings
}

#[test]
fn unrelated_keys_comments_and_blanks_change_nothing() {
    let settings = read(&[
        (ARGOCD, "url", "https://cd"),
        (ARGOCD, "resource.exclusions", "\u{feff}# none yet\r\n"),
        (ARGOCD, "timeout.reconciliation", ""),
        (ARGOCD, "resource.customizations.ignoreResourceUpdates.all", "jsonPointers: [/status]"),
    ]);
    assert_eq!(settings, Settings::default());
}

#[test]
fn a_bad_value_keeps_the_last_good_one_and_spares_its_neighbours() {
    let mut reader = SettingsReader::default();
    reader.read(&maps(&[(ARGOCD, "resource.exclusions", "- kinds: [Secret]")]));
    let bad =
        maps(&[(ARGOCD, "resource.exclusions", "- ["), (ARGOSY, "outageGrace", "5s\n"), (ARGOSY, "clusters", "x")]);
    for _ in 0..2 {
        let settings = reader.read(&bad);
        assert!(settings.is_excluded("", "Secret", "s"));
        assert_eq!((settings.outage_grace.as_secs(), settings.clusters), (5, ClusterScope::All));
        assert_eq!((settings.blocking_error(), reader.problems().len()), (None, 2));
    }
    assert_eq!(reader.read(&ConfigMaps::new()), Settings::default());
}

#[test]
fn with_no_good_value_only_guards_block() {
    for (map, key, value, blocks) in [
        (ARGOCD, "resource.exclusions", "kinds: [Secret]", true),
        (ARGOCD, "resource.inclusions", "- apiGroups: ['[']", true),
        (ARGOCD, "resource.customizations", "apps/Deployment: {ignoreDifferences: '['}", true),
        (ARGOCD, "resource.customizations.ignoreDifferences.all", "jsonPointers: /a", true),
        (ARGOCD, "resource.customizations.ignoreDifferences.a_b_c", "jsonPointers: [/a]", true),
        (ARGOCD, "resource.customizations.ignoreDifference.all", "jsonPointers: [/a]", true),
        (ARGOCD, "application.resourceTrackingMethod", "labels", true),
        (ARGOCD, "application.instanceLabelKey", "a b", true),
        (ARGOCD, "application.sync.impersonation.enabled", "yes please", true),
        (ARGOCD, "globalProjects", "- labelSelector: {matchExpressions: [{key: a, operator: Is}]}", true),
        (ARGOSY, "clusters", "claim", true),
        (ARGOCD, "timeout.reconciliation", "180", false),
        (ARGOSY, "watchLimits", "percluster: 1", false),
        (ARGOSY, "watchLimits", "perGroup: -1", false),
        (ARGOSY, "watchLimits", "pollInterval: 0s", false),
        (CMD_PARAMS, "application.namespaces", "/(/", false),
    ] {
        let mut reader = SettingsReader::default();
        for _ in 0..2 {
            let settings = reader.read(&maps(&[(map, key, value)]));
            assert_eq!(settings.blocking_error().is_some(), blocks, "{key}");
            assert!(reader.problems()[0].starts_with(key));
        }
        assert_eq!(reader.read(&ConfigMaps::new()).blocking_error(), None);
    }
}

#[test]
fn exclusions_win_and_inclusions_bind_only_their_clusters() {
    let settings = read(&[
        (ARGOCD, "resource.exclusions", "- {apigroups: ['*.io'], kinds: [Backup]}"),
        (ARGOCD, "resource.inclusions", "- {apiGroups: [apps, velero.io], kinds: ['*'], clusters: ['https://prod*']}"),
    ]);
    for (group, kind, server, excluded) in [
        ("", "Event", "https://dev", true),
        ("coordination.k8s.io", "Lease", "https://dev", true),
        ("velero.io", "Backup", "https://prod", true),
        ("velero.io", "Restore", "https://prod", false),
        ("apps", "Backup", "https://prod", false),
        ("", "Pod", "https://prod", true),
        ("", "Pod", "https://dev", false),
    ] {
        assert_eq!(settings.is_excluded(group, kind, server), excluded, "{kind} on {server}");
    }
}

#[test]
fn customizations_in_both_spellings() {
    let combined = "
apps/Deployment: {ignoreDifferences: 'jsonPointers: [/old]', health.lua: deployment}
Service: {ignoreDifferences: 'jsonPointers: [/service]'}
'*.crossplane.io/*': {health.lua: wide}
'*.aws.crossplane.io/*': {health.lua: narrow, health.lua.useOpenLibs: true}";
    let Settings { customizations, .. } = read(&[
        (ARGOCD, "resource.customizations", combined),
        (ARGOCD, "resource.customizations.ignoreDifferences.apps_Deployment", "jsonpointers: [/new]"),
        (ARGOCD, "resource.customizations.ignoreDifferences.all", "jsonPointers: [/all]"),
        (ARGOCD, "resource.customizations.health.s.aws.crossplane.io_B", "exact"),
        (ARGOCD, "resource.customizations.knownTypeFields.a.io_R", "- {field: spec.pod, type: core/v1/PodSpec}"),
    ]);
    let pointers = |group, kind| -> Vec<_> {
        customizations.ignore_differences(group, kind).flat_map(|rule| rule.json_pointers.clone()).collect()
    };
    assert_eq!(pointers("apps", "Deployment"), ["/all", "/new"]);
    assert_eq!(pointers("", "Service"), ["/all", "/service"]);
    assert_eq!(pointers("knative.dev", "Service"), ["/all"]);
    for (group, kind, script) in [
        ("apps", "Deployment", Some("deployment")),
        ("s.aws.crossplane.io", "B", Some("exact")),
        ("s.aws.crossplane.io", "C", Some("narrow")),
        ("gcp.crossplane.io", "C", Some("wide")),
        ("", "Service", None),
    ] {
        assert_eq!(customizations.health_scripts.find(group, kind).map(|script| script.lua.as_str()), script);
    }
    assert_eq!(customizations.known_type_fields("a.io", "R")[0].type_name, "core/v1/PodSpec");
}

#[test]
fn watch_limits_prefer_a_name_then_the_lowest_glob() {
    let text = "{perGroup: 7, groups: {'*.io': 5, '*.x.io': 0, a.x.io: 9, core: 3}, pollInterval: 2s}";
    let limits = read(&[(ARGOSY, "watchLimits", text)]).watch_limits;
    assert_eq!(["apps", "y.io", "b.x.io", "a.x.io", ""].map(|group| limits.limit_for(group)), [7, 5, 0, 9, 3]);
    assert_eq!((limits.per_cluster, limits.poll_interval.as_secs()), (200, 2));
}

#[test]
fn values_as_users_write_them() {
    let settings = read(&[
        (ARGOCD, "resource.compareoptions", "ignoreResourceStatusField: off"),
        (ARGOCD, "helm.valuesFileSchemes", ""),
        (ARGOCD, "application.sync.impersonation.enabled", "true"),
        (CMD_PARAMS, "application.namespaces", "a, team-*"),
        (ARGOSY, "applicationSets", "\"false\"\n"),
    ]);
    assert_eq!(settings.compare_options.ignore_resource_status_field, IgnoreStatus::None);
    assert_eq!((settings.impersonation, settings.application_sets), (Impersonation::Enforced, false));
    assert!(settings.tools.helm_values_file_schemes.is_empty());
    assert!(settings.application_namespaces.matches("team-a"));
}
