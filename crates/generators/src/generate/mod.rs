//! From a set to its Applications: `tree` walks the generators, `leaves` makes the parameters of each kind, and
//! `application` fills the template with them.

mod application;
mod leaves;
mod parameters;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use argosy_model::cluster::Clusters;
use argosy_model::settings::SetSettings;
use serde_json::Value as Json;

use crate::query::{Answer, Query};
use crate::set::Spec;
use crate::template::Templates;

const MOST_APPLICATIONS: usize = 50_000;
const MOST_BYTES: usize = 256 << 20;

/// The latest answer to each query, or why there is none.
pub type Answers = HashMap<Query, Result<Answer, String>>;

pub struct Surroundings<'a> {
    pub settings: &'a SetSettings,
    /// `None` makes a set that needs them wait.
    pub clusters: Option<&'a Clusters>,
    pub answers: &'a Answers,
}

#[derive(Debug)]
pub struct Generation {
    /// `None` until the queries in `asked` that have no answer get one. Their answers may raise further queries.
    pub outcome: Option<Result<Generated, Fault>>,
    /// With the interval at which each wants renewing. `Duration::MAX` is never.
    pub asked: HashMap<Query, Duration>,
    pub uses_clusters: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Generated {
    /// By name, each as JSON with `metadata` and `spec`. The namespace is the set's, and is left out.
    pub applications: BTreeMap<String, Box<str>>,
    /// Why some were left out: their names are repeated or invalid. The template is then at fault.
    pub rejected: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub stage: Stage,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Parameters,
    Template,
}

/// Why a generator has no parameters.
#[derive(Debug)]
enum Stop {
    Waiting,
    Failed(String),
}

impl<T: Into<String>> From<T> for Stop {
    fn from(message: T) -> Self {
        Self::Failed(message.into())
    }
}

impl Stop {
    fn within(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Waiting => self,
            Self::Failed(message) => Self::Failed(format!("{place}{message}")),
        }
    }
}

/// Goes through all of `outcomes`, so that every query is asked. A failure says more than a wait.
fn all<T>(outcomes: impl Iterator<Item = Result<T, Stop>>) -> Result<Vec<T>, Stop> {
    let (mut values, mut stop) = (Vec::new(), None);
    for outcome in outcomes {
        match (outcome, &stop) {
            (Ok(value), _) => values.push(value),
            (Err(_), Some(Stop::Failed(_))) => {}
            (Err(new), _) => stop = Some(new),
        }
    }
    stop.map_or(Ok(values), Err)
}

struct Run<'a> {
    spec: &'a Spec,
    world: &'a Surroundings<'a>,
    templates: &'a Templates,
    asked: HashMap<Query, Duration>,
    uses_clusters: bool,
    /// How many parameters have been made, at all levels.
    made: usize,
}

pub fn generate(spec: &Spec, world: &Surroundings) -> Generation {
    let templates = match Templates::new(spec.go_template, &spec.go_template_options) {
        Ok(templates) => templates,
        Err(message) => {
            let outcome = Some(Err(Fault { stage: Stage::Template, message }));
            return Generation { outcome, asked: HashMap::new(), uses_clusters: false };
        }
    };
    let mut run = Run { spec, world, templates: &templates, asked: HashMap::new(), uses_clusters: false, made: 0 };
    let outcome = match run.top_level() {
        Ok(batches) => Some(run.render(&batches).map_err(|message| Fault { stage: Stage::Template, message })),
        Err(Stop::Failed(message)) => Some(Err(Fault { stage: Stage::Parameters, message })),
        Err(Stop::Waiting) => None,
    };
    Generation { outcome, asked: run.asked, uses_clusters: run.uses_clusters }
}

impl Run<'_> {
    fn render(&self, batches: &[tree::Batch]) -> Result<Generated, String> {
        let (mut generated, mut repeated, mut bytes) = (Generated::default(), BTreeSet::new(), 0);
        for batch in batches {
            let template = application::template(&batch.template, &self.spec.template);
            for (index, parameters) in batch.parameters.iter().enumerate() {
                let app = application::render(&template, self.spec, &mut self.templates.with(parameters))
                    .map_err(|cause| format!("element {} of {}: {cause}", index + 1, batch.place))?;
                let (name, text) = (app["metadata"]["name"].as_str().unwrap_or_default(), Json::to_string(&app));
                bytes += text.len();
                if bytes > MOST_BYTES || generated.applications.len() == MOST_APPLICATIONS {
                    return Err(format!("more than {MOST_APPLICATIONS} Applications or {} MiB", MOST_BYTES >> 20));
                } else if !application::is_valid_name(name) {
                    generated.rejected.insert(format!("{name:.300?} is not a valid name for an Application"));
                } else if generated.applications.insert(name.to_owned(), text.into()).is_some() {
                    repeated.insert(name.to_owned());
                }
            }
        }
        for name in repeated {
            generated.applications.remove(&name);
            generated.rejected.insert(format!("the set contains applications with duplicate name: {name}"));
        }
        Ok(generated)
    }
}
