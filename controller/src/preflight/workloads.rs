//! What Argo CD's own workloads have that Argosy's would need too. Pure, and it quotes no value.

use std::collections::BTreeMap;

use argosy_model::json::{items, text};
use argosy_model::secret::Secret;
use argosy_model::settings::ConfigMaps;
use argosy_model::settings::params::{self, Component, Param, Support};
use serde_json::Value;

use super::findings::{Found, Topic};
use super::settings::{home, is_same, sentence, stored};

const PROGRAMS: [(&str, Component); 3] = [
    ("argocd-application-controller", Component::ApplicationController),
    ("argocd-applicationset-controller", Component::ApplicationSetController),
    ("argocd-repo-server", Component::RepoServer),
];
/// The beginnings of variables that steer the network, a cloud's identity or a tool.
const TELLING_VARIABLES: [&str; 12] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_",
    "AWS_",
    "AZURE_",
    "GOOGLE_",
    "GIT_",
    "HELM_PLUGINS",
    "HELM_SECRETS_",
    "KUSTOMIZE_",
    "SOPS_",
];
const TOOL_FOLDERS: [&str; 4] = ["/usr/local/bin", "/usr/local/sbin", "/usr/bin", "/custom-tools"];

pub(super) struct Installation<'a> {
    /// Deployments and StatefulSets.
    pub(super) workloads: &'a [Value],
    pub(super) maps: &'a ConfigMaps,
    pub(super) secrets: &'a [Secret],
}

struct Container<'a> {
    spec: &'a Value,
    /// Of its command and arguments. A shell's script is taken apart too.
    words: Vec<&'a str>,
    variables: BTreeMap<String, &'a str>,
}

impl<'a> Installation<'a> {
    pub(super) fn examine(&self) -> Vec<Found> {
        let pods: Vec<_> = self.workloads.iter().map(|workload| (workload, self.containers(workload))).collect();
        // What Argosy's Pods have already needs no word.
        let successors: Vec<_> =
            pods.iter().filter(|(_, pod)| pod.iter().any(Container::is_argosy)).flat_map(|(_, pod)| pod).collect();
        let mut all = Vec::new();
        for (workload, pod) in &pods {
            let Some((main, component)) = pod.iter().find_map(|it| Some((it, it.component()?))) else { continue };
            let options = params::all().filter(|param| param.component == component);
            let found = (options.filter_map(|param| self.option(main, &param, &successors)))
                .chain(surroundings(main, component, &successors))
                .chain(sidecars(pod, &successors));
            let name = format!("{} {}", text(&workload["kind"]), text(&workload["metadata"]["name"]));
            all.extend(found.map(|found| found.about(&name)));
        }
        all
    }

    fn containers(&self, workload: &'a Value) -> Vec<Container<'a>> {
        let pod = &workload["spec"]["template"]["spec"];
        let native_sidecars = items(&pod["initContainers"]).iter().filter(|spec| spec["restartPolicy"] == "Always");
        let container = |spec: &'a Value| {
            let line = items(&spec["command"]).iter().chain(items(&spec["args"]));
            let words = line.flat_map(|part| text(part).split_whitespace()).collect();
            Container { spec, words, variables: self.variables(spec) }
        };
        items(&pod["containers"]).iter().chain(native_sidecars).map(container).collect()
    }

