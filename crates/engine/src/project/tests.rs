use argosy_model::secret::{Secret, TYPE_LABEL};
use argosy_model::settings::Impersonation;
use argosy_model::yaml;
use serde_json::json;

use super::*;

fn project(spec: &str) -> Project {
    Project { name: "shop".into(), spec: yaml::parse(&format!("{{{spec}}}")).unwrap(), ..Project::default() }
}

fn prod() -> Cluster {
    Cluster { name: "prod".into(), server: "https://prod".into(), ..Cluster::default() }
}

fn app() -> Application {
    let spec =
        json!({"source": {"repoURL": "https://git/team/web.git"}, "destination": {"name": "prod", "namespace": "web"}});
    Application::from_value(json!({"metadata": {"name": "web", "namespace": "tenant"}, "spec": spec})).unwrap()
}

#[test]
fn source_repositories() {
    for (patterns, url, permitted) in [
        ("", "https://git/a", false),
        ("'*'", "https://git/a/b", true),
        ("https://git/team/*", "https://GIT/team/web.git", true),
        ("https://git/team/*", "https://git/team/a/web", false),
        ("https://git/team/**", "https://git/team/a/web", true),
        ("https://git/team/**", "https://git/team/%2E./other", false),
        ("'git@git:team/*'", "ssh://git@git/team/web", true),
        ("'*', '!https://git/team/*'", "https://git/team/web", false),
        ("'!https://git/team/*'", "https://git/other/web", true),
        ("'*', '!https://git/{a,b}'", "https://git/b", false),
        ("'*', '!https://git/['", "https://git/a", false),
    ] {
        let verdict = permits_source(&project(&format!("sourceRepos: [{patterns}]")), url, &Repositories::default());
        assert_eq!(verdict.is_ok(), permitted, "{patterns} on {url}");
    }
    let refusal = permits_source(&project(""), "https://u:hunter2@git/a", &Repositories::default()).unwrap_err();
    assert!(refusal.contains("https://git/a") && !refusal.contains("hunter2"));
}

#[test]
fn destinations_and_their_denials() {
    for (rules, permitted) in [
        ("", false),
        ("{server: 'https://p*', namespace: web}", true),
        ("{name: prod, namespace: 'w?b'}", true),
        ("{name: prod}", false),
        ("{server: '*', namespace: '!kube-*'}", true),
        ("{server: '*', namespace: '*'}, {server: '*', namespace: '!web'}", false),
        ("{server: '*', namespace: '*'}, {name: prod, namespace: '!web'}", false),
        ("{server: '*', namespace: '*'}, {name: dev, namespace: '!web'}", true),
        ("{server: '*', namespace: '*'}, {server: '!https://prod', namespace: db}", true),
        ("{server: '*', namespace: '*'}, {name: '!prod', namespace: db}", false),
        ("{server: '*', namespace: '!['}", false),
    ] {
        let verdict = destinations::permits(&project(&format!("destinations: [{rules}]")), &prod(), "web");
        assert_eq!(verdict.is_ok(), permitted, "{rules}");
    }
}

#[test]
fn scoped_clusters_and_repositories_need_no_listing() {
    let secret = Secret {
        labels: [(TYPE_LABEL.into(), "repository".into())].into(),
        data: [("url".into(), "https://git/team/web".into()), ("project".into(), "shop".into())].into(),
        ..Secret::default()
    };
    let repositories = Repositories::new([&secret], &Default::default(), "");
    let scoped = Cluster { project: "shop".into(), namespaces: vec!["web".into()], ..prod() };
    assert_eq!(check(&project("sourceNamespaces: ['/^ten/']"), &app(), &scoped, "argocd", &repositories), Ok(()));
    assert!(destinations::permits(&project(""), &scoped, "db").is_err());

    let other = Project { name: "other".into(), ..project("") };
    assert_eq!(check(&other, &app(), &scoped, "argocd", &repositories).unwrap_err().len(), 3);

    let strict = project("permitOnlyProjectScopedClusters: true, destinations: [{server: '*', namespace: '*'}]");
    assert!(destinations::permits(&strict, &scoped, "db").is_ok());
    assert!(destinations::permits(&strict, &prod(), "db").is_err());
}

#[test]
fn resource_lists() {
    let (deployment, namespace) =
        (ResourceKey::new("apps", "Deployment", "web", "a"), ResourceKey::new("", "Namespace", "", "team-a"));
    let all = "[{group: '*', kind: '*'}]";
    for (lists, key, permitted) in [
        ("", &deployment, true),
        ("", &ResourceKey::new("apps", "Deployment", "db", "a"), false),
        ("", &namespace, false),
        ("namespaceResourceWhitelist: []", &deployment, false),
        ("namespaceResourceWhitelist: [{kind: Deployment}]", &deployment, false),
        ("namespaceResourceWhitelist: [{group: apps, kind: '*'}]", &deployment, true),
        (&format!("namespaceResourceBlacklist: {all}"), &deployment, false),
        ("namespaceResourceBlacklist: [{group: apps, kind: '['}]", &deployment, false),
        ("clusterResourceWhitelist: [{kind: Namespace, name: 'team-*'}]", &namespace, true),
        ("clusterResourceWhitelist: [{kind: Namespace, name: other}]", &namespace, false),
        (
            &format!("clusterResourceWhitelist: {all}, clusterResourceBlacklist: [{{kind: Namespace}}]"),
            &namespace,
            false,
        ),
    ] {
        let project = project(&format!("destinations: [{{name: prod, namespace: web}}], {lists}"));
        assert_eq!(permits_resource(&project, &prod(), key).is_ok(), permitted, "{lists} on {key}");
    }
}

