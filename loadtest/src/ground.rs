//! The clusters: an API server of our own behind the proxy, or the user's.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Context;
use argosy_testbed::{Client, Cluster, Endpoint, Proxy, wait_for};
use serde_json::{Value, json};

use crate::{
    Options,
    pace::in_parallel,
    workload::{LABEL, Workload, unused_crd},
};

const IN_CLUSTER: &str = "https://kubernetes.default.svc";

pub(crate) struct Ground {
    /// Goes straight to the API server, so the proxy counts the fleet alone.
    pub(crate) client: Client,
    /// `None` on the user's cluster.
    pub(crate) local: Option<Arc<Local>>,
    namespace: String,
    /// What has to be removed from the user's cluster.
    made: Vec<Value>,
}

pub(crate) struct Local {
    pub(crate) proxy: Proxy,
    pub(crate) control: Endpoint,
    pub(crate) destinations: Vec<Endpoint>,
    pub(crate) cluster: Cluster,
}

impl Ground {
    pub(crate) fn local(options: &Options, workload: &Workload, argosy: &Path) -> anyhow::Result<Self> {
        let cluster = Cluster::start_for_load()?;
        cluster.install_crds(argosy)?;
        let crds = options.crds.unwrap_or_default();
        in_parallel(crds, |number| cluster.apply(&unused_crd(number)).map(drop))?;
        in_parallel(crds, |number| wait_until_served(&cluster, &unused_crd(number)))?;

        let (proxy, namespace) = (Proxy::new(&cluster)?, &options.namespace);
        let endpoints = (0..workload.clusters).map(|number| proxy.endpoint(Some(&workload.namespace(number))));
        let destinations = endpoints.collect::<anyhow::Result<Vec<_>>>()?;
        cluster.apply(&namespace_object(namespace, workload))?;
        settings(options).iter().try_for_each(|object| cluster.apply(object).map(drop))?;
        in_parallel(workload.clusters, |number| {
            cluster.apply(&cluster_secret(namespace, number, &destinations[number])).map(drop)
        })?;
        let client = Client::clone(&cluster);
        let local = Local { control: proxy.endpoint(None)?, proxy, destinations, cluster };
        Ok(Self { client, local: Some(local.into()), namespace: namespace.clone(), made: Vec::new() })
    }

    pub(crate) fn deployed(kubeconfig: &Path, namespace: &str) -> anyhow::Result<Self> {
        let client = Client::connect(kubeconfig).with_context(|| format!("cannot use {}", kubeconfig.display()))?;
        Ok(Self { client, local: None, namespace: namespace.into(), made: Vec::new() })
    }

    pub(crate) fn create_namespaces(&mut self, workload: &Workload) -> anyhow::Result<()> {
        let namespace = |cluster| namespace_object(&workload.namespace(cluster), workload);
        self.create((0..workload.clusters).map(namespace).collect())?;
        in_parallel(workload.clusters, |cluster| self.client.apply(&workload.bystander(cluster)).map(drop))
    }

    pub(crate) fn create_applications(&mut self, workload: &Workload, repo_url: &str) -> anyhow::Result<()> {
        self.create(vec![workload.project(&self.namespace, repo_url)])?;
        let application = |app| {
            let endpoint = self.local.as_ref().map(|local| local.destinations[workload.cluster_of(app)].url());
            workload.application(app, &self.namespace, repo_url, endpoint.as_deref().unwrap_or(IN_CLUSTER))
        };
        self.create((0..workload.apps).map(application).collect())
    }

    fn create(&mut self, objects: Vec<Value>) -> anyhow::Result<()> {
        let created = in_parallel(objects.len(), |number| self.client.apply(&objects[number]).map(drop));
        if self.local.is_none() {
            self.made.extend(objects);
        }
        created
    }
}

impl Drop for Ground {
    /// Newest first, so that no application outlives its project or namespace.
    fn drop(&mut self) {
        for object in self.made.iter().rev() {
            if let Err(error) = self.client.delete(object)
                && !matches!(self.client.get(object), Ok(None))
            {
                eprintln!("cannot remove the {} {}: {error:#}", object["kind"], object["metadata"]["name"]);
            }
        }
    }
}

fn wait_until_served(client: &Client, crd: &Value) -> anyhow::Result<()> {
    let is_established = |condition: &Value| condition["type"] == "Established" && condition["status"] == "True";
    wait_for("a CRD is served", Duration::from_secs(300), || {
        let live = client.get(crd)?.unwrap_or_default();
        Ok(live["status"]["conditions"].as_array().into_iter().flatten().any(is_established).then_some(()))
    })
}

fn namespace_object(name: &str, workload: &Workload) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {LABEL: workload.name}}})
}

fn cluster_secret(namespace: &str, number: usize, endpoint: &Endpoint) -> Value {
    let name = format!("cluster-{number}");
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": namespace, "labels": {"argocd.argoproj.io/secret-type": "cluster"}},
        "stringData": {"name": name, "server": endpoint.url(), "config": endpoint.config().to_string()},
    })
}

/// The same for both fleets. `argocd-cm` has what Argo CD ships for the kinds that exist here.
fn settings(options: &Options) -> [Value; 3] {
    let object = |kind, name, data| {
        let metadata =
            json!({"name": name, "namespace": options.namespace, "labels": {"app.kubernetes.io/part-of": "argocd"}});
        json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data})
    };
    let exclusions = json!([
        {"apiGroups": ["", "discovery.k8s.io"], "kinds": ["Endpoints", "EndpointSlice"]},
        {"apiGroups": ["coordination.k8s.io"], "kinds": ["Lease"]},
        {"apiGroups": ["certificates.k8s.io"], "kinds": ["CertificateSigningRequest"]},
    ]);
    let argocd = json!({
        "resource.exclusions": exclusions.to_string(),
        "resource.customizations.ignoreResourceUpdates.all": "jsonPointers: [/status]",
    });
    let limits = json!({"perCluster": options.watch_limit, "perGroup": options.watch_limit});
    [
        object("ConfigMap", "argocd-cm", argocd),
        object("ConfigMap", "argosy-cm", json!({"watchLimits": limits.to_string()})),
        object("Secret", "argocd-secret", json!({})),
    ]
}
