//! The dashboard in headless Chromium, against a real fleet.

mod api;
mod page;
mod size;

use argosy_testbed::{Browser, Link};
use page::Page;

use crate::world::*;

const MARKUP: &str = "<img src=x onerror=alert(1)>";

#[test]
fn a_standby_shows_the_fleet_and_follows_it() {
    let w = World::new();
    w.argosy_settings(json!({"watchLimits": {"groups": {"apps": 0}}}));
    let first = w.commit(files! {"web/a.yaml" => config_map("a", "one"), "web/b.yaml" => deployment("b")});
    w.start();
    let app = w.app("web");
    app.until_sync("OutOfSync");
    let standby = w.fleet.add_coordinator(&[]).unwrap();
    standby.wait_ready().unwrap();

    let page = Page::open(&standby, "");
    page.until_row("#view", &["in-cluster", "1 Out of sync", "1 Missing", "shard-0"]);
    page.go("view=watches");
    page.until_row("#view", &["in-cluster", "apps", "0 / 0", "1 polled"]);
    page.until_row("#view", &["in-cluster", "core", "1 / 50"]);
    page.go("view=shards");
    page.until_row("#view", &["shard-0", "Ready", "in-cluster"]);

    page.go(&format!("view=applications&app={}/{}&tab=diff", w.control.name, app.name));
    page.until_row("#panel", &["+", "key: one"]);
    app.sync();
    page.until_text("#panel", "The cluster matches the manifests.");
    page.until_row("#view", &[app.name.as_str(), "Synced", "Progressing"]);
    w.work.edit(&config_map("a", ""), json!({"data": {"key": "edited"}}));
    page.until_row("#panel", &["-", "key: edited"]);
    page.press("c");
    page.until_row("#panel", &["ConfigMap", "data.key"]);
    page.press("h");
    page.until_row("#panel", &[&first[..7], "tester"]);

    w.commit(files! {"web/hook.yaml" => job("migrate").hook("PreSync")});
    page.press("s");
    app.start_operation(json!({}));
    page.until_row("#panel", &["PreSync hook", "migrate", "Running"]);
    page.until_row("#view", &[app.name.as_str(), "Syncing"]);
    page.assert_no_errors();

    let shard = &w.fleet.shards()[0];
    shard.terminate().unwrap();
    page.until_text("#trouble", "Not running: shard-0");
    shard.restart().unwrap();
    page.until_text("#pulse", "Live");

    app.delete();
    page.until_text("#view", "There are no Applications.");
    page.until_text("#panel", "there is no such Application");
    standby.kill();
    page.until_text("#trouble", "the coordinator does not answer");
    standby.restart().unwrap();
    let other = w.app("other");
    page.until_row("#view", &[&other.name]);
    page.until_text("#pulse", "Live");
}

#[test]
fn an_outage_of_the_control_cluster_is_shown_and_caught_up_with() {
    let mut w = World::new();
    let link = Link::to(w.cluster.port()).unwrap();
    w.fleet.kubeconfig = w.cluster.kubeconfig_through(link.port(), w.user).unwrap();
    let old = w.app("old");
    let coordinator = w.fleet.add_coordinator(&[]).unwrap();
    coordinator.wait_ready().unwrap();
    let page = Page::open(&coordinator, "view=applications");

    link.cut();
    page.until_text("#trouble", "last known state");
    old.delete();
    let new = w.app("new");
    page.until_row("#view", &[&old.name]);
    link.restore();
    page.until_text("#pulse", "Live");
    page.until_row("#view", &[&new.name]);
    page.until_text("#caption", "1 application");
}

