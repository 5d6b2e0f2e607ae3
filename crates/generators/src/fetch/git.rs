//! Folders, and the objects in files.

use argosy_model::yaml;
use serde_json::{Value, json};

use super::Outside;
use crate::query::{Answer, GitQuery, Globbing};

pub(super) async fn fetch(
    query: &GitQuery,
    outside: &dyn Outside,
    last: &mut Option<(String, Answer)>,
) -> Result<Answer, String> {
    let commit = outside.resolve(&query.at).await?;
    if let Some((_, answer)) = last.as_ref().filter(|(known, _)| *known == commit) {
        return Ok(answer.clone());
    }
    let mut items = Vec::new();
    for (path, content) in outside.browse(query, &commit).await? {
        if let Globbing::Folders { .. } = query.globbing {
            items.push(json!({"path": path}));
        } else {
            let objects = objects(&content).map_err(|cause| format!("{path}: {cause}"))?;
            items.extend(objects.into_iter().map(|content| json!({"path": path, "content": content})));
        }
    }
    Ok(last.insert((commit, items.into())).1.clone())
}

/// As in Argo CD, only the first document counts, and an empty file is one empty object.
fn objects(content: &[u8]) -> Result<Vec<Value>, String> {
    let first = yaml::documents(content).map_err(|error| error.to_string())?.into_iter().next();
    let objects = match first.map_or(json!({}), |document| document.value) {
        Value::Array(items) => items,
        one => vec![one],
    };
    if objects.iter().all(Value::is_object) { Ok(objects) } else { Err("expected a map or a list of maps".to_owned()) }
}
