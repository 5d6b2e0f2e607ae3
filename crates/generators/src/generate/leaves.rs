//! The parameters of each kind of generator that holds no others.

use std::collections::BTreeMap;
use std::time::Duration;

use argosy_model::cluster::{Cluster, Clusters, IN_CLUSTER_NAME, IN_CLUSTER_SERVER};
use argosy_model::secret::TYPE_LABEL;
use argosy_model::yaml;
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use super::parameters::{named, shaped};
use super::tree::selector;
use super::{Run, Stop};
use crate::json::read;
use crate::query::{Answer, GitQuery, GitRevision, Globbing, PluginQuery, Query, fields};
use crate::template::{Fields, Value, base, directory, fields_of, normalize};

const API_INTERVAL: Duration = Duration::from_secs(30 * 60);
const MOST_QUERIES: usize = 10_000;
const UNSUPPORTED_PROVIDERS: [&str; 5] =
    ["bitbucket", "bitbucketServer", "azureDevOps", "azuredevops", "awsCodeCommit"];

fields! {
    struct List {
        elements: Vec<Map<String, Json>>,
        elements_yaml: String,
    }
}

fields! {
    struct ClusterList {
        selector: Json,
        flat_list: bool,
    }
}

fields! {
    struct Git {
        #[serde(rename = "repoURL")]
        repo_url: String,
        revision: String,
        directories: Vec<Pattern>,
        files: Vec<Pattern>,
        path_param_prefix: String,
    }
}

fields! {
    struct Pattern {
        path: String,
        exclude: bool,
    }
}

fields! {
    struct Plugin {
        config_map_ref: Name,
        input: Input,
    }
}

fields! {
    struct Name {
        name: String,
    }
}

fields! {
    struct Input {
        parameters: Map<String, Json>,
    }
}

type Values = BTreeMap<String, String>;
type Parameters = Result<Vec<Fields>, Stop>;

impl<'a> Run<'a> {
    pub(super) fn leaf(&mut self, kind: &str, mut body: Map<String, Json>) -> Parameters {
        if kind == "list" {
            return self.list(read(body.into(), "")?);
        }
        let mut take = |name: &str| body.remove(name).unwrap_or_default();
        let values = read::<Option<Values>>(take("values"), ".values")?.unwrap_or_default();
        let seconds: Option<i64> = read(take("requeueAfterSeconds"), ".requeueAfterSeconds")?;
        let interval = seconds.map(|seconds| Duration::from_secs(seconds.max(0).unsigned_abs()));
        let body = Json::from(body);
        let parameters = match kind {
            "clusters" => return self.clusters(&read(body, "")?, &values),
            "clusterDecisionResource" => return self.decisions(Query::Decisions(read(body, "")?), interval, &values),
            "git" => self.git(read(body, "")?, interval)?,
            "plugin" => self.plugin(read(body, "")?, interval)?,
            "pullRequest" => self.hosted(Query::PullRequests(read(supported(body)?, "")?), interval)?,
            "scmProvider" => self.hosted(Query::Repositories(read(supported(body)?, "")?), interval)?,
            _ => return Err(": no such generator".into()),
        };
        parameters.into_iter().map(|fields| self.with_values(fields, &values)).collect()
    }

    fn ask(&mut self, query: Query, interval: Duration) -> Result<Answer, Stop> {
        if self.asked.len() >= MOST_QUERIES && !self.asked.contains_key(&query) {
            return Err(format!(": more than {MOST_QUERIES} different queries").into());
        }
        let answer = self.world.answers.get(&query);
        let shortest = self.asked.entry(query).or_insert(Duration::MAX);
        if !interval.is_zero() {
            *shortest = interval.min(*shortest);
        }
        answer.ok_or(Stop::Waiting)?.clone().map_err(|message| format!(": {message}").into())
    }

