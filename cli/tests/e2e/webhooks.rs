//! Push events in place of polling.

use argosy_testbed::Service;

use crate::world::*;

fn post(coordinator: &Service, token: &str, body: String) -> u16 {
    let request = http::Request::post("/api/webhook").header("x-gitlab-event", "Push Hook");
    coordinator.send(request.header("x-gitlab-token", token).body(body).unwrap()).unwrap().status().as_u16()
}

fn push(w: &World) -> String {
    let project = json!({"web_url": w.repo.url.trim_end_matches(".git"), "default_branch": "main"});
    json!({"object_kind": "push", "ref": "refs/heads/main", "project": project}).to_string()
}

fn leads(coordinator: &Service) -> bool {
    coordinator.samples("argosy_coordinator_leader").unwrap().iter().any(|sample| sample.value == 1.0)
}

#[test]
fn a_push_reaches_every_shard_from_the_leader_from_a_standby_and_across_an_election() {
    let w = World::new();
    w.settings(json!({"timeout.reconciliation": "0s"}));
    let folders = ["a", "b", "c", "d", "e", "f"];
    let commit = |value| w.commit(folders.map(|it| (format!("{it}/a.yaml"), config_map(it, value).into())).into());
    let first = commit("first");
    let apps = folders.map(|folder| w.auto_app(folder));
    let all_synced = |commit: &str| apps.iter().for_each(|app| drop(app.until_synced_to(commit)));
    w.fleet.start(2).unwrap();
    let leader = w.fleet.coordinators().remove(0);
    let has_apps = |shard: &Service| !shard.samples("argocd_app_info").unwrap().is_empty();
    until("both shards have applications", || w.fleet.shards().iter().all(|shard| has_apps(shard)));
    all_synced(&first);
    let standby = w.fleet.add_coordinator(&[]).unwrap();
    standby.wait_ready().unwrap();
    assert!(leads(&leader) && !leads(&standby));

    for (value, coordinator) in [("to the leader", &leader), ("to the standby", &standby)] {
        let commit = commit(value);
        assert_eq!(post(coordinator, "", push(&w)), 200);
        all_synced(&commit);
    }
    leader.kill();
    let last = commit("to nobody");
    assert_eq!(post(&standby, "", push(&w)), 200);
    all_synced(&last);
}

#[test]
fn secrets_and_the_size_limit_hold_with_no_restart() {
    let w = World::new();
    w.settings(json!({"webhook.maxPayloadSizeMB": "1"}));
    w.control.apply(&secret("argocd-secret", json!({"webhook.gitlab.secret": "first\n"})));
    let coordinator = w.fleet.add_coordinator(&[]).unwrap();
    coordinator.wait_ready().unwrap();
    assert_eq!(["", "wrong", "first"].map(|token| post(&coordinator, token, push(&w))), [401, 401, 200]);
    assert_eq!(post(&coordinator, "first", "{".into()), 400);

    let label = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}});
    w.control.apply(&secret("hooks", json!({"token": "second"})).with(label));
    w.control.apply(&secret("argocd-secret", json!({"webhook.gitlab.secret": "$hooks:token"})));
    until("the new secret holds", || post(&coordinator, "second", push(&w)) == 200);
    assert_eq!(post(&coordinator, "first", push(&w)), 401);

    let padded = |size: usize| push(&w) + &" ".repeat(size - push(&w).len());
    assert_eq!(post(&coordinator, "second", padded(1 << 20)), 200);
    let mut connection = std::net::TcpStream::connect(coordinator.http.to_string()).unwrap();
    let head = "POST /api/webhook HTTP/1.1\r\nHost: a\r\nX-Gitlab-Event: Push Hook\r\nContent-Length: 1048577\r\n\r\n";
    std::io::Write::write_all(&mut connection, head.as_bytes()).unwrap();
    let mut answer = [0; 12];
    std::io::Read::read_exact(&mut connection, &mut answer).unwrap();
    assert_eq!(&answer, b"HTTP/1.1 413");
    assert!(!coordinator.log().contains("second"));
}