#[test]
fn signatures_are_refused_where_they_are_demanded() {
    let policy =
        |repos, mode| format!("sourceIntegrity: {{git: {{policies: [{{repos: [{repos}], gpg: {{mode: {mode}}}}}]}}}}");
    for (spec, refused) in [
        (String::new(), false),
        ("signatureKeys: [{keyID: A}]".into(), true),
        (policy("{url: '*'}", "head"), true),
        (policy("{url: '*'}", "none"), false),
        (policy("{url: 'https://git/team/web'}", "strict"), true),
        (policy("{url: 'https://other/*'}", "head"), false),
        (policy("{url: '*'}, {url: '!https://git/*'}", "head"), false),
    ] {
        assert_eq!(unsupported(&project(&spec), &app()).is_some(), refused, "{spec}");
    }
}

fn windows_at(list: &str, time: &str) -> Result<Windows, String> {
    windows(
        &project(&format!("syncWindows: [{list}]")),
        &app(),
        &prod(),
        format!("2026-07-01T{time}Z").parse().unwrap(),
    )
}

#[test]
fn windows_allow_and_deny() {
    let window = |rest| format!("{{schedule: '0 10 * * *', duration: 1h, {rest}}}");
    let (allow, deny) = (window("kind: allow, applications: ['*']"), window("kind: deny, namespaces: [web]"));
    let lenient = window("kind: deny, clusters: ['https://prod'], manualSync: true");
    for (list, time, automated, manual, next_change) in [
        (allow.clone(), "09:59:59.9", false, false, Some("01T10:00")),
        (allow.clone(), "10:00:00", true, true, Some("01T11:00")),
        (allow.clone(), "11:00:00", false, false, Some("02T10:00")),
        (deny.clone(), "09:00:00", true, true, Some("01T10:00")),
        (format!("{allow}, {deny}"), "10:30:00", false, false, Some("01T11:00")),
        (lenient.clone(), "10:30:00", false, true, Some("01T11:00")),
        (format!("{lenient}, {deny}"), "10:30:00", false, false, Some("01T11:00")),
        (window("kind: deny"), "10:30:00", true, true, None),
        (window("kind: deny, applications: [web], namespaces: [db]"), "10:30:00", false, false, Some("01T11:00")),
        (window("kind: deny, applications: [web], namespaces: [db], andOperator: true"), "10:30:00", true, true, None),
        (window("kind: deny, clusters: [prod], timeZone: Europe/Berlin"), "08:30:00", false, false, Some("01T09:00")),
    ] {
        let found = windows_at(&list, time).unwrap();
        let next_change = next_change.map(|time| format!("2026-07-{time}:00Z").parse().unwrap());
        assert_eq!(
            (found.allows_automated, found.allows_manual, found.next_change),
            (automated, manual, next_change),
            "{list} at {time}"
        );
    }
}

#[test]
fn a_malformed_window_is_an_error_for_those_it_applies_to() {
    for fields in [
        "kind: Deny, schedule: '* * * * *', duration: 1h",
        "kind: deny, schedule: '* * * * * *', duration: 1h",
        "kind: deny, schedule: '0 0 30 2 *', duration: 1h",
        "kind: deny, schedule: '* * * * *', duration: 1d",
        "kind: deny, schedule: '* * * * *', duration: 1h, timeZone: Mars/Olympus",
    ] {
        assert!(windows_at(&format!("{{{fields}, applications: [web]}}"), "10:00:00").is_err(), "{fields}");
        assert!(windows_at(&format!("{{{fields}, applications: [db]}}"), "10:00:00").unwrap().allows_automated);
    }
}

#[test]
fn the_first_matching_service_account_is_impersonated() {
    let user = |setting, namespace, account| {
        let rule = format!("{{server: '*', namespace: '{namespace}', defaultServiceAccount: '{account}'}}");
        impersonated_user(setting, &project(&format!("destinationServiceAccounts: [{rule}]")), &app(), &prod())
    };
    assert_eq!(user(Impersonation::Enforced, "w*", "ci"), Ok(Some("system:serviceaccount:web:ci".into())));
    assert_eq!(user(Impersonation::Optional, "*", "ops:ci"), Ok(Some("system:serviceaccount:ops:ci".into())));
    assert_eq!(user(Impersonation::Optional, "db", "ci"), Ok(None));
    assert_eq!(user(Impersonation::Off, "*", "ci"), Ok(None));
    assert!(user(Impersonation::Enforced, "db", "ci").is_err());
    assert!(user(Impersonation::Optional, "*", "*").is_err());
    assert!(user(Impersonation::Optional, "[", "ci").is_err());
}
