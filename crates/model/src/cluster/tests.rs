use super::*;

fn secret(secret_name: &str, name: &str, server: &str, config: &str) -> Secret {
    Secret {
        name: secret_name.into(),
        labels: [(TYPE_LABEL.into(), "cluster".into())].into(),
        data: [("name", name), ("server", server), ("config", config)].map(|(k, v)| (k.into(), v.into())).into(),
        ..Secret::default()
    }
}

fn to(server: &str, name: &str) -> Destination {
    Destination { server: server.into(), name: name.into(), ..Destination::default() }
}

#[test]
fn destinations_resolve_by_server_or_name() {
    let secrets = [
        secret("1", "a", "https://a/", ""),
        secret("2", "twin", "https://b", ""),
        secret("3", "twin", "https://c", ""),
    ];
    let clusters = Clusters::new(&secrets, true);
    let twins = vec!["https://b".into(), "https://c".into()];
    for (destination, expected) in [
        (to("https://a", ""), Ok("https://a")),
        (to("https://a//", ""), Ok("https://a")),
        (to("", "a"), Ok("https://a")),
        (to("https://b", ""), Ok("https://b")),
        (to("", "in-cluster"), Ok(IN_CLUSTER_SERVER)),
        (to("https://kubernetes.default.svc/", ""), Ok(IN_CLUSTER_SERVER)),
        (to("", "twin"), Err(DestinationError::Ambiguous { name: "twin".into(), servers: twins })),
        (to("", "z"), Err(DestinationError::NotFound("z".into()))),
        (to("https://z", ""), Err(DestinationError::NotFound("https://z".into()))),
        (to("", ""), Err(DestinationError::Missing)),
        (to("https://a", "a"), Err(DestinationError::Both { server: "https://a".into(), name: "a".into() })),
    ] {
        assert_eq!(clusters.resolve(&destination).map(|cluster| cluster.server.as_str()), expected);
    }
}

#[test]
fn a_secret_may_describe_the_control_cluster() {
    for (config, own_credentials) in [("", true), (r#"{"bearerToken": "t"}"#, false)] {
        let secrets = [secret("1", "home", IN_CLUSTER_SERVER, config)];
        let (enabled, disabled) = (Clusters::new(&secrets, true), Clusters::new(&secrets, false));
        for destination in [to("", "home"), to("", "in-cluster"), to(IN_CLUSTER_SERVER, "")] {
            let cluster = enabled.resolve(&destination).unwrap();
            assert_eq!((cluster.name.as_str(), cluster.is_in_cluster()), ("home", own_credentials));
            assert_eq!(disabled.resolve(&destination), Err(DestinationError::InClusterDisabled));
        }
        assert_eq!(disabled.iter().count(), 0);
    }
}

#[test]
fn a_broken_secret_is_not_an_absent_cluster_and_leaks_nothing() {
    for (server, config, cause) in [
        ("https://a", r#"{"bearerToken": "hunter2""#, "line 1"),
        ("https://a", r#""hunter2""#, "not a JSON object"),
        ("https://a", r#"{"tlsClientConfig": "hunter2"}"#, "tlsClientConfig"),
        ("https://a", r#"{"tlsClientConfig": {"keyData": "hunter2!"}}"#, "keyData"),
        ("https://a", r#"{"awsAuthConfig": {"roleARN": "hunter2"}}"#, "clusterName"),
        (IN_CLUSTER_SERVER, "hunter2", "not a JSON object"),
        ("", "", "server"),
    ] {
        let clusters = Clusters::new(&[secret("1", "a", server, config), secret("2", "b", "https://b", "{}")], true);
        let error = clusters.resolve(&to("", "a")).unwrap_err();
        assert!(matches!(error, DestinationError::Unusable { .. }));
        assert!(error.to_string().contains(cause) && !error.to_string().contains("hunter2"), "{error}");
        assert_eq!(clusters.identify(&to("", "a")).unwrap().server, server);
        assert!(clusters.resolve(&to("", "b")).is_ok());
    }
}

#[test]
fn config_is_read_as_go_reads_it_and_hidden_from_debug() {
    let config = r#"{"BearerToken": "hunter2", "proxyURL": "http://u:hunter2@p", "awsAuthConfig": null,
        "tlsClientConfig": {"CAData": "UE\nVN"}, "execProviderConfig": {"command": "c", "env": {"K": "hunter2"}}}"#;
    let clusters = Clusters::new(&[secret("1", "a", "https://a", config)], true);
    let connection = &clusters.get("https://a").unwrap().connection;
    assert_eq!((connection.bearer_token.as_str(), connection.proxy_url.as_str()), ("hunter2", "http://u:hunter2@p"));
    assert_eq!(connection.tls.ca_data, b"PEM");
    assert_eq!(connection.exec.as_ref().unwrap().env["K"], "hunter2");
    assert!(!format!("{clusters:?}").contains("hunter2"));
}

#[test]
fn the_first_of_two_secrets_for_a_server_counts() {
    let clusters = Clusters::new(&[secret("2", "b", "https://a", ""), secret("1", "a", "https://a/", "")], true);
    assert_eq!(clusters.resolve(&to("", "b")).unwrap().secret_name, "1");
    assert_eq!(clusters.problems().len(), 1);
}
