//! The two template languages. Every string is a template of its own, so a parameter cannot leave its field.

mod budget;
mod functions;
mod machine;
mod plain;
mod print;
mod program;
#[cfg(test)]
mod tests;
mod value;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use budget::Budget;
use functions::Patterns;
pub(crate) use functions::{base, directory, normalize, regex, slug};
use machine::Session;
use program::Program;
use serde_json::Value as Json;
use value::deep_copy;
pub(crate) use value::{Fields, Value, fields_of};

/// For all templates of a set together.
const TIME_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum TemplateError {
    /// The template names a parameter that is not there.
    #[error("{0}")]
    Missing(String),
    #[error("{0}")]
    Other(String),
}

impl From<String> for TemplateError {
    fn from(cause: String) -> Self {
        Self::Other(cause)
    }
}

impl From<&str> for TemplateError {
    fn from(cause: &str) -> Self {
        Self::Other(cause.to_owned())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum MissingKey {
    Invalid,
    Zero,
    Error,
}

/// Renders the templates of one set.
pub(crate) struct Templates {
    /// `None` in the plain language.
    go: Option<MissingKey>,
    programs: RefCell<HashMap<String, Rc<Program>>>,
    patterns: Patterns,
    deadline: Instant,
}

impl Templates {
    pub(crate) fn new(go: bool, options: &[String]) -> Result<Self, String> {
        let missing =
            options.iter().filter(|_| go).try_fold(MissingKey::Invalid, |_, option| match option.as_str() {
                "missingkey=invalid" | "missingkey=default" => Ok(MissingKey::Invalid),
                "missingkey=zero" => Ok(MissingKey::Zero),
                "missingkey=error" => Ok(MissingKey::Error),
                _ => Err(format!("goTemplateOptions: {option:?} is not an option")),
            })?;
        let deadline = Instant::now() + TIME_LIMIT;
        Ok(Self { go: go.then_some(missing), programs: RefCell::default(), patterns: Patterns::default(), deadline })
    }

    pub(crate) fn is_go(&self) -> bool {
        self.go.is_some()
    }

    pub(crate) fn with<'a>(&'a self, parameters: &'a Fields) -> Scope<'a> {
        let session = Session { budget: Budget::new(), patterns: &self.patterns, changed_maps: Vec::new() };
        Scope { templates: self, parameters, data: None, session }
    }

    fn program(&self, source: &str) -> Result<Rc<Program>, String> {
        if let Some(program) = self.programs.borrow().get(source) {
            return Ok(program.clone());
        }
        let program = Rc::new(Program::parse(source)?);
        self.programs.borrow_mut().insert(source.to_owned(), program.clone());
        Ok(program)
    }
}

/// One set of parameters, and the budget for all that is rendered with it.
pub(crate) struct Scope<'a> {
    templates: &'a Templates,
    parameters: &'a Fields,
    /// A copy, since a template may change it.
    data: Option<Value>,
    session: Session<'a>,
}

impl Scope<'_> {
    pub(crate) fn text(&mut self, template: &str) -> Result<String, TemplateError> {
        self.render(template, self.templates.go)
    }

    /// Leaves a Go template as it is if it names a parameter that a later generator may yet provide.
    pub(crate) fn text_if_complete(&mut self, template: &str) -> Result<String, TemplateError> {
        match self.render(template, self.templates.go.and(Some(MissingKey::Error))) {
            Err(TemplateError::Missing(_)) => Ok(template.to_owned()),
            outcome => outcome,
        }
    }

    /// Renders every string and every key. An error begins with the path of its field, from `path` on.
    pub(crate) fn json(&mut self, template: &Json, path: &str) -> Result<Json, String> {
        self.fields(template).map_err(|fault| format!("{path}{fault}"))
    }

    fn fields(&mut self, template: &Json) -> Result<Json, String> {
        Ok(match template {
            Json::String(text) => self.text(text).map_err(|error| format!(": {error}"))?.into(),
            Json::Array(items) => {
                let item = |(index, item)| self.fields(item).map_err(|fault| format!("[{index}]{fault}"));
                items.iter().enumerate().map(item).collect::<Result<_, _>>()?
            }
            Json::Object(fields) => {
                let field = |(key, item): (&String, _)| {
                    let name = self.text(key).map_err(|error| format!(".{key}: {error}"))?;
                    Ok((name, self.fields(item).map_err(|fault| format!(".{key}{fault}"))?))
                };
                Json::Object(fields.iter().map(field).collect::<Result<_, String>>()?)
            }
            other => other.clone(),
        })
    }

    fn render(&mut self, template: &str, go: Option<MissingKey>) -> Result<String, TemplateError> {
        if !template.contains("{{") {
            return Ok(template.to_owned());
        }
        if Instant::now() > self.templates.deadline {
            return Err(format!("the set's templates took more than {} s", TIME_LIMIT.as_secs()).into());
        }
        let text = match go {
            None => plain::render(template, self.parameters)?,
            Some(missing) => {
                let data = self.data.get_or_insert_with(|| deep_copy(self.parameters).into());
                machine::run(&*self.templates.program(template)?, data, missing, &mut self.session)?
            }
        };
        self.session.budget.spend(text.len())?;
        Ok(text)
    }
}
