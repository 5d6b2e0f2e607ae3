//! `argosy sync`, `wait`, `rollback`, `refresh` and `completion`, with label selectors.

use std::{process::Command, thread};

use crate::world::*;

/// Demands an exit status, and words on standard output or, for an error, on standard error.
#[track_caller]
fn expect(w: &World, command: &[&str], code: i32, words: &str) -> Printed {
    let printed = w.argosy(command[0], &command[1..]);
    let text = if code == 2 { &printed.stderr } else { &printed.stdout };
    assert!(printed.code == code && text.contains(words), "{command:?} gave {printed:#?}");
    assert!(!printed.stdout.contains('\x1b') && !printed.stderr.contains('\x1b'), "{printed:?}");
    printed
}

fn key_of_a(w: &World) -> Value {
    w.work.live(&config_map("a", ""))["data"]["key"].take()
}

#[test]
fn a_sync_is_recorded_in_the_users_name_and_can_be_rolled_back() {
    let w = World::new();
    let first = w.commit(files! {"web/a.yaml" => config_map("a", "one")});
    w.start();
    let app = w.app("web");
    expect(&w, &["sync", &app.name, "--dry-run"], 0, "Succeeded");
    assert!(key_of_a(&w).is_null());
    expect(&w, &["rollback", &app.name], 2, "no earlier deployment");
    expect(&w, &["sync", &app.name], 0, "ConfigMap");
    expect(&w, &["wait", &app.name], 0, "Healthy");

    let second = w.commit(files! {"web/a.yaml" => config_map("a", "two"), "web/b.yaml" => config_map("b", "")});
    let printed = expect(&w, &["sync", &app.name, "-o", "json"], 0, "");
    let report = json!({"application": app.name, "result": "Succeeded", "sync": "Synced", "revisions": [second]});
    assert_covers(&serde_json::from_str(&printed.stdout).unwrap(), report);
    let by = json!({"initiatedBy": {"username": w.user.to_string()}});
    assert_covers(&app.status()["history"], json!([by, by]));
    expect(&w, &["get", &app.name], 0, &first[..7]);

    expect(&w, &["rollback", &app.name, "7"], 2, "only [0, 1]");
    expect(&w, &["rollback", &app.name], 0, "PruneSkipped");
    assert_eq!(key_of_a(&w), "one");
    expect(&w, &["wait", &app.name, "--timeout=1"], 1, "it is OutOfSync");
    expect(&w, &["sync", &app.name, "--revision", &first, "--prune"], 0, "Pruned");
    assert!(!w.work.has(&config_map("b", "")));
    expect(&w, &["rollback", &app.name, "1"], 0, &second[..7]);
    assert_eq!(key_of_a(&w), "two");

    w.commit(files! {"web/b.yaml" => Content::Deleted});
    expect(&w, &["sync", &app.name], 1, "--prune deletes them");
    expect(&w, &["sync", &app.name, "--revision=absent"], 1, "absent");
}