#[test]
fn the_keyboard_reaches_everything_and_the_url_keeps_it() {
    let w = World::new();
    w.commit(files! {"a/a.yaml" => config_map("first", ""), "b/b.yaml" => config_map("second", "")});
    w.start();
    let template = json!({
        "metadata": {"name": format!("{}-{{{{folder}}}}", w.id)},
        "spec": {
            "project": "default",
            "source": {"repoURL": w.repo.url, "path": "{{folder}}"},
            "destination": {"server": IN_CLUSTER, "namespace": w.work.name},
        },
    });
    let generators = json!([{"list": {"elements": [{"folder": "a"}, {"folder": "b"}]}}]);
    let spec = json!({"spec": {"generators": generators, "template": template}});
    w.control.apply(&object(ARGO_API, "ApplicationSet", "pair").with(spec));

    let page = Page::open(&w.fleet.coordinators()[0], "");
    page.press("2");
    page.until_row("#view", &["pair", "2 Out of sync"]);
    page.press(Browser::ENTER);
    page.until_row("#view", &[format!("{}-b", w.id)]);
    page.press(&["j", Browser::ENTER].concat());
    page.until_row("#panel", &["ConfigMap", "second", "Out of sync"]);
    page.press("s");
    page.until_text("#panel", "It has not been synced.");
    let listing = "#view=applications&set=pair";
    assert_eq!(page.evaluate("location.hash"), format!("{listing}&app={}/{}-b&tab=sync", w.control.name, w.id));

    page.press(&[Browser::ESCAPE, "k", Browser::ENTER].concat());
    page.until_row("#panel", &["ConfigMap", "first"]);
    page.press(&format!("{}/{}-B{}", Browser::ESCAPE, w.id, Browser::ENTER));
    page.until_text("#caption", "1 of 2 applications");
    page.reload();
    page.until_text("#caption", "1 of 2 applications");

    // From the search, past the theme and the help, to the total of what is synced.
    page.press(&["x/", Browser::TAB, Browser::TAB, Browser::TAB, Browser::ENTER].concat());
    page.until_text("#view", "No application passes the filters.");
    assert_eq!(page.evaluate("location.hash"), "#view=applications&sync=Synced");

    let background = || page.evaluate("getComputedStyle(document.body).backgroundColor");
    let before = background();
    page.press("t");
    page.reload();
    assert_ne!(background(), before);
    page.press("?");
    page.until_text("dialog[open]", "Choose a view");
    page.assert_no_errors();
}

#[test]
fn text_stays_text_and_secrets_stay_away() {
    const HIDDEN: [&str; 4] = ["old-password", "new-password", "url-password", "helm-password"];
    let w = World::new();
    let name = format!("{} {MARKUP}", w.id);
    let manifests = |password: &str, value: &str| {
        let role = object("rbac.authorization.k8s.io/v1", "Role", &name);
        let login = secret("login", json!({"password": password}));
        files! {"web/a.yaml" => config_map("a", value), "web/login.yaml" => login, "web/role.yaml" => role}
    };
    w.commit(manifests(HIDDEN[0], "plain"));
    let cluster = w.register("marked", &w.cluster);
    w.argo_secret("cluster", "cluster-marked", cluster.values.with(json!({"name": MARKUP})));
    w.start();
    let app = w.app_with("web", json!({"spec": {"destination": {"server": null, "name": MARKUP}}}));
    app.start_operation(json!({"initiatedBy": {"username": MARKUP}}));
    app.until_operation_ends();
    w.commit(manifests(HIDDEN[1], MARKUP));
    app.until_sync("OutOfSync");
    let url = w.repo.url.replace("://", &format!("://me:{}@", HIDDEN[2]));
    let helm = json!({"parameters": [{"name": "password", "value": HIDDEN[3]}]});
    let broken = w.app_with("broken", json!({"spec": {"project": MARKUP, "source": {"repoURL": url, "helm": helm}}}));
    broken.until_condition("InvalidSpecError");

    let coordinator = &w.fleet.coordinators()[0];
    let page = Page::open(coordinator, "");
    let of = |app: &App, tab: &str| format!("app={}/{}&tab={tab}", w.control.name, app.name);
    for (route, part, words) in [
        ("view=".to_owned(), "#view", vec![MARKUP]),
        ("view=applications".to_owned(), "#view", vec![&broken.name, MARKUP]),
        ("view=watches".to_owned(), "#view", vec![MARKUP, "core"]),
        (of(&app, "resources"), "#panel", vec!["Role", &name]),
        (of(&app, "sync"), "#panel", vec!["Role", &name]),
        (of(&app, "history"), "#panel", vec![MARKUP]),
        (of(&app, "diff"), "#panel", vec!["+", MARKUP]),
        (of(&app, "diff"), "#panel", vec!["+", "password:"]),
    ] {
        page.go(&route);
        page.until_row(part, &words);
        assert_eq!(page.evaluate("document.querySelectorAll('img, [onerror]').length"), 1, "only the logo: {route}");
    }
    page.go(&of(&broken, "resources"));
    page.until_text("#panel .conditions", "<img src=x");
    page.until_text("#panel", "://***@127.0.0.1");
    page.assert_no_errors();
    let refusal =
        page.evaluate("(() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } })()");
    assert_eq!(refusal, "TypeError", "the page's policy forbids markup from text");

    let about = |route: &str, app: &App| format!("{route}/{}/{}", w.control.name, app.name);
    let routes =
        [about("applications", &app), about("applications", &broken), about("diff", &app), about("refreshes", &app)];
    for route in routes.iter().map(String::as_str).chain(["fleet", "noise", "shards"]) {
        let answer = api::get(coordinator, &format!("/api/v1/{route}"), &[]);
        assert!(answer.status().is_success(), "{route}: {}", answer.body());
        for password in HIDDEN {
            let encoded = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, password);
            assert!(!answer.body().contains(password) && !answer.body().contains(&encoded), "{}", answer.body());
        }
    }
}
