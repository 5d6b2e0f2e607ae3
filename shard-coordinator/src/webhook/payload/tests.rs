use serde_json::json;

use super::Provider::*;
use super::*;

/// Each with its kind, URLs, full name, id, branches and default branch.
fn samples() -> Vec<(Provider, &'static str, Value, &'static str)> {
    let hub = json!({"html_url": "web", "ssh_url": "ssh", "full_name": "team/app", "default_branch": "main"});
    let lab = json!({"id": 7, "web_url": "web", "path_with_namespace": "a/b/app", "default_branch": "main"});
    let cloud = json!({"full_name": "team/app", "links": {"html": {"href": "web"}}});
    let server =
        json!({"slug": "app", "project": {"key": "P"}, "links": {"clone": [{"href": "ssh"}, {"href": "http"}]}});
    let azure =
        json!({"name": "app", "project": {"name": "P"}, "remoteUrl": "web", "defaultBranch": "refs/heads/main"});
    let cloud_push = |kind| {
        let changes =
            json!([{"new": {"type": "branch", "name": "a"}}, {"new": null, "old": {"type": kind, "name": "b"}}]);
        json!({"repository": cloud, "push": {"changes": changes}})
    };
    let package = json!({"name": "app", "package_type": "CONTAINER", "owner": {"login": "team"}});
    vec![
        (GitHub, "push", json!({"ref": "refs/heads/a/b", "repository": hub}), "Push web,ssh team/app  a/b main"),
        (Gitea, "push", json!({"ref": "refs/tags/v1", "repository": hub}), "Push web,ssh team/app   main"),
        (GitHub, "pull_request", json!({"action": "opened", "repository": hub}), "PullRequest web,ssh team/app   main"),
        (GitHub, "package", json!({"action": "published", "package": package}), "Push oci://ghcr.io/team/app team/app"),
        (GitHub, "ping", json!({"repository": hub}), ""),
        (
            GitLab,
            "",
            json!({"object_kind": "push", "ref": "refs/heads/a", "project": lab}),
            "Push web a/b/app 7 a main",
        ),
        (GitLab, "", json!({"object_kind": "merge_request", "project": lab}), "PullRequest web a/b/app 7  main"),
        (GitLab, "", json!({"object_kind": "note", "project": lab}), ""),
        (BitbucketCloud, "repo:push", cloud_push("branch"), "Push web team/app  a,b"),
        (BitbucketCloud, "repo:push", cloud_push("tag"), "Push web team/app"),
        (BitbucketCloud, "pullrequest:created", json!({"repository": cloud}), "PullRequest web team/app"),
        (
            BitbucketServer,
            "repo:refs_changed",
            json!({"repository": server, "changes": [{"ref": {"id": "refs/heads/a"}}]}),
            "Push ssh,http P/app  a",
        ),
        (
            BitbucketServer,
            "pr:merged",
            json!({"pullRequest": {"toRef": {"repository": server}}}),
            "PullRequest ssh,http P/app",
        ),
        (BitbucketServer, "diagnostics:ping", json!({"test": true}), ""),
        (
            AzureDevOps,
            "",
            json!({"eventType": "git.push", "resource": {"repository": azure, "refUpdates": [{"name": "refs/heads/a"}]}}),
            "Push web P/app  a main",
        ),
        (
            AzureDevOps,
            "",
            json!({"eventType": "git.pullrequest.updated", "resource": {"repository": azure}}),
            "PullRequest web P/app   main",
        ),
    ]
}

#[test]
fn reads_each_providers_events_as_json_and_as_a_form() {
    for (provider, name, body, expected) in samples() {
        let form =
            url::form_urlencoded::Serializer::new(String::new()).append_pair("payload", &body.to_string()).finish();
        for body in [body.to_string(), form] {
            let shown = read(provider, name, body.as_bytes()).unwrap().map(|event| {
                let (urls, branches) = (event.urls.join(","), event.branches.join(","));
                format!(
                    "{:?} {urls} {} {} {branches} {}",
                    event.kind(),
                    event.full_name,
                    event.id,
                    event.default_branch
                )
            });
            assert_eq!(shown.unwrap_or_default().trim_end(), expected, "{provider:?} {name}");
        }
    }
}

#[test]
fn refuses_what_is_no_event() {
    let deep = format!(r#"{{"repository": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    for body in ["", "null", "{", "{}", r#"{"repository": {"html_url": 1}}"#, &deep] {
        assert!(read(GitHub, "push", body.as_bytes()).is_err(), "{:.40}", body);
    }
}

fn mutate(value: &mut Value, random: &mut fastrand::Rng) {
    let mut children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if !children.is_empty() && random.u8(..4) > 0 {
        return mutate(children.swap_remove(random.usize(..children.len())), random);
    }
    *value = match random.u8(..5) {
        0 => Value::Null,
        1 => json!(-1.5),
        2 => json!(format!("refs/heads/{}", "é".repeat(random.usize(..2000)))),
        3 => json!({}),
        _ => json!(vec![json!({"href": "a", "name": "refs/heads/a"}); 100]),
    };
}

#[test]
fn a_body_of_any_shape_gives_a_small_event_or_none() {
    let mut random = fastrand::Rng::with_seed(5);
    for (provider, name, mut body, _) in (0..200).flat_map(|_| samples()) {
        mutate(&mut body, &mut random);
        if let Ok(Some(event)) = read(provider, name, body.to_string().as_bytes()) {
            assert!((1..=LIST_LENGTH).contains(&event.urls.len()) && event.branches.len() <= LIST_LENGTH);
            let texts = event.urls.iter().chain(&event.branches).chain([&event.full_name, &event.default_branch]);
            assert!(texts.map(String::len).all(|length| length <= 3 * TEXT_BYTES), "{body}");
        }
    }
}