#[test]
fn a_selector_acts_on_each_match_and_one_refusal_stops_no_other() {
    let mut w = World::new();
    let team = w.namespace("team").name;
    w.fleet.environment.push(("ARGOSY_APPLICATION_NAMESPACES".into(), team.clone().into()));
    w.project("default", json!({"sourceNamespaces": [team]}));
    w.commit(files! {"a/a.yaml" => config_map("a", "1"), "b/b.yaml" => config_map("b", ""), "c/c.yaml" => config_map("c", "")});
    w.start();
    let labelled = json!({"metadata": {"labels": {"tier": "web"}}});
    let (home, away, _other) = (w.app_with("a", labelled.clone()), w.app_with("b", labelled.inside(&team)), w.app("c"));

    let qualified = format!("{team}/{}", away.name);
    assert_eq!(expect(&w, &["get", "-l", "tier in (web)"], 0, &qualified).stdout.lines().count(), 3);
    let printed = expect(&w, &["sync", "-l", "tier=web", "-o", "json"], 0, "");
    let reports = json!([{"application": home.name}, {"application": qualified, "result": "Succeeded"}]);
    assert_covers(&serde_json::from_str(&printed.stdout).unwrap(), reports);
    assert!(w.work.has(&config_map("b", "")) && !w.work.has(&config_map("c", "")));
    assert!(w.ask("why", &["-l", "tier"]).stdout.contains(&qualified));
    let skipped = w.app_with("skipped", json!({}).argo("skip-reconcile", "true"));
    let printed = w.ask("why", &[&skipped.name, &qualified]);
    assert!(printed.code == 2 && printed.stdout.contains(&qualified), "{printed:?}");

    let commit = w.commit(files! {"a/a.yaml" => config_map("a", "2")});
    expect(&w, &["refresh", &home.name, &qualified, "--hard"], 0, &commit[..7]);
    expect(&w, &["sync", "-l", "tier"], 0, "Succeeded");
    away.edit(json!({"spec": {"syncPolicy": {"automated": {}}}}));
    expect(&w, &["rollback", "-l", "tier"], 2, "automated sync would undo");
    assert_eq!(key_of_a(&w), "1");

    home.edit(json!({"spec": {"source": {"path": "absent"}}}));
    expect(&w, &["refresh", &home.name], 1, "Unknown");
    for (arguments, words) in [
        (&["sync"][..], "name an Application"),
        (&["sync", "-l", " "], "blank"),
        (&["sync", "a", "--revision="], "a value is required"),
        (&["sync", "-l", "tier=db"], "no Application matches"),
        (&["sync", "-l", "tier in web"], "parse"),
        (&["wait", "absent"], "`argosy get` lists them"),
        (&["wait", "a", "--timeout=soon"], "duration"),
    ] {
        expect(&w, arguments, 2, words);
    }
}

/// No service runs, so a request stays where it is.
#[test]
fn no_operation_is_written_over_another_or_into_a_closed_window() {
    let w = World::new();
    let app = w.app("web");
    let window = json!({"kind": "deny", "schedule": "* * * * *", "duration": "1h", "applications": ["*"]});
    w.project("freeze", json!({"syncWindows": [window]}));
    w.settings(json!({"globalProjects": [{"projectName": "freeze", "labelSelector": {}}]}));
    expect(&w, &["sync", &app.name], 2, "sync window");
    assert!(app.live()["operation"].is_null());

    w.project("freeze", json!({"syncWindows": [window.with(json!({"manualSync": true}))]}));
    let codes = thread::scope(|scope| {
        let rivals = [(); 4].map(|()| scope.spawn(|| w.argosy("sync", &[&app.name, "--async"]).code));
        rivals.map(|rival| rival.join().unwrap())
    });
    assert_eq!(codes.iter().filter(|code| **code == 0).count(), 1, "{codes:?}");
    expect(&w, &["sync", &app.name], 2, "another operation is in progress");
    expect(&w, &["wait", &app.name, "--operation", "--timeout=1s"], 1, "no shard has answered");
}

#[test]
fn each_source_can_be_synced_to_a_revision_of_its_own() {
    let w = World::new();
    let first = w.commit(files! {"a/a.yaml" => config_map("a", "old"), "b/b.yaml" => config_map("b", "old")});
    let second = w.commit(files! {"a/a.yaml" => config_map("a", "new"), "b/b.yaml" => config_map("b", "new")});
    w.start();
    let sources = ["a", "b"].map(|path| json!({"repoURL": w.repo.url, "path": path, "name": path}));
    let app = w.app_with("both", json!({"spec": {"source": null, "sources": sources}}));
    expect(&w, &["sync", &app.name, "--revision", &first], 2, "--source-positions");
    expect(&w, &["sync", &app.name, "--revisions", &first, "--source-names=a"], 0, "Succeeded");
    assert_eq!(app.status()["history"][0]["revisions"], json!([first, second]));
    expect(&w, &["sync", &app.name], 0, "Succeeded");
    assert_eq!(key_of_a(&w), "new");
    expect(&w, &["rollback", &app.name, "0"], 0, "Succeeded");
    assert_eq!(key_of_a(&w), "old");
}

