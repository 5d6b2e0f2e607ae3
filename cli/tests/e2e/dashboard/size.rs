//! The page holds only what is in sight, however large the fleet or a manifest.

use std::{path::Path, thread};

use argosy_testbed::{Browser, Cluster, Fleet, User};

use super::page::Page;
use crate::world::*;

const MOST_ELEMENTS: u64 = 3000;

#[track_caller]
fn assert_bounded(page: &Page) {
    let elements = page.evaluate("document.querySelectorAll('*').length").as_u64().unwrap();
    assert!(elements < MOST_ELEMENTS, "{elements} elements");
}

/// No shard runs, so the Applications keep the status that they are given.
#[test]
fn ten_thousand_applications() {
    const WRITERS: usize = 8;
    let cluster = Cluster::start_for_load().unwrap();
    cluster.install_crds(Path::new(ARGOSY)).unwrap();
    let application = |number: usize, health: &str| {
        let owner = object(ARGO_API, "ApplicationSet", "").with(json!({"metadata": null, "uid": "1"}));
        object(ARGO_API, "Application", &format!("app-{number}")).with(json!({
            "metadata": {"ownerReferences": [owner.with(json!({"name": format!("set-{}", number / 500)}))]},
            "spec": {"project": "default", "destination": {"name": format!("cluster-{}", number % 500)}},
            "status": {"sync": {"status": "Synced"}, "health": {"status": health}},
        }))
    };
    thread::scope(|scope| {
        for first in 0..WRITERS {
            let (cluster, numbers) = (&cluster, (first..10_000).step_by(WRITERS));
            scope.spawn(move || numbers.for_each(|it| drop(cluster.apply(&application(it, "Healthy")).unwrap())));
        }
    });
    let fleet = Fleet::new(Path::new(ARGOSY), cluster.kubeconfig(User::Product(0)).unwrap(), "default").unwrap();
    let coordinator = fleet.add_coordinator(&[]).unwrap();
    coordinator.wait_ready().unwrap();

    let page = Page::open(&coordinator, "");
    for (key, first, last) in [("1", "cluster-0", "in-cluster"), ("2", "set-0", "set-19"), ("3", "app-0", "app-9999")] {
        page.press(key);
        page.until_row("#view", &[first]);
        assert_bounded(&page);
        page.press(Browser::END);
        page.until_row("#view", &[last]);
        assert_bounded(&page);
    }

    page.go("view=applications&health=Degraded");
    page.until_text("#caption", "0 of 10,000 applications");
    cluster.apply(&application(7777, "Degraded")).unwrap();
    page.until_row("#view", &["app-7777", "Degraded"]);
    let sizes = "performance.getEntriesByType('resource').filter((it) => it.name.includes('/fleet?'))";
    let last = page.evaluate(&format!("{sizes}.at(-1).decodedBodySize"));
    assert!(last.as_u64().unwrap() < 1000, "an update of {last} bytes");
    page.assert_no_errors();
}

#[test]
fn a_manifest_of_a_megabyte() {
    let w = World::new();
    let lines: String = (0..9000).map(|number| format!("line {number:04} {}\n", "x".repeat(100))).collect();
    w.commit(files! {
        "big/lines.yaml" => config_map("lines", &lines),
        "big/word.yaml" => config_map("word", &format!("{}-END", "y".repeat(1_000_000))),
    });
    w.start();
    let app = w.app("big");
    app.until_sync("OutOfSync");

    let page = Page::open(&w.fleet.coordinators()[0], &format!("app={}/{}&tab=diff", w.control.name, app.name));
    page.until_row("#panel", &["line 0000"]);
    assert_bounded(&page);
    page.press("n");
    page.until_row("#panel", &["Create", "/word"]);
    page.press(&"k".repeat(15));
    page.until_row("#panel", &["line 8999"]);
    page.press(Browser::END);
    page.until_row("#panel", &["name: word"]);
    assert_bounded(&page);
    page.assert_no_errors();
}
