//! Asks for the manifests of an application's sources.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use argosy_kubernetes::control::Config;
use argosy_model::settings::Tools;
use argosy_model::source::Source;
use argosy_proto::repo::{Application, Capabilities, RefSource, RenderRequest, RepositoryType, Summary};
use bytes::Bytes;
use futures::future::join_all;

use super::remote::{Remote, chart_repository};
use super::replicas::Reply;
use super::{Footprint, SourceError, Sources};

pub(super) type Digest = [u8; 32];

pub(crate) struct RenderInput<'a> {
    pub app_name: &'a str,
    pub instance_name: &'a str,
    pub project: &'a str,
    pub destination_namespace: &'a str,
    pub sources: &'a [Source],
    /// Resolved, one for each source.
    pub revisions: &'a [String],
    pub kube_version: &'a str,
    pub api_versions: &'a [String],
    /// Render anew, whatever is cached.
    pub hard: bool,
}

#[derive(Clone)]
pub(crate) struct Rendered {
    /// One for each source, in order.
    pub sources: Vec<RenderedSource>,
    /// Of all sources together, since one may read the files of another.
    pub footprint: Footprint,
}

/// The default is what a source with only a `ref` renders to.
#[derive(Clone, Default)]
pub(crate) struct RenderedSource {
    pub digest: Digest,
    pub source_type: String,
    /// Another cluster version or other APIs could give other manifests.
    pub uses_capabilities: bool,
    /// Objects as compact JSON, shared by all applications with this digest.
    pub manifests: Arc<[Bytes]>,
}

impl Sources {
    /// Renders each source. Manifests that `previous` already has are not sent again.
    pub(crate) async fn render(
        &self,
        input: RenderInput<'_>,
        previous: Option<&Rendered>,
    ) -> Result<Rendered, SourceError> {
        let (sources, revisions) = (input.sources.len(), input.revisions.len());
        if sources != revisions {
            return Err(SourceError::permanent(format!("{revisions} revisions were given for {sources} sources")));
        }
        let config = self.config.borrow().clone();
        let refs = ref_sources(&input, &config)?;
        let renders = (0..sources).map(|index| {
            let previous = previous.and_then(|previous| previous.sources.get(index));
            self.render_source(&input, index, &refs, &config, previous)
        });
        // Of several errors the first in order is reported, not the quickest, so that the message stays the same.
        let (sources, marks): (_, Vec<_>) = join_all(renders).await.into_iter().collect::<Result<_, _>>()?;
        Ok(Rendered { sources, footprint: marks.concat().into() })
    }

    /// Also returns its footprint.
    async fn render_source(
        &self,
        input: &RenderInput<'_>,
        index: usize,
        refs: &[RefSource],
        config: &Config,
        previous: Option<&RenderedSource>,
    ) -> Result<(RenderedSource, Vec<u32>), SourceError> {
        let source = &input.sources[index];
        let repository = Remote::of(source).repository(config, input.project)?;
        let only_ref =
            !source.reference.is_empty() && source.path.is_empty() && repository.r#type() == RepositoryType::Git;
        if only_ref && input.sources.len() > 1 {
            return Ok(Default::default());
        }
        let capabilities =
            || Capabilities { kube_version: input.kube_version.to_owned(), api_versions: input.api_versions.to_vec() };
        let is_helm = source.helm.is_some() || !source.chart.is_empty();
        let mut request = RenderRequest {
            repository: Some(repository),
            revision: input.revisions[index].clone(),
            source: serde_json::to_vec(source).map_err(|error| SourceError::permanent(error.to_string()))?.into(),
            refs: refs.to_vec(),
            application: Some(Application {
                name: input.app_name.to_owned(),
                instance_name: input.instance_name.to_owned(),
                project: input.project.to_owned(),
                destination_namespace: input.destination_namespace.to_owned(),
            }),
            capabilities: previous.map_or(is_helm, |previous| previous.uses_capabilities).then(capabilities),
            settings: tool_settings(&config.settings.tools),
            known_digest: previous.map(|previous| Bytes::copy_from_slice(&previous.digest)).unwrap_or_default(),
            hard_refresh: input.hard,
            chart_repositories: BTreeMap::new(),
        };
        let (summary, text) = loop {
            match self.servers.render(request.clone()).await? {
                Reply::Manifests(summary, text) => break (summary, text),
                Reply::Failed(failure) => return Err(failure.into()),
                Reply::CapabilitiesNeeded if request.capabilities.is_none() => {
                    request.capabilities = Some(capabilities())
                }
                Reply::ChartRepositoriesNeeded(names)
                    if names.iter().any(|name| !request.chart_repositories.contains_key(name)) =>
                {
                    for name in names {
                        let repository = chart_repository(&name, config, input.project)?;
                        request.chart_repositories.insert(name, repository);
                    }
                }
                Reply::CapabilitiesNeeded | Reply::ChartRepositoriesNeeded(_) => return Err(malformed_reply()),
            }
        };
        let digest = Digest::try_from(&*summary.digest).map_err(|_| malformed_reply())?;
        let manifests = match previous {
            Some(previous) if previous.digest == digest => previous.manifests.clone(),
            // A part of the manifests must never pass for all of them: the rest would be pruned.
            _ if text.len() as u64 != summary.size => return Err(malformed_reply()),
            _ => self.manifests.get_or_insert(digest, || split_objects(&text)),
        };
        let Summary { source_type, uses_capabilities, footprint, .. } = summary;
        Ok((RenderedSource { digest, source_type, uses_capabilities, manifests }, footprint))
    }
}

fn ref_sources(input: &RenderInput<'_>, config: &Config) -> Result<Vec<RefSource>, SourceError> {
    let mut names = BTreeSet::new();
    let named = input.sources.iter().zip(input.revisions).filter(|(source, _)| !source.reference.is_empty());
    named
        .map(|(source, revision)| {
            let name = &source.reference;
            if !name.chars().all(|each| each.is_ascii_alphanumeric() || matches!(each, '_' | '-')) {
                return Err(SourceError::permanent(format!("the ref {name:?} may hold only letters, digits, _ and -")));
            }
            if !names.insert(name) {
                return Err(SourceError::permanent(format!("more than one source has the ref {name:?}")));
            }
            let repository = Remote::of(source).repository(config, input.project)?;
            Ok(RefSource { name: name.clone(), repository: Some(repository), revision: revision.clone() })
        })
        .collect()
}

fn tool_settings(tools: &Tools) -> BTreeMap<String, String> {
    let settings = [
        ("kustomize.enable", tools.kustomize_enabled.to_string()),
        ("helm.enable", tools.helm_enabled.to_string()),
        ("jsonnet.enable", tools.jsonnet_enabled.to_string()),
        ("kustomize.buildOptions", tools.kustomize_build_options.clone()),
        ("helm.valuesFileSchemes", tools.helm_values_file_schemes.join(",")),
    ];
    settings.into_iter().map(|(key, value)| (key.to_owned(), value)).chain(tools.kustomize_versions.clone()).collect()
}

fn split_objects(text: &Bytes) -> Arc<[Bytes]> {
    text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).map(|line| text.slice_ref(line)).collect()
}

fn malformed_reply() -> SourceError {
    SourceError::away("the repo-server's reply is malformed")
}
