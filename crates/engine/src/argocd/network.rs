//! The arrows of the web UI's network view: Argo CD's `ResourceNetworkingInfo`.

use std::collections::{BTreeMap, BTreeSet};

use argosy_model::resource::GroupKind;
use serde::Serialize;
use serde_json::Value;

use super::node::{Reference, strings};
use crate::fields::{items, number, text};
use crate::summary;

const GATEWAY_API: &str = "gateway.networking.k8s.io";

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Networking {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    target_labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    target_refs: BTreeSet<Reference>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ingress: Vec<Address>,
    #[serde(rename = "externalURLs", skip_serializing_if = "Vec::is_empty")]
    external_urls: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Address {
    Hostname(String),
    Ip(String),
}

/// `None` for an object that has no place in that view.
pub(super) fn describe(kind: &GroupKind, object: &Value, external_urls: Vec<String>) -> Option<Networking> {
    let (spec, home) = (&object["spec"], text(&object["metadata"]["namespace"]));
    let service = |namespace, name| Reference::new("", "Service", namespace, name);
    let mut networking = Networking { external_urls, ..Networking::default() };
    match (kind.group.as_str(), kind.kind.as_str()) {
        ("", "Pod") => networking.labels = strings(&object["metadata"]["labels"]),
        ("", "Service") => {
            networking.target_labels = strings(&spec["selector"]);
            networking.ingress.extend(load_balancers(object).filter(|_| spec["type"] == "LoadBalancer"));
        }
        ("networking.k8s.io", "Ingress") => {
            let paths = items(&spec["rules"]).iter().flat_map(|rule| items(&rule["http"]["paths"]));
            let backends = paths.map(|path| &path["backend"]).chain([&spec["defaultBackend"]]);
            let names = backends.filter_map(|backend| backend["service"]["name"].as_str());
            networking.target_refs = names.map(|name| service(home, name)).collect();
            networking.ingress = load_balancers(object).collect();
        }
        ("networking.istio.io", "VirtualService") => {
            for route in items(&spec["http"]).iter().flat_map(|rule| items(&rule["route"])) {
                let mut parts = route["destination"]["host"].as_str().into_iter().flat_map(|host| host.split('.'));
                networking.target_refs.extend(parts.next().map(|name| service(parts.next().unwrap_or(home), name)));
            }
        }
        ("networking.istio.io", "ServiceEntry") if spec["workloadSelector"]["labels"].is_object() => {
            networking.target_labels = strings(&spec["workloadSelector"]["labels"]);
            networking.target_refs.insert(Reference::new("", "Pod", "", ""));
        }
        (GATEWAY_API, "Gateway") => {
            let address = |each: &Value| {
                let kind = if each["type"] == "Hostname" { Address::Hostname } else { Address::Ip };
                each["value"].as_str().map(|value| kind(value.to_owned()))
            };
            networking.ingress = items(&object["status"]["addresses"]).iter().filter_map(address).collect();
            if summary::has_default_links(object) {
                networking.external_urls.extend(listener_urls(spec, &networking.ingress));
            }
        }
        (GATEWAY_API, kind) if kind.ends_with("Route") => {
            let target = |each: &Value, group, kind| {
                let field = |name: &str, default| each[name].as_str().unwrap_or(default);
                let named = Reference::new("", field("kind", kind), field("namespace", home), field("name", ""));
                Reference { group: field("group", group).to_owned(), ..named }
            };
            let gateways = items(&spec["parentRefs"]).iter().map(|each| target(each, GATEWAY_API, "Gateway"));
            let backends = items(&spec["rules"]).iter().flat_map(|rule| items(&rule["backendRefs"]));
            networking.target_refs = gateways.chain(backends.map(|each| target(each, "", "Service"))).collect();
        }
        _ if networking.external_urls.is_empty() => return None,
        _ => {}
    }
    Some(networking)
}

fn load_balancers(object: &Value) -> impl Iterator<Item = Address> {
    items(&object["status"]["loadBalancer"]["ingress"]).iter().filter_map(|each| {
        let field = |name: &str| each[name].as_str().map(str::to_owned);
        field("hostname").map(Address::Hostname).or(field("ip").map(Address::Ip))
    })
}

fn listener_urls(spec: &Value, addresses: &[Address]) -> BTreeSet<String> {
    let mut urls = BTreeSet::new();
    for listener in items(&spec["listeners"]) {
        let is_secure = matches!(text(&listener["protocol"]), "HTTPS" | "TLS");
        let (scheme, usual_port) = if is_secure { ("https", 443) } else { ("http", 80) };
        let port = Some(number(&listener["port"])).filter(|port| *port != usual_port);
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        let hosts = match text(&listener["hostname"]) {
            "" | "*" => addresses.iter().map(|(Address::Hostname(host) | Address::Ip(host))| host.as_str()).collect(),
            host => vec![host],
        };
        urls.extend(hosts.into_iter().map(|host| format!("{scheme}://{host}{port}")));
    }
    urls
}