    fn registry(&mut self) -> Result<&'a Clusters, Stop> {
        self.uses_clusters = true;
        self.world.clusters.ok_or(Stop::Waiting)
    }

    /// Values see the generator's parameters, but not each other.
    fn with_values(&self, fields: Fields, values: &Values) -> Result<Fields, Stop> {
        let mut rendered = values.clone();
        let mut scope = self.templates.with(&fields);
        for (key, text) in &mut rendered {
            *text = scope.text(text).map_err(|error| format!(".values.{key}: {error}"))?;
        }
        drop(scope);
        Ok(self.with_literal_values(fields, &rendered))
    }

    fn with_literal_values(&self, mut fields: Fields, values: &Values) -> Fields {
        if !values.is_empty() {
            fields.extend(shaped(named([("values", Value::text_map(values))]), self.templates.is_go()));
        }
        fields
    }

    fn list(&self, List { elements, elements_yaml }: List) -> Parameters {
        let is_text = |(key, value): (&String, &Json)| match key.as_str() {
            "values" => value.as_object().is_some_and(|values| values.values().all(Json::is_string)),
            _ => value.is_string(),
        };
        let go = self.templates.is_go();
        if let Some(index) = elements.iter().position(|element| !go && !element.iter().all(is_text)) {
            return Err(format!(".elements[{index}]: without goTemplate, every value must be a string").into());
        }
        let more: Option<Vec<Map<_, _>>> =
            yaml::parse(&elements_yaml).map_err(|error| format!(".elementsYaml: {error}"))?;
        let elements = elements.iter().map(|element| shaped(fields_of(element), go));
        Ok(elements.chain(more.iter().flatten().map(fields_of)).collect())
    }

    fn clusters(&mut self, list: &ClusterList, values: &Values) -> Parameters {
        let selector = selector(&list.selector, ".selector")?;
        check_label_values(&list.selector)?;
        let mut by_name = BTreeMap::new();
        let registered = self.registry()?.registered();
        for (server, cluster) in registered {
            let mut labels = cluster.labels.clone();
            labels.insert(TYPE_LABEL.to_owned(), "cluster".to_owned());
            if selector.matches(&labels) {
                let mut metadata = named([
                    ("labels", Value::text_map(labels)),
                    ("annotations", Value::text_map(&cluster.annotations)),
                ]);
                metadata.retain(|_, map| map.is_true());
                let mut fields = cluster_fields(cluster, server);
                fields.insert("metadata".to_owned(), metadata.into());
                by_name.entry(&cluster.name).or_insert(shaped(fields, self.templates.is_go()));
            }
        }
        let mut found: Vec<_> = by_name.into_values().collect();
        if selector.is_empty() && registered.iter().all(|(_, cluster)| cluster.server != IN_CLUSTER_SERVER) {
            found.push(cluster_fields(&Cluster::in_cluster(), IN_CLUSTER_SERVER));
        }
        let found = found.into_iter().map(|fields| self.with_values(fields, values)).collect::<Result<Vec<_>, _>>()?;
        Ok(if list.flat_list { vec![named([("clusters", Value::list(found))])] } else { found })
    }

    /// A decision for a cluster that is not registered is left out.
    fn decisions(&mut self, query: Query, interval: Option<Duration>, values: &Values) -> Parameters {
        let (answer, registry) =
            (self.ask(query, interval.unwrap_or(self.world.settings.requeue_after)), self.registry());
        let (answer, registered) = (answer?, registry?.registered());
        let mut servers: BTreeMap<_, _> = registered.iter().rev().map(|(_, it)| (&*it.name, &*it.server)).collect();
        if !servers.values().any(|server| *server == IN_CLUSTER_SERVER) {
            servers.entry(IN_CLUSTER_NAME).or_insert(IN_CLUSTER_SERVER);
        }
        let decided = answer.iter().filter_map(|item| {
            let (name, server) = servers.get_key_value(item["cluster"].as_str()?)?;
            let mut fields = named([("name", (*name).into()), ("server", (*server).into())]);
            let text = |value: &Json| if value.is_i64() { value.to_string() } else { Value::from(value).to_string() };
            fields.extend(item["decision"].as_object()?.iter().map(|(key, value)| (key.clone(), text(value).into())));
            Some(self.with_literal_values(fields, values))
        });
        Ok(decided.collect())
    }

    fn git(&mut self, git: Git, interval: Option<Duration>) -> Parameters {
        let (settings, go) = (self.world.settings, self.templates.is_go());
        let (patterns, globbing) = match (git.directories.is_empty(), git.files.is_empty()) {
            (true, true) => return Err(": neither directories nor files".into()),
            (false, _) => (&git.directories, Globbing::Folders { hidden: settings.hidden_directories }),
            _ => (&git.files, if settings.new_file_globbing { Globbing::Doublestar } else { Globbing::Pathspec }),
        };
        let [include, exclude] = [false, true]
            .map(|exclude| patterns.iter().filter(|it| it.exclude == exclude).map(|it| it.path.clone()).collect());
        let project = self.spec.template["spec"]["project"].as_str().filter(|name| !name.contains("{{"));
        let at =
            GitRevision { url: git.repo_url, revision: git.revision, project: project.unwrap_or_default().to_owned() };
        let query = Query::Git(GitQuery { at, globbing, include, exclude });
        let answer = self.ask(query, interval.unwrap_or(settings.requeue_after))?;
        let parameters = answer.iter().map(|item| {
            let (path, content) = (item["path"].as_str().unwrap_or_default(), item["content"].as_object());
            let mut fields = shaped(content.map(fields_of).unwrap_or_default(), go);
            fields.extend(path_fields(path, content.is_some(), &git.path_param_prefix, go));
            fields
        });
        Ok(parameters.collect())
    }

    fn plugin(&mut self, Plugin { config_map_ref, input }: Plugin, interval: Option<Duration>) -> Parameters {
        let generator = Value::from(&json!({"input": {"parameters": input.parameters}}));
        let query = Query::Plugin(PluginQuery { config_map: config_map_ref.name, parameters: input.parameters });
        let answer = self.ask(query, interval.unwrap_or(API_INTERVAL))?;
        let parameters = answer.iter().filter_map(Json::as_object).map(|item| {
            let mut fields = shaped(fields_of(item), self.templates.is_go());
            fields.insert("generator".to_owned(), generator.clone());
            fields
        });
        Ok(parameters.collect())
    }

    fn hosted(&mut self, query: Query, interval: Option<Duration>) -> Parameters {
        let answer = self.ask(query, interval.unwrap_or(API_INTERVAL))?;
        let parameters = answer.iter().filter_map(Json::as_object).map(|item| {
            let mut fields = fields_of(item);
            fields.retain(|_, value| self.templates.is_go() || value.as_text().is_some());
            let id = item.get("repository_id").and_then(Json::as_i64);
            fields.extend(id.map(|id| ("repository_id".to_owned(), Value::Long(id))));
            fields
        });
        Ok(parameters.collect())
    }
}

