//! The applications: their names, and the objects that each should have.

mod files;
mod manifests;

use std::ops::Range;

use clap::ValueEnum;
use serde::Serialize;
use serde_json::{Value, json};

use self::manifests::Blanks;
pub(crate) use self::manifests::{KINDS, contains, unused_crd};
use crate::Options;

/// On everything that a run makes, with the run's name as its value.
pub(crate) const LABEL: &str = "argosy/loadtest";
/// The object that holds an application's own version.
pub(crate) const SETTINGS: usize = 0;
pub(crate) const DEPLOYMENT: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Source {
    Directory,
    Helm,
    Kustomize,
}

/// Applications and their objects are numbered from 0.
#[derive(Clone)]
pub(crate) struct Workload {
    /// Starts the name of each namespace and application.
    pub(crate) name: String,
    pub(crate) source: Source,
    pub(crate) apps: usize,
    pub(crate) clusters: usize,
    pub(crate) objects: usize,
    /// The first so many applications have a hook.
    pub(crate) hooks: usize,
    /// The image's tag, which all share.
    pub(crate) release: u32,
    /// Each application's own.
    pub(crate) versions: Vec<u32>,
    replicas: u32,
}

impl Workload {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            name: format!("load-{:08x}", fastrand::u32(..)),
            source: options.source,
            apps: options.apps,
            clusters: options.clusters,
            objects: options.objects,
            hooks: options.hooks.unwrap_or_default(),
            release: 1,
            versions: vec![1; options.apps],
            // A real cluster would run the Pods.
            replicas: options.kubeconfig.is_none().into(),
        }
    }

    /// Those whose syncs start no hook, so that edits to them need no account of hooks.
    pub(crate) fn apps_without_hook(&self) -> Range<usize> {
        self.hooks..self.apps
    }

    pub(crate) fn apps_on(&self, cluster: usize) -> impl Iterator<Item = usize> + use<> {
        (cluster..self.apps).step_by(self.clusters)
    }

    pub(crate) fn cluster_of(&self, app: usize) -> usize {
        app % self.clusters
    }

    pub(crate) fn app_name(&self, app: usize) -> String {
        format!("{}-{app}", self.name)
    }

    pub(crate) fn namespace(&self, cluster: usize) -> String {
        format!("{}-cluster-{cluster}", self.name)
    }

    /// The application that a name starts with, and the number of its object if the rest names one.
    pub(crate) fn identify(&self, name: &str) -> Option<(usize, Option<usize>)> {
        let numbered = name.strip_prefix(&self.name)?.strip_prefix('-')?;
        let (app, rest) = numbered.split_once('-').unwrap_or((numbered, ""));
        let object = rest.strip_prefix("part-").and_then(|object| object.parse().ok());
        Some((app.parse().ok().filter(|&app| app < self.apps)?, object.filter(|&object| object < self.objects)))
    }

    /// As it should be on its cluster.
    pub(crate) fn object(&self, app: usize, object: usize) -> Value {
        self.placed(app, self.blanks(app).object(object))
    }

    pub(crate) fn hook(&self, app: usize) -> Value {
        self.placed(app, self.blanks(app).hook())
    }

    /// Not in git and nobody's, so it must be left alone.
    pub(crate) fn bystander(&self, cluster: usize) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "bystander", "namespace": self.namespace(cluster), "labels": {LABEL: self.name}},
            "data": {"owner": "nobody"},
        })
    }

    pub(crate) fn application(&self, app: usize, namespace: &str, repo_url: &str, server: &str) -> Value {
        let (name, folder) = (self.app_name(app), self.folder(app));
        let mut source = json!({"repoURL": repo_url, "targetRevision": self.name, "path": folder});
        // Argo CD skips renders by these paths. Argosy finds them by itself.
        let paths = match self.source {
            Source::Directory => ".".into(),
            Source::Kustomize => ".;/base;/hook".into(),
            Source::Helm => {
                source["path"] = "chart".into();
                source["helm"] = json!({"valueFiles": [format!("/{folder}/values.yaml")]});
                format!(".;/{folder}")
            }
        };
        json!({
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Application",
            "metadata": {
                "name": name,
                "namespace": namespace,
                "labels": {LABEL: self.name},
                "annotations": {"argocd.argoproj.io/manifest-generate-paths": paths},
            },
            "spec": {
                "project": self.name,
                "source": source,
                "destination": {"server": server, "namespace": self.namespace(self.cluster_of(app))},
                "syncPolicy": {"automated": {"prune": true, "selfHeal": true}},
            },
        })
    }

    /// It permits the run's repository and namespaces only.
    pub(crate) fn project(&self, namespace: &str, repo_url: &str) -> Value {
        json!({
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "AppProject",
            "metadata": {"name": self.name, "namespace": namespace, "labels": {LABEL: self.name}},
            "spec": {
                "sourceRepos": [repo_url],
                "destinations": [{"server": "*", "namespace": format!("{}-cluster-*", self.name)}],
            },
        })
    }

    fn blanks(&self, app: usize) -> Blanks<'_> {
        let name = self.app_name(app);
        Blanks {
            run: &self.name,
            prefix: format!("{name}-"),
            app: name,
            version: format!("v{}", self.versions[app]),
            image: image(self.release),
            replicas: self.replicas,
        }
    }

    fn placed(&self, app: usize, mut object: Value) -> Value {
        object["metadata"]["namespace"] = self.namespace(self.cluster_of(app)).into();
        object
    }
}

pub(crate) fn image(release: u32) -> String {
    format!("registry.example.invalid/web:{release}")
}
