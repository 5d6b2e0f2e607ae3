use serde_json::{Value, json};

use super::{
    wire::{Groups, Root, ServerVersion},
    *,
};

fn version(name: &str, freshness: &str, kinds: &[(&str, &[&str])]) -> Value {
    let resources = kinds.iter().map(|(kind, verbs)| {
        let plural = format!("{}s", kind.to_lowercase());
        json!({"resource": plural, "responseKind": {"kind": kind}, "scope": "Namespaced", "verbs": verbs})
    });
    json!({"version": name, "freshness": freshness, "resources": resources.collect::<Vec<_>>()})
}

fn discovery(versions: &[Value], previous: Option<&Discovery>) -> Discovery {
    let root =
        json!({"kind": "APIGroupDiscoveryList", "items": [{"metadata": {"name": "a.io"}, "versions": versions}]});
    let Some(Groups::Aggregated(groups)) = serde_json::from_value::<Root>(root).unwrap().into_groups() else {
        panic!("not aggregated")
    };
    let named = Catalog::new(None, groups, previous.map(|previous| &previous.named));
    Discovery { version: String::new(), core: Catalog::default(), named }
}

fn served(version: &str, kind: &str, plural: &str) -> Lookup {
    Lookup::Served(Resource::new("a.io", version, kind, plural, true))
}

const WATCHED: &[&str] = &["get", "list", "watch"];

#[test]
fn kinds_by_version_and_by_preference() {
    let new = version("v2", "Current", &[("Thing", WATCHED), ("Review", &["create"])]);
    let found = discovery(&[new, version("v1", "Current", &[("Thing", WATCHED), ("Relic", WATCHED)])], None);
    assert_eq!(found.preferred("a.io", "Thing"), served("v2", "Thing", "things"));
    assert_eq!(found.preferred("a.io", "Relic"), served("v1", "Relic", "relics"));
    assert_eq!(found.lookup("a.io", "v1", "Thing"), served("v1", "Thing", "things"));
    assert_eq!(found.lookup("a.io", "v2", "Relic"), Lookup::Absent);
    assert_eq!(found.preferred("b.io", "Thing"), Lookup::Absent);
    assert!(matches!(found.preferred("a.io", "Review"), Lookup::Served(Resource { listable: false, .. })));
    assert_eq!(found.api_versions(), ["a.io/v1", "a.io/v1/Relic", "a.io/v1/Thing", "a.io/v2", "a.io/v2/Thing"]);
}

#[test]
fn a_stale_group_keeps_its_kinds_and_proves_nothing_absent() {
    let stale = [version("v1", "Stale", &[])];
    assert_eq!(discovery(&stale, None).lookup("a.io", "v1", "Thing"), Lookup::Unknown);

    let before = discovery(&[version("v1", "Current", &[("Thing", WATCHED)])], None);
    let after = discovery(&stale, Some(&discovery(&stale, Some(&before))));
    assert_eq!(after.lookup("a.io", "v1", "Thing"), served("v1", "Thing", "things"));
    assert_eq!(after.preferred("a.io", "Other"), Lookup::Unknown);
}

#[test]
fn equal_groups_share_one_copy() {
    let [one, two] = [(); 2].map(|()| discovery(&[version("v1", "Current", &[("Shared", WATCHED)])], None));
    assert!(Arc::ptr_eq(&one.named.groups[0], &two.named.groups[0]));
}

#[test]
fn a_vendors_suffix_is_dropped() {
    for git_version in ["v1.34.1", "v1.34.1-gke.100", "v1.34.1+k3s1", "1.34.1"] {
        let version: ServerVersion = serde_json::from_value(json!({"gitVersion": git_version})).unwrap();
        assert_eq!(version.without_suffix(), "v1.34.1");
    }
}
