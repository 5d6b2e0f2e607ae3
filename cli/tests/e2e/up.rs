//! `argosy up`.

use std::fs;

use argosy_testbed::{Process, Request, Scratch, Signal};
use rustix::process::{Pid, kill_process, test_kill_process};

use crate::world::*;

struct Up {
    process: Process,
    /// Its `TMPDIR`.
    temporary: Scratch,
    _logs: Scratch,
}

impl Up {
    fn start(w: &World, shards: &str) -> Self {
        let [temporary, logs] = [(); 2].map(|()| Scratch::new().unwrap());
        let mut command = w.fleet.control_command("up", &["--shards", shards, "--log-format", "json"]);
        command.env("TMPDIR", temporary.path());
        Self { process: Process::start(command, logs.path().join("up.log")).unwrap(), temporary, _logs: logs }
    }

    /// Every child that it has started, oldest first.
    fn children(&self) -> Vec<(String, Pid)> {
        let started = |line: &str| {
            let entry = serde_json::from_str::<Value>(line).ok().filter(|entry| entry["message"] == "started")?;
            Some((entry["service"].as_str()?.to_owned(), Pid::from_raw(entry["pid"].as_i64()?.try_into().ok()?)?))
        };
        self.process.log().lines().filter_map(started).collect()
    }
}

impl Drop for Up {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.process.log_tail());
        }
    }
}

fn open_watches(w: &World) -> usize {
    w.requests(w.started).iter().filter(|request| request.is_open_watch()).count()
}

#[test]
fn it_syncs_restarts_a_dead_child_and_leaves_nothing_behind() {
    let w = World::new();
    let first = w.commit(files! {"web/a.yaml" => config_map("a", "one")});
    let up = Up::start(&w, "2");
    let app = w.auto_app("web");
    app.until_synced_to(&first);
    let (names, pids): (Vec<_>, Vec<_>) = up.children().into_iter().unzip();
    assert_eq!(names, ["local-0", "local-1", "coordinator", "repo-server"]);

    kill_process(pids[3], Signal::KILL).unwrap();
    until("the repo-server is started again", || up.children().len() == 5);
    app.until_synced_to(&w.commit(files! {"web/a.yaml" => config_map("a", "two")}));
    assert_eq!(w.work.live(&config_map("a", ""))["data"]["key"], "two");

    assert_eq!(up.process.terminate().unwrap().code(), Some(0));
    assert!(up.children().into_iter().all(|(_, pid)| test_kill_process(pid).is_err()));
    assert_eq!(fs::read_dir(up.temporary.path()).unwrap().count(), 0);
}

#[test]
fn ctrl_c_stops_it_cleanly() {
    let w = World::new();
    let up = Up::start(&w, "1");
    until("the services watch the cluster", || open_watches(&w) > 0);
    up.process.signal(Signal::INT).unwrap();
    assert_eq!(until_some("it ends", || up.process.exit_status()).code(), Some(0));
    assert!(up.children().into_iter().all(|(_, pid)| test_kill_process(pid).is_err()));
}

#[test]
fn its_children_stop_when_it_is_killed() {
    let w = World::new();
    let up = Up::start(&w, "1");
    until("the services watch the cluster", || open_watches(&w) > 0);
    up.process.signal(Signal::KILL).unwrap();
    // An orphan that has ended lingers until the system's first process collects it.
    let runs = |pid: Pid| {
        let ps = std::process::Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
        ps.stdout.trim_ascii().first().is_some_and(|&state| state != b'Z')
    };
    until("no child runs", || !up.children().into_iter().any(|(_, pid)| runs(pid)));
    until("no watch is open", || open_watches(&w) == 0);
}

#[test]
fn a_cluster_that_refuses_it_is_an_error_before_anything_starts() {
    let mut w = World::new();
    w.fleet.kubeconfig = w.cluster.kubeconfig(w.tenant()).unwrap();
    let printed = w.argosy("up", &[]);
    assert!(
        printed.code == 2 && printed.stderr.contains("forbidden") && !printed.stderr.contains("started"),
        "{printed:?}"
    );
    assert!(!w.requests(w.started).iter().any(Request::is_write));
}
