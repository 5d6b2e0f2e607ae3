use argosy_kubernetes::control::{AppEvent, Config, watch_applications};
use argosy_kubernetes::{ErrorKind, MirrorEvent, Page, Selector};
use argosy_testbed::Link;

use super::*;
use crate::mock::{Mock, ok};

#[tokio::test(flavor = "multi_thread")]
async fn lists_come_in_pages_of_one_version() {
    let w = World::new();
    let (client, maps, here) = (connect(&w), config_maps(), Some(w.work.name.as_str()));
    let create = |n: u32| {
        let labels = json!({"metadata": {"labels": {"tens": (n / 10).to_string()}}});
        client.create(&maps, here, config_map(&format!("m{n}"), "value").with(labels).to_string(), WRITE)
    };
    futures::future::try_join_all((0..510).map(create)).await.unwrap();

    let pages: Vec<Page> = client.list(&maps, here, None).try_collect().await.unwrap();
    assert_eq!(pages.iter().map(|page| page.items.len()).collect::<Vec<_>>(), [500, 10]);
    assert_eq!(pages[0].resource_version, pages[1].resource_version);
    let first = parse(&pages[0].items[0]);
    assert_eq!(first, w.work.live(&first));

    let page = client.list_metadata(&maps, here, "tens in (1,2)").try_next().await.unwrap().unwrap();
    assert_eq!(page.items.len(), 20);
    assert!(parse(&page.items[0])["data"].is_null());
    let page = client.list(&maps, here, Selector::fields("metadata.name=m7")).try_next().await.unwrap().unwrap();
    assert_eq!(page.items.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_expired_version_and_a_changed_schema_call_for_a_list() {
    let w = World::new();
    let client = connect(&w);
    let group = format!("{}.example.com", w.id);
    let (definition, things) = (crd(&group, "Thing"), Resource::new(&group, "v1", "Thing", "things", true));
    w.cluster.apply(&definition).unwrap();
    w.work.apply(&object(&format!("{group}/v1"), "Thing", "a"));

    let mut current = watch_from_now(&client, &things, &w.work).await;
    let mut expired = client.watch(&things, None, None, "1");
    assert_eq!(next_error(&mut expired).await.kind(), ErrorKind::Gone);
    assert!(expired.next().await.is_none());

    let path = "/spec/versions/0/schema/openAPIV3Schema/properties";
    let change = json!([{"op": "add", "path": path, "value": {"size": {"type": "integer", "default": 1}}}]);
    w.cluster.patch(&definition, &change).unwrap();
    assert_eq!(next_error(&mut current).await.kind(), ErrorKind::Gone);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_forbidden_watch_is_never_established() {
    let w = World::new();
    let mut watch = connect(&w).impersonating("nobody").watch(&config_maps(), None, None, "1");
    assert_eq!(watch.established().await.unwrap_err().kind(), ErrorKind::Forbidden);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mirror_comes_back_after_an_outage() {
    let w = World::new();
    let link = Link::to(w.cluster.port()).unwrap();
    let mut mirror = connect_through(&w, link.port()).mirror(&config_maps(), Some(&w.work.name), None);
    let mut next = async || {
        let name = |object: &[u8]| parse(object)["metadata"]["name"].as_str().unwrap().to_owned();
        match soon(mirror.next()).await.unwrap() {
            MirrorEvent::Listed(object) => format!("Listed {}", name(&object)),
            MirrorEvent::Applied(object) => format!("Applied {}", name(&object)),
            MirrorEvent::Deleted(object) => format!("Deleted {}", name(&object)),
            MirrorEvent::Failed(error) => format!("{:?}", error.kind()),
            other => format!("{other:?}"),
        }
    };
    w.work.apply(&config_map("a", ""));
    assert_eq!([next().await, next().await, next().await], ["Listing", "Listed a", "ListDone"]);
    w.work.apply(&config_map("b", ""));
    w.work.delete(&config_map("a", ""));
    assert_eq!([next().await, next().await], ["Applied b", "Deleted a"]);

    link.cut();
    assert_eq!([next().await, next().await, next().await], ["Unreachable", "Listing", "Unreachable"]);
    w.work.delete(&config_map("b", ""));
    w.work.apply(&config_map("c", ""));
    link.restore();
    assert_eq!([next().await, next().await, next().await], ["Listing", "Listed c", "ListDone"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn applications_are_listed_again_only_when_their_watch_cannot_go_on() {
    let app = |version: u8| json!({"metadata": {"namespace": "gitops", "name": "web", "resourceVersion": version.to_string()}});
    // Each watch ends after one event.
    let server = Mock::start(move |call| {
        let from = |version: u8| call.target.contains(&format!("resourceVersion={version}"));
        let event = match (1..=3).find(|&version| from(version)) {
            None => return ok(json!({"metadata": {"resourceVersion": "1"}, "items": [app(1)]})),
            Some(3) => json!({"type": "ERROR", "object": {"kind": "Status", "code": 410}}),
            Some(version) => json!({"type": "MODIFIED", "object": app(version + 1)}),
        };
        ok(format!("{event}\n").into())
    });
    let client = Client::for_cluster(&Connection { server: server.url.clone(), ..Connection::default() }).unwrap();
    let config = tokio::sync::watch::Sender::new(Config { namespace: "gitops".into(), ..Config::default() }.into());
    let events = watch_applications(&client, config.subscribe()).map(|event| match event {
        AppEvent::Listed(app) | AppEvent::Applied(app) => app.header.resource_version,
        other => format!("{other:?}"),
    });
    assert_eq!(soon(events.take(6).collect::<Vec<_>>()).await, ["Listing", "1", "ListDone", "2", "3", "Listing"]);
}
