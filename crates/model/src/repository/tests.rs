use super::*;
use crate::secret::TYPE_LABEL;

fn secret(kind: &str, name: &str, data: &[(&str, &str)]) -> Secret {
    Secret {
        name: name.into(),
        labels: [(TYPE_LABEL.into(), kind.into())].into(),
        annotations: BTreeMap::new(),
        data: data.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
    }
}

/// A Secret whose password is its name.
fn login(kind: &str, name: &str, url: &str, project: &str) -> Secret {
    secret(kind, name, &[("url", url), ("password", name), ("project", project)])
}

fn repositories(secrets: &[Secret]) -> Repositories {
    Repositories::new(secrets, &BTreeMap::new(), "")
}

fn password(all: &Repositories, url: &str, project: &str) -> String {
    all.access(url, project).unwrap().credentials.password
}

#[test]
fn spellings_of_a_url_are_normalised() {
    for (url, expected) in [
        (" https://Git.Example/Team/App.git\n", "https://git.example/team/app"),
        ("https://me@git.example:8443/app", "https://me@git.example:8443/app"),
        ("git@git.example:team/app.git", "git@git.example/team/app"),
        ("ssh://git@git.example/team/app.git", "git@git.example/team/app"),
        ("ssh://git@git.example:2222/app", "git@git.example:2222/app"),
        ("registry.example:5000/charts", "registry.example:5000/charts"),
    ] {
        assert_eq!(normalize_url(url), expected);
    }
}

#[test]
fn a_project_gets_its_own_secret_or_the_global_one_but_never_anothers() {
    let all = repositories(&[
        login("repository", "global", "https://h/app.git", ""),
        login("repository", "red", "https://h/app", "red"),
        login("repository", "private", "https://h/private", "red"),
        login("repository-write", "push", "https://h/private", ""),
    ]);
    assert_eq!(password(&all, "https://H/app", "red"), "red");
    assert_eq!(password(&all, "https://h/app", "blue"), "global");
    assert_eq!(password(&all, "https://h/private", "blue"), "");
}

#[test]
fn the_longest_template_matches_at_a_boundary() {
    let all = repositories(&[
        login("repo-creds", "host", "https://git.example", ""),
        login("repo-creds", "team", "https://git.example/team/", ""),
        login("repo-creds", "ssh", "git@git.example:", ""),
        login("repo-creds", "no-host", "https://", ""),
        login("repo-creds", "empty", "", ""),
    ]);
    for (url, expected) in [
        ("https://git.example/team/app.git", "team"),
        ("https://git.example/team.git", "team"),
        ("https://git.example/team-b/app", "host"),
        ("https://git.example/team/../other/app", ""),
        ("https://git.example/team/%2E%2E/other/app", ""),
        ("https://git.example/team/.\t./other/app", ""),
        ("https://git.example/team/..;/other/app", ""),
        ("https://git.example.test/team/app", ""),
        ("https://git.example@other.test/app", ""),
        ("https://git.example:8443/app", ""),
        ("http://git.example/app", ""),
        ("ssh://git@git.example/team/app", "ssh"),
        ("git@git.example.test:app", ""),
        ("/srv/app", ""),
    ] {
        assert_eq!(password(&all, url, "default"), expected, "{url}");
    }
}

#[test]
fn only_a_repository_without_credentials_takes_from_a_template() {
    let all = repositories(&[
        secret("repo-creds", "t", &[("url", "https://h"), ("password", "t"), ("proxy", "p"), ("insecure", "true")]),
        secret("repository", "bare", &[("url", "https://h/bare"), ("insecure", "1"), ("proxy", "own")]),
        secret("repository", "named", &[("url", "https://h/named"), ("username", "me")]),
    ]);
    let seen = |url| all.access(url, "").map(|access| (access.credentials.password, access.proxy, access.insecure));
    assert_eq!(seen("https://h/bare"), Ok(("t".into(), "own".into(), true)));
    assert_eq!(seen("https://h/named"), Ok((String::new(), String::new(), false)));
    assert_eq!(seen("https://h/other"), Ok(("t".into(), "p".into(), false)));
}