fn supported(body: Json) -> Result<Json, String> {
    match UNSUPPORTED_PROVIDERS.into_iter().find(|provider| !body[provider].is_null()) {
        Some(provider) => Err(format!(".{provider}: not supported; Argosy has github, gitlab and gitea")),
        None => Ok(body),
    }
}

/// A value that no label can have, such as what a missing parameter leaves, must not pass for one that none has.
fn check_label_values(selector: &Json) -> Result<(), String> {
    let expressions = selector["matchExpressions"].as_array().into_iter().flatten();
    let listed = expressions.filter_map(|expression| expression["values"].as_array()).flatten();
    let exact = selector["matchLabels"].as_object().into_iter().flat_map(|labels| labels.values());
    for value in exact.chain(listed).filter_map(Json::as_str) {
        if value.len() > 63 || !value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(format!(".selector: {value:?} cannot be the value of a label"));
        }
    }
    Ok(())
}

fn cluster_fields(cluster: &Cluster, server: &str) -> Fields {
    named([
        ("name", cluster.name.as_str().into()),
        ("nameNormalized", normalize(&cluster.name).into()),
        ("server", server.into()),
        ("project", cluster.project.as_str().into()),
    ])
}

fn path_fields(path: &str, is_file: bool, prefix: &str, go: bool) -> Fields {
    let folder = if is_file { directory(path) } else { path.to_owned() };
    let mut parts = Fields::new();
    for (name, text) in [("basename", base(&folder))].into_iter().chain(is_file.then(|| ("filename", base(path)))) {
        parts.extend([(name.to_owned(), text.into()), (format!("{name}Normalized"), normalize(text).into())]);
    }
    if go {
        parts.extend(named([("path", folder.as_str().into()), ("segments", Value::list(folder.split('/')))]));
        let fields = named([("path", parts.into())]);
        return if prefix.is_empty() { fields } else { named([(prefix, fields.into())]) };
    }
    let root = if prefix.is_empty() { "path".to_owned() } else { format!("{prefix}.path") };
    let segments = folder.split('/').enumerate().map(|(index, name)| (format!("{root}[{index}]"), name.into()));
    let parts = parts.into_iter().map(|(name, text)| (format!("{root}.{name}"), text));
    parts.chain(segments).chain([(root.clone(), folder.as_str().into())]).collect()
}
