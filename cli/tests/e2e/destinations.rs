//! Clusters that are registered by Secrets, which change under a running shard.

use argosy_testbed::{Link, Request};

use crate::world::*;

fn by_name(name: &str) -> Value {
    json!({"destination": {"server": null, "name": name}})
}

/// A `config` whose plugin prints the token in its environment.
fn by_plugin(token: &str) -> Value {
    let version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "%s"}});
    let script = format!(r#"printf '{credential}' "$TOKEN""#);
    let plugin = json!({"apiVersion": version, "command": "sh", "args": ["-c", script], "env": {"TOKEN": token}});
    json!({"bearerToken": null, "execProviderConfig": plugin})
}

#[test]
fn each_kind_of_registration_reaches_the_other_cluster() {
    let w = World::new();
    let far = w.second_cluster(&[]);
    let proxy = Link::proxy_to(far.cluster.port()).unwrap();
    let certificate = far.cluster.certificate_config(w.user).unwrap();
    let ways = [
        ("token", json!({})),
        ("certificate", json!({"bearerToken": null, "tlsClientConfig": certificate["tlsClientConfig"]})),
        ("plugin", by_plugin(&w.user.token())),
        ("insecure", json!({"tlsClientConfig": {"caData": null, "insecure": true}})),
        ("proxy", json!({"proxyUrl": format!("http://127.0.0.1:{}", proxy.port())})),
    ];
    let names = ways.iter().map(|(name, _)| *name).chain(["home"]);
    let commit = w.commit(names.map(|name| (format!("{name}/a.yaml"), config_map(name, "one").into())).collect());
    w.start();

    let registered = ways.map(|(name, config)| (name, w.register_with(name, &far.cluster, json!({"config": config}))));
    let [(_, token), .., (_, proxied)] = &registered;
    // Only the proxy leads there now.
    proxied.link.cut();
    let mut apps = vec![
        w.auto_app_with("home", by_name("in-cluster")),
        w.auto_app_with("token", json!({"destination": {"server": token.server}})),
    ];
    apps.extend(registered[1..].iter().map(|(name, _)| w.auto_app_with(name, by_name(name))));
    apps.iter().for_each(|app| drop(app.until_clean_at(&commit)));

    assert!(w.work.has(&config_map("home", "")) && !far.has(&config_map("home", "")));
    for (name, _) in &registered {
        let manifest = config_map(name, "one");
        far.edit(&manifest, json!({"data": {"key": "drifted"}}));
        far.until_matches(&manifest);
        assert!(!w.work.has(&manifest));
    }
    apps.iter().for_each(|app| drop(app.until_clean_at(&commit)));
    w.assert_settled();
}

#[test]
fn changes_to_a_clusters_secret_take_effect_at_once() {
    let w = World::new();
    let a = config_map("a", "one");
    let first = w.commit(files! {"web/a.yaml" => &a, "home/a.yaml" => config_map("home", "one")});
    w.start();
    let refused = json!({"config": {"bearerToken": "a-refused-token"}});
    let far = w.register_with("far", &w.cluster, refused.clone());
    let good = far.values.with(json!({"config": w.cluster.token_config(w.user)}));
    let rewrite = |change: Value| w.argo_secret("cluster", "cluster-far", good.with(change));
    let (app, neighbour) = (w.auto_app_with("web", by_name("far")), w.auto_app("home"));

    app.until_unknown("ComparisonError", &["Unauthorized"]);
    neighbour.until_clean_at(&first);
    rewrite(json!({}));
    app.until_clean_at(&first);
    let deployed = w.work.live(&a);

    for (change, condition, cause) in [
        (refused, "ComparisonError", "Unauthorized"),
        (
            json!({"config": {"tlsClientConfig": {"serverName": "other.example.com"}}}),
            "ComparisonError",
            "other.example.com",
        ),
        (json!({"config": "{not json"}), "InvalidSpecError", "cluster-far"),
        (json!({"name": "renamed"}), "InvalidSpecError", "far"),
    ] {
        rewrite(change);
        app.until_unknown(condition, &[cause]);
        assert!(!app.live().to_string().contains("a-refused-token"));
        rewrite(json!({}));
        app.until_clean_at(&first);
    }
    assert_eq!(w.work.live(&a), deployed);
    assert!(!w.fleet.services().iter().any(|service| service.log().contains("a-refused-token")));

    // The name moves to another address, and the old one goes dead.
    let moved = w.register("far", &w.cluster);
    far.link.cut();
    let second = w.commit(files! {"web/a.yaml" => config_map("a", "two")});
    app.until_clean_at(&second);
    neighbour.until_clean_at(&second);
    w.assert_settled();

    w.control.delete(&secret("cluster-far", moved.values.clone()));
    app.until_unknown("InvalidSpecError", &["far"]);
    assert_eq!(w.work.live(&a)["data"]["key"], "two");
    w.assert_settled();
}

#[test]
fn only_the_kinds_in_use_are_watched_and_each_once() {
    let w = World::new();
    let far = w.second_cluster(&[]);
    let _registered = w.register("far", &far.cluster);
    let commit = w.commit(files! {
        "one/a.yaml" => config_map("one", ""),
        "two/a.yaml" => config_map("two", "").inside("default"),
        "two/b.yaml" => [deployment("two"), service("two")],
    });
    w.start();
    let until_watched = |expected: &[&str]| {
        until(&format!("exactly {expected:?} are watched"), || {
            let open = w.requests_to(&far.cluster, <_>::default()).into_iter().filter(Request::is_open_watch);
            let mut watched: Vec<_> = open.map(|watch| watch.resource).collect();
            watched.sort();
            watched == expected
        });
    };
    w.auto_app_with("one", by_name("far")).until_synced_to(&commit);
    until_watched(&["configmaps"]);
    let two = w.auto_app_with("two", by_name("far"));
    two.until_synced_to(&commit);
    until_watched(&["configmaps", "deployments", "services"]);
    two.delete();
    until_watched(&["configmaps"]);

    let mut listed = w.requests_to(&far.cluster, <_>::default());
    listed.retain(|request| {
        request.verb == "list" && !["configmaps", "deployments", "services"].contains(&&*request.resource)
    });
    assert!(listed.is_empty(), "{listed:#?}");
    w.assert_settled();
}