#[test]
fn the_order_of_secrets_makes_no_difference() {
    let [a, b] = ["a", "b"].map(|name| login("repo-creds", name, "https://h", ""));
    let all = repositories(&[b.clone(), a.clone()]);
    assert_eq!(all, repositories(&[a, b]));
    assert_eq!(password(&all, "https://h/app", ""), "a");
}

#[test]
fn a_bad_secret_fails_only_its_own_repositories_and_is_not_quoted() {
    let all = repositories(&[
        secret("repo-creds", "cloud", &[("url", "https://h/cloud"), ("gcpServiceAccountKey", "hunter2")]),
        secret("repository", "typo", &[("url", "https://me:hunter2@h/typo"), ("insecure", "hunter2")]),
        secret("repository", "fine", &[("url", "https://h/fine"), ("password", "hunter2"), ("enableLfs", "false")]),
    ]);
    let unsupported = Error::Unsupported { secret: "cloud".into(), key: "gcpServiceAccountKey" };
    assert_eq!(all.access("https://h/cloud/app", ""), Err(unsupported));
    assert_eq!(
        all.access("https://me:hunter2@h/typo", ""),
        Err(Error::NotBoolean { secret: "typo".into(), key: "insecure" })
    );
    assert!(!format!("{all:?} {:?}", all.access("https://h/fine", "").unwrap()).contains("hunter2"));
}

#[test]
fn trust_goes_by_host_and_transport() {
    let all = Repositories::new([], &[("git.example".into(), "PEM".into())].into(), "HOSTS");
    for (url, ca_certificates, known_hosts) in [
        ("https://me@Git.Example:8443/app", "PEM", ""),
        ("git.example/charts", "PEM", ""),
        ("https://other.example/git.example", "", ""),
        ("git@git.example:app", "", "HOSTS"),
        ("ssh://git.example:2222/app", "", "HOSTS"),
    ] {
        let access = all.access(url, "").unwrap();
        assert_eq!((&*access.ca_certificates, &*access.known_hosts), (ca_certificates, known_hosts), "{url}");
    }
}

#[test]
fn a_dependency_finds_its_secret_in_any_spelling() {
    let all = repositories(&[
        secret("repository", "named", &[("url", "https://h/stable/"), ("name", "stable"), ("password", "named")]),
        secret("repository", "red", &[("url", "https://h/red"), ("name", "red"), ("project", "red")]),
        login("repository", "bare", "one.example/charts", ""),
        login("repository", "chart", "oci://two.example/charts/shop", ""),
        login("repo-creds", "template", "three.example", ""),
    ]);
    for (written, expected) in [
        ("@stable", Some("named")),
        ("alias:stable", Some("named")),
        ("@red", None),
        ("https://h/stable", Some("named")),
        ("https://h/stable/below", Some("")),
        ("oci://one.example/charts", Some("bare")),
        ("oci://one.example/charts/below", Some("bare")),
        ("oci://one.example/charts-b", Some("")),
        ("oci://one.example.other/charts", Some("")),
        ("https://one.example/charts", Some("")),
        ("oci://two.example/charts", Some("chart")),
        ("oci://three.example/any", Some("template")),
    ] {
        let found = all.chart_repository(written, "blue").map(|found| password(&all, &found.registered_as, "blue"));
        assert_eq!(found.as_deref(), expected, "{written}");
    }
}

#[test]
fn a_repository_has_one_location_under_all_its_urls() {
    for (url, expected) in [
        ("https://me:hunter2@Git.Example:8443/Team/App.git/", "git.example/team/app"),
        ("git@git.example:team/app.git", "git.example/team/app"),
        ("ssh://git@ssh.git.example:443/team/app", "git.example/team/app"),
        ("https://git.example/team/app-b", "git.example/team/app-b"),
        ("https://org@dev.azure.com/org/My%20Shop/_git/app", "dev.azure.com/org/my shop/app"),
        ("git@ssh.dev.azure.com:v3/org/My%20Shop/app", "dev.azure.com/org/my shop/app"),
        ("oci://ghcr.io/team/chart/", "ghcr.io/team/chart"),
        ("ghcr.io/team/chart", "ghcr.io/team/chart"),
    ] {
        assert_eq!(locate(url), expected);
    }
}