#[test]
fn a_wait_ends_with_health_degradation_or_deletion() {
    let w = World::new();
    w.commit(files! {"web/a.yaml" => deployment("web")});
    w.start();
    let app = w.auto_app("web");
    // Once it watches, its own reading of the Application lies behind it.
    let wait_while = |flag: &str, event: &dyn Fn()| {
        let mark = w.cluster.audit().mark();
        let mut command = w.fleet.control_command("wait", &[&app.name, flag, "--timeout=60"]);
        let waiting = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
        let is_its_watch = |request: &argosy_testbed::Request| request.verb == "watch" && request.name == app.name;
        until("it watches", || w.requests(mark).iter().any(is_its_watch));
        event();
        let output = waiting.wait_with_output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    app.until_health("Progressing");
    let stuck = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    let fail = || w.work.report(&deployment("web"), json!({"observedGeneration": 1, "conditions": [stuck]}));
    let (code, said) = wait_while("--health", &fail);
    assert!(code == 1 && said.contains("has become Degraded: Deployment web"), "{said}");
    expect(&w, &["wait", &app.name, "--health", "--degraded"], 0, "Degraded");
    let recover = || {
        w.work.make_ready(&deployment("web"));
        w.work.report(&deployment("web"), json!({"conditions": null}));
    };
    assert_eq!(wait_while("--health", &recover).0, 0);
    assert_eq!(wait_while("--delete", &|| app.start_deletion()).0, 0);
    expect(&w, &["wait", &app.name, "--delete"], 0, "");
}

#[test]
fn a_lost_label_is_no_deletion() {
    let w = World::new();
    let app = w.app_with("web", json!({"metadata": {"labels": {"tier": "web"}}}));
    let mark = w.cluster.audit().mark();
    thread::scope(|scope| {
        let waiting = scope.spawn(|| w.argosy("wait", &["-l", "tier=web", "--delete", "--timeout=5"]));
        // One list for its watch, and one to choose.
        until("it has chosen", || w.requests(mark).iter().filter(|request| request.verb == "list").count() >= 2);
        app.edit(json!({"metadata": {"labels": {"tier": "db"}}}));
        let printed = waiting.join().unwrap();
        assert!(printed.code == 1 && printed.stdout.contains("TimedOut"), "{printed:?}");
    });
}

#[test]
fn colour_can_be_forced_and_no_color_wins() {
    let w = World::new();
    w.app_with("web", json!({"status": {"sync": {"status": "Synced"}}}));
    let get = |no_color: &str| {
        let mut command = w.fleet.control_command("get", &[]);
        argosy_testbed::output_of(command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color)).unwrap()
    };
    assert!(get("").contains("\x1b[32mSynced\x1b[0m"));
    assert_eq!(anstream::adapter::strip_str(&get("")).to_string(), get("1"));
}

#[test]
fn each_flag_has_its_variable() {
    for command in ["get", "shards", "sync", "wait", "rollback", "refresh", "diff", "why", "dashboard"] {
        let help = argosy_testbed::output_of(Command::new(ARGOSY).args([command, "-h"])).unwrap();
        let lines = help.lines().filter(|line| line.trim_start().starts_with('-'));
        let flags = lines.filter_map(|line| line.split_whitespace().find_map(|word| word.strip_prefix("--")));
        for flag in flags.filter(|flag| *flag != "help") {
            let variable = format!("ARGOSY_{}", flag.to_uppercase().replace('-', "_"));
            assert!(help.contains(&variable), "{command} --{flag} lacks {variable}");
        }
    }
    let w = World::new();
    let app = w.app("web");
    argosy_testbed::output_of(w.fleet.control_command("sync", &[&app.name, "--async"]).env("ARGOSY_DRY_RUN", "1"))
        .unwrap();
    assert_eq!(app.live()["operation"]["sync"]["dryRun"], true);
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = r#"source <("$0" completion bash)
        COMP_WORDS=(argosy rollb) COMP_CWORD=1; _argosy argosy rollb argosy; echo "${COMPREPLY[@]}"
        COMP_WORDS=(argosy sync --pru) COMP_CWORD=2; _argosy argosy --pru sync; echo "${COMPREPLY[@]}""#;
    let completed = argosy_testbed::output_of(Command::new("bash").args(["-c", script, ARGOSY])).unwrap();
    assert_eq!(completed.split_whitespace().collect::<Vec<_>>(), ["rollback", "--prune"]);
}