    fn variables(&self, container: &'a Value) -> BTreeMap<String, &'a str> {
        let map = |reference: &Value| self.maps.get(text(&reference["name"]));
        let secret = |reference: &Value| self.secrets.iter().find(|it| reference["name"] == it.name).map(|it| &it.data);
        let mut variables = BTreeMap::new();
        for source in items(&container["envFrom"]) {
            let data = map(&source["configMapRef"]).or(secret(&source["secretRef"])).into_iter().flatten();
            variables.extend(data.map(|(key, value)| (format!("{}{key}", text(&source["prefix"])), value.as_str())));
        }
        for variable in items(&container["env"]) {
            let [in_map, in_secret] = ["configMapKeyRef", "secretKeyRef"].map(|kind| &variable["valueFrom"][kind]);
            let referred = (map(in_map).and_then(|data| data.get(text(&in_map["key"]))))
                .or(secret(in_secret).and_then(|data| data.get(text(&in_secret["key"]))));
            let value = variable["value"].as_str().or(referred.map(String::as_str));
            variables.extend(value.map(|value| (text(&variable["name"]).to_owned(), value)));
        }
        variables.retain(|_, value| !value.trim().is_empty());
        variables
    }

    /// What merely passes a key of a ConfigMap on is judged with the settings.
    fn option(&self, container: &Container, param: &Param, successors: &[&Container]) -> Option<Found> {
        let (form, value) = match container.flag(param.flag) {
            Some(value) => (format!("The flag --{}", param.flag), value),
            None => {
                (format!("The variable {}", param.variable), (*container.variables.get(param.variable)?).to_owned())
            }
        };
        if is_same(&value, stored(self.maps, param).unwrap_or(param.default)) {
            return None;
        }
        let advice = match param.support {
            Support::Read => format!("Put its value into {} as {}.", home(param), param.key),
            _ if is_same(&value, param.default) || successors.iter().any(|it| it.flag(param.flag).is_some()) => {
                return None;
            }
            Support::Otherwise(advice) => sentence(advice),
        };
        Some(Topic::Unsupported.found(format!("{form} changes what Argo CD does, and Argosy would not see it"), advice))
    }
}

fn surroundings(container: &Container, component: Component, successors: &[&Container]) -> Option<Found> {
    let is_telling = |name: &&String| TELLING_VARIABLES.iter().any(|start| name.to_uppercase().starts_with(start));
    let variables = (container.variables.keys().filter(is_telling))
        .filter(|name| !successors.iter().any(|it| it.variables.contains_key(*name)))
        .map(|name| format!("the variable {name}"));
    let mounts = (container.mounts().filter(|path| TOOL_FOLDERS.iter().any(|folder| path.starts_with(folder))))
        .filter(|path| !successors.iter().any(|it| it.mounts().any(|other| other == *path)))
        .map(|path| format!("the volume at {path}"));
    let advice = match component {
        Component::RepoServer => "Give Argosy's repo-servers the same. A variable reaches a plugin by --plugin-env.",
        _ => "Give Argosy's shards the same.",
    };
    let found = Topic::Unsupported.found("Argo CD has variables or tools that Argosy lacks", advice);
    found.details(variables.chain(mounts)).if_detailed()
}

fn sidecars(pod: &[Container], successors: &[&Container]) -> Vec<Found> {
    let advice = "Add the container, unchanged, to Argosy's repo-servers, with the volume for its socket.";
    let plugins = pod.iter().filter(|container| container.runs("argocd-cmp-server")).map(|it| text(&it.spec["name"]));
    let missing = plugins.filter(|name| !successors.iter().any(|it| it.spec["name"] == *name));
    missing.map(|name| Topic::Unsupported.found(format!("The plugin sidecar {name} is missing"), advice)).collect()
}

impl Container<'_> {
    fn runs(&self, program: &str) -> bool {
        self.words.iter().any(|word| word.rsplit('/').next() == Some(program))
            || self.variables.get("ARGOCD_BINARY_NAME") == Some(&program)
    }

    /// The program comes before the flags, whose values may name another.
    fn component(&self) -> Option<Component> {
        let words = self.words.iter().copied().take_while(|word| !word.starts_with("--")).collect();
        let start = Container { spec: self.spec, words, variables: self.variables.clone() };
        PROGRAMS.into_iter().find(|(program, _)| start.runs(program)).map(|(_, component)| component)
    }

    fn is_argosy(&self) -> bool {
        self.runs("argosy") || text(&self.spec["image"]).contains("argosy")
    }

    fn mounts(&self) -> impl Iterator<Item = &str> {
        items(&self.spec["volumeMounts"]).iter().map(|mount| text(&mount["mountPath"]))
    }

