//! All projects, each with the rules of its global projects.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Project, ProjectSpec};
use crate::settings::GlobalProject;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProjectError {
    #[error("the project {0:?} does not exist")]
    NotFound(String),
    #[error("the project {name:?} cannot be read: {cause}")]
    Malformed { name: String, cause: String },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Projects(BTreeMap<String, Arc<Project>>);

impl Projects {
    /// A global project that does not exist adds nothing; one that is malformed spoils those that it applies to.
    pub fn new<'a>(projects: impl IntoIterator<Item = &'a Project>, globals: &[GlobalProject]) -> Self {
        let stored: BTreeMap<_, _> = projects.into_iter().map(|project| (&project.name, project)).collect();
        let complete = |own: &Project| {
            let mut project = own.clone();
            let applies =
                |rule: &&GlobalProject| rule.project_name != own.name && rule.label_selector.matches(&own.labels);
            for global in globals.iter().filter(applies).filter_map(|rule| stored.get(&rule.project_name)) {
                inherit(&mut project.spec, global.spec.clone());
                if let Some(cause) = &global.malformed {
                    project.malformed.get_or_insert(format!("in its global project {:?}, {cause}", global.name));
                }
            }
            (project.name.clone(), Arc::new(project))
        };
        Self(stored.values().copied().map(complete).collect())
    }

    /// Takes over the `Arc` of each project that is the same in `previous`, so that a change shows by pointer.
    pub fn share_unchanged(&mut self, previous: &Self) {
        for (name, project) in &mut self.0 {
            if let Some(old) = previous.0.get(name).filter(|old| *old == project) {
                *project = Arc::clone(old);
            }
        }
    }

    pub fn get(&self, name: &str) -> Result<&Arc<Project>, ProjectError> {
        let project = self.0.get(name).ok_or_else(|| ProjectError::NotFound(name.to_owned()))?;
        match &project.malformed {
            None => Ok(project),
            Some(cause) => Err(ProjectError::Malformed { name: name.to_owned(), cause: cause.clone() }),
        }
    }

    /// Every project, the malformed too.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Project>> {
        self.0.values()
    }
}

fn inherit(spec: &mut ProjectSpec, global: ProjectSpec) {
    spec.source_repos.extend(global.source_repos);
    spec.destinations.extend(global.destinations);
    spec.cluster_resource_whitelist.extend(global.cluster_resource_whitelist);
    spec.cluster_resource_blacklist.extend(global.cluster_resource_blacklist);
    if let Some(whitelist) = global.namespace_resource_whitelist.filter(|list| !list.is_empty()) {
        spec.namespace_resource_whitelist.get_or_insert_default().extend(whitelist);
    }
    spec.namespace_resource_blacklist.extend(global.namespace_resource_blacklist);
    spec.sync_windows.extend(global.sync_windows);
    spec.destination_service_accounts.extend(global.destination_service_accounts);
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn with_global(global: Value) -> Projects {
        let parse = |name, labels, spec| {
            let object = json!({"metadata": {"name": name, "labels": labels}, "spec": spec});
            Project::parse(object.to_string().as_bytes()).unwrap()
        };
        let stored = [
            parse("global", json!({"tier": "prod"}), global),
            parse("member", json!({"tier": "prod"}), json!({"sourceRepos": ["own"]})),
            parse("other", json!(null), json!(null)),
        ];
        let rules = json!([
            {"projectName": "absent"},
            {"projectName": "global", "labelSelector": {"matchLabels": {"tier": "prod"}}},
        ]);
        Projects::new(&stored, &serde_json::from_value::<Vec<_>>(rules).unwrap())
    }

    #[test]
    fn global_rules_reach_the_selected_projects() {
        let projects = with_global(json!({"sourceRepos": ["shared"], "sourceNamespaces": ["*"]}));
        let spec = |name| &projects.get(name).unwrap().spec;
        assert_eq!(spec("member").source_repos, ["own", "shared"]);
        assert_eq!(spec("global").source_repos, ["shared"]);
        assert_eq!(spec("other"), &ProjectSpec::default());
        assert!(spec("member").source_namespaces.is_empty() && spec("member").namespace_resource_whitelist.is_none());
        assert_eq!(projects.get("absent"), Err(ProjectError::NotFound("absent".into())));
    }

    #[test]
    fn a_malformed_project_harms_only_those_that_depend_on_it() {
        let projects = with_global(json!({"destinations": [{"server": 1}]}));
        for name in ["global", "member"] {
            assert!(projects.get(name).unwrap_err().to_string().contains("spec.destinations[0].server"));
        }
        assert!(projects.get("other").is_ok());
    }
}
