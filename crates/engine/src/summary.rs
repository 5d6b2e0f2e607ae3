//! The images and links that `status.summary` lists.

use argosy_model::application::Application;
use argosy_model::scalar::parse_bool;
use argosy_model::status::Summary;
use serde_json::Value;

use crate::fields::{items, text};

const LINK_PREFIX: &str = "link.argocd.argoproj.io/";
const IGNORE_DEFAULT_LINKS: &str = "argocd.argoproj.io/ignore-default-links";

/// What one live object adds to its application's summary.
pub fn of(group: &str, kind: &str, object: &Value) -> Summary {
    let annotations = &object["metadata"]["annotations"];
    let pairs = annotations.as_object().into_iter().flatten();
    let mut external_urls: Vec<_> = pairs.filter_map(|(name, value)| link(name, text(value))).collect();
    if matches!((group, kind), ("networking.k8s.io" | "extensions", "Ingress")) && has_default_links(object) {
        external_urls.extend(ingress_urls(object));
    }
    let is_app_of_apps = (group, kind) == ("argoproj.io", "Application");
    tidy(Summary { external_urls, images: images(group, kind, object), is_app_of_apps })
}

/// The summaries of an application's objects as one, with the application's own links.
pub fn of_application<'a>(app: &Application, objects: impl IntoIterator<Item = &'a Summary>) -> Summary {
    let external_urls = app.metadata.annotations.iter().filter_map(|(name, value)| link(name, value)).collect();
    let mut all = Summary { external_urls, ..Summary::default() };
    for object in objects {
        all.external_urls.extend_from_slice(&object.external_urls);
        all.images.extend_from_slice(&object.images);
        all.is_app_of_apps |= object.is_app_of_apps;
    }
    tidy(all)
}

fn tidy(mut summary: Summary) -> Summary {
    for list in [&mut summary.external_urls, &mut summary.images] {
        list.sort_unstable();
        list.dedup();
    }
    summary
}

/// A link is `URL` or `title|URL`. Web pages show it, so no scheme but HTTP's is let through.
fn link(annotation: &str, value: &str) -> Option<String> {
    annotation.strip_prefix(LINK_PREFIX)?;
    is_web_address(value.split_once('|').map_or(value, |(_, url)| url)).then(|| value.to_owned())
}

pub(crate) fn is_web_address(url: &str) -> bool {
    url.split_once(':')
        .is_some_and(|(scheme, _)| ["http", "https"].iter().any(|safe| scheme.eq_ignore_ascii_case(safe)))
}

/// Whether links are made from the hosts that the object serves.
pub(crate) fn has_default_links(object: &Value) -> bool {
    parse_bool(text(&object["metadata"]["annotations"][IGNORE_DEFAULT_LINKS])) != Some(true)
}

fn images(group: &str, kind: &str, object: &Value) -> Vec<String> {
    let spec = &object["spec"];
    let pod = match (group, kind) {
        ("", "Pod") => spec,
        ("batch", "CronJob") => &spec["jobTemplate"]["spec"]["template"]["spec"],
        _ => &spec["template"]["spec"],
    };
    let containers = items(&pod["initContainers"]).iter().chain(items(&pod["containers"]));
    containers.filter_map(|container| non_empty(&container["image"])).map(str::to_owned).collect()
}

fn ingress_urls(ingress: &Value) -> Vec<String> {
    let has_certificate = items(&ingress["spec"]["tls"]).iter().any(|tls| !tls["secretName"].is_null());
    let scheme = if has_certificate { "https" } else { "http" };
    let address = items(&ingress["status"]["loadBalancer"]["ingress"])
        .iter()
        .find_map(|address| non_empty(&address["hostname"]).or(non_empty(&address["ip"])));
    let mut urls = Vec::new();
    for rule in items(&ingress["spec"]["rules"]) {
        let Some(host) = non_empty(&rule["host"]).or(address) else { continue };
        for path in items(&rule["http"]["paths"]).iter().map(|path| text(&path["path"])) {
            urls.push(format!("{scheme}://{host}{}", path.strip_suffix('*').unwrap_or(path)));
        }
    }
    urls
}

fn non_empty(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn images_come_from_pods_and_their_templates() {
        let pod = json!({"spec": {"initContainers": [{"image": "b"}], "containers": [{"image": "b"}, {"image": "a"}]}});
        let workload = json!({"spec": {"template": pod}});
        let cron_job = json!({"spec": {"jobTemplate": workload}});
        let parts = [of("", "Pod", &pod), of("apps", "Deployment", &workload), of("batch", "CronJob", &cron_job)];
        assert!(parts.iter().all(|part| part.images == ["a", "b"]));
        assert_eq!(of_application(&Application::default(), &parts), parts[0]);
    }

    #[test]
    fn urls_come_from_ingress_rules_and_safe_links() {
        let mut ingress = json!({
            "metadata": {"annotations": {
                "link.argocd.argoproj.io/a": "Docs|https://docs",
                "link.argocd.argoproj.io/b": "https://x|javascript:alert(1)",
                "other": "https://other",
            }},
            "spec": {"tls": [{"secretName": "s"}], "rules": [
                {"host": "shop", "http": {"paths": [{"path": "/api/*"}]}},
                {"http": {"paths": [{}]}},
                {"host": "no-paths"},
            ]},
            "status": {"loadBalancer": {"ingress": [{"ip": "10.0.0.1"}]}},
        });
        let urls = |ingress: &Value| of("networking.k8s.io", "Ingress", ingress).external_urls;
        assert_eq!(urls(&ingress), ["Docs|https://docs", "https://10.0.0.1", "https://shop/api/"]);
        ingress["metadata"]["annotations"][IGNORE_DEFAULT_LINKS] = json!("true");
        assert_eq!(urls(&ingress), ["Docs|https://docs"]);
    }
}