    /// The values of a repeated flag are joined by commas, and one with no value is true.
    fn flag(&self, name: &str) -> Option<String> {
        let value = |(index, word): (usize, &&str)| match word.strip_prefix("--")?.strip_prefix(name)? {
            "" => {
                Some((*self.words.get(index + 1).filter(|next| !next.starts_with('-')).unwrap_or(&"true")).to_owned())
            }
            rest => rest.strip_prefix('=').map(str::to_owned),
        };
        let expand = |value: String| {
            let name = value.strip_prefix("$(").and_then(|rest| rest.strip_suffix(')'));
            name.and_then(|name| self.variables.get(name)).map_or(value.clone(), |known| (*known).to_owned())
        };
        let values: Vec<_> = self.words.iter().enumerate().filter_map(value).map(expand).collect();
        (!name.is_empty() && !values.is_empty()).then(|| values.join(","))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn said(pods: &[Value]) -> String {
        let workloads: Vec<_> =
            pods.iter().map(|pod| json!({"spec": {"template": {"spec": {"containers": pod}}}})).collect();
        let data = |key: &str, value: &str| BTreeMap::from([(key.to_owned(), value.to_owned())]);
        let maps = ConfigMaps::from([
            ("argocd-cmd-params-cm".to_owned(), data("application.namespaces", "a,b")),
            ("extra".to_owned(), data("ARGOCD_SYNC_WAVE_DELAY", "9")),
        ]);
        let secrets = [Secret { name: "s".into(), data: data("url", "http://me:hunter2@proxy"), ..Secret::default() }];
        let found = Installation { workloads: &workloads, maps: &maps, secrets: &secrets }.examine();
        found.iter().map(|found| format!("{found:?}")).collect()
    }

    #[test]
    fn flags_and_variables_are_found_in_every_form() {
        let from_params = json!({"configMapKeyRef": {"name": "argocd-cmd-params-cm", "key": "application.namespaces"}});
        let from_secret = json!({"secretKeyRef": {"name": "s", "key": "url"}});
        for (extra, expected) in [
            (json!({"args": ["--repo-server", "argocd-repo-server", "--status-processors=50"]}), ""),
            (json!({"args": ["--app-resync", "120", "--hydrator-enabled=false"]}), ""),
            (json!({"args": ["--application-namespaces=a", "--application-namespaces", "b"]}), ""),
            (json!({"env": [{"name": "ARGOCD_APPLICATION_NAMESPACES", "valueFrom": from_params}]}), ""),
            (json!({"args": ["--application-namespaces=c"]}), "argocd-cmd-params-cm as application.namespaces"),
            (json!({"args": ["--app-resync", "30"]}), "argocd-cm as timeout.reconciliation."),
            (json!({"args": ["--hydrator-enabled", "--loglevel=info"]}), "The flag --hydrator-enabled"),
            (json!({"envFrom": [{"configMapRef": {"name": "extra"}}]}), "The variable ARGOCD_SYNC_WAVE_DELAY"),
            (json!({"env": [{"name": "https_proxy", "valueFrom": from_secret}]}), "the variable https_proxy"),
            (json!({"volumeMounts": [{"mountPath": "/tmp"}, {"mountPath": "/usr/local/bin/aws"}]}), "bin/aws"),
        ] {
            let mut container = extra.clone();
            container["command"] = json!(["sh", "-c", "exec /usr/local/bin/argocd-application-controller"]);
            let said = said(&[json!([container])]);
            assert!(said.contains(expected) && said.is_empty() == expected.is_empty(), "{extra}: {said}");
            assert!(!said.contains("hunter2"));
        }
    }

    #[test]
    fn a_sidecar_is_missing_until_argosy_has_it() {
        let sidecar = json!({"name": "cue", "command": ["/var/run/argocd/argocd-cmp-server"]});
        let theirs = json!([{"args": ["/usr/local/bin/argocd-repo-server"]}, sidecar, {"name": "mesh-proxy"}]);
        assert!(said(std::slice::from_ref(&theirs)).contains("sidecar cue is missing"));
        assert_eq!(said(&[theirs, json!([{"image": "registry.example/argosy:1"}, sidecar])]), "");
    }
}
