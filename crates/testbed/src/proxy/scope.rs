//! Narrows requests to one namespace, so that it looks like a whole cluster.

use std::collections::HashMap;

use http::{Request, Uri};
use parking_lot::Mutex;
use serde_json::Value;

/// A request's path and query, taken apart.
pub(super) struct Target<'a> {
    /// `/api/v1` or `/apis/GROUP/VERSION`; the whole path if it names no resource.
    root: &'a str,
    pub(super) group: &'a str,
    /// What follows the root, with no leading slash.
    rest: &'a str,
    query: &'a str,
}

impl<'a> Target<'a> {
    pub(super) fn of(uri: &'a Uri) -> Self {
        let (path, query) = (uri.path(), uri.query().unwrap_or_default());
        let split = || match path.strip_prefix("/apis/") {
            Some(grouped) => {
                let (group, versioned) = grouped.split_once('/')?;
                Some((group, versioned.split_once('/')?.1))
            }
            None => Some(("", path.strip_prefix("/api/v1/")?)),
        };
        match split() {
            Some((group, rest)) => Self { root: &path[..path.len() - rest.len() - 1], group, rest, query },
            None => Self { root: path, group: "", rest: "", query },
        }
    }

    pub(super) fn is_watch(&self) -> bool {
        self.query.split('&').any(|pair| ["watch=true", "watch=1"].contains(&pair))
    }

    pub(super) fn is_dry_run(&self) -> bool {
        self.query.split('&').any(|pair| pair.starts_with("dryRun="))
    }

    fn is_whole_collection(&self) -> bool {
        !self.rest.is_empty() && !self.rest.contains('/')
    }

    /// The path and query that show only `namespace`. `None` if the target lies in another.
    pub(super) fn within(&self, namespace: &str, is_namespaced_collection: bool) -> Option<String> {
        let Self { root, rest, query, .. } = *self;
        let mut segments = rest.split('/');
        Some(match (segments.next(), segments.next()) {
            (Some(""), None) => format!("{root}?{query}"),
            (Some("namespaces"), Some(name)) if name != namespace => return None,
            (Some("namespaces"), None) => {
                let (selectors, others): (Vec<_>, Vec<_>) =
                    query.split('&').partition(|pair| pair.starts_with("fieldSelector="));
                let given = selectors.first().map_or("fieldSelector=".into(), |given| format!("{given}%2C"));
                format!("{root}/{rest}?{given}metadata.name%3D{namespace}&{}", others.join("&"))
            }
            _ if is_namespaced_collection => format!("{root}/namespaces/{namespace}/{rest}?{query}"),
            _ => format!("{root}/{rest}?{query}"),
        })
    }
}

/// Whether each collection is namespaced, by its path.
#[derive(Default)]
pub(super) struct Kinds(Mutex<HashMap<String, bool>>);

impl Kinds {
    pub(super) async fn is_namespaced_collection(
        &self,
        kube: &kube::Client,
        target: &Target<'_>,
    ) -> anyhow::Result<bool> {
        if !target.is_whole_collection() {
            return Ok(false);
        }
        let path = format!("{}/{}", target.root, target.rest);
        if let Some(&known) = self.0.lock().get(&path) {
            return Ok(known);
        }
        let served: Value = match kube.request(Request::get(target.root).body(Vec::new())?).await {
            Err(kube::Error::Api(refusal)) if refusal.code == 404 => return Ok(false),
            answer => answer?,
        };
        let mut known = self.0.lock();
        known.extend(served["resources"].as_array().into_iter().flatten().filter_map(|resource| {
            Some((format!("{}/{}", target.root, resource["name"].as_str()?), resource["namespaced"] == true))
        }));
        Ok(known.get(&path) == Some(&true))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_are_narrowed_to_the_namespace() {
        for (asked, namespaced, sent) in [
            ("/version", false, Some("/version?")),
            ("/apis/apps/v1?timeout=1s", false, Some("/apis/apps/v1?timeout=1s")),
            ("/api/v1/pods?watch=true", true, Some("/api/v1/namespaces/ours/pods?watch=true")),
            ("/apis/apps/v1/deployments", true, Some("/apis/apps/v1/namespaces/ours/deployments?")),
            ("/api/v1/nodes", false, Some("/api/v1/nodes?")),
            ("/api/v1/namespaces/ours/pods/a", false, Some("/api/v1/namespaces/ours/pods/a?")),
            ("/api/v1/namespaces/theirs/pods", false, None),
            ("/api/v1/namespaces/theirs", false, None),
            (
                "/api/v1/namespaces?limit=5",
                false,
                Some("/api/v1/namespaces?fieldSelector=metadata.name%3Dours&limit=5"),
            ),
            (
                "/api/v1/namespaces?fieldSelector=a%3Db",
                false,
                Some("/api/v1/namespaces?fieldSelector=a%3Db%2Cmetadata.name%3Dours&"),
            ),
        ] {
            assert_eq!(Target::of(&asked.parse().unwrap()).within("ours", namespaced).as_deref(), sent, "{asked}");
        }
    }
}
