//! A call to a plugin generator.

use std::time::Duration;

use http::Method;
use http::header::AUTHORIZATION;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Asker, Failure, Request, Trust, credential, decode, url};
use crate::query::PluginQuery;

#[derive(Deserialize)]
struct Reply {
    output: Output,
}

#[derive(Deserialize)]
struct Output {
    /// May be null, which is how Go writes an empty list. If it were allowed to be absent, any reply could delete all.
    #[serde(deserialize_with = "Option::deserialize")]
    parameters: Option<Vec<Map<String, Value>>>,
}

pub(super) async fn fetch(query: &PluginQuery, asker: Asker<'_>) -> Result<Vec<Value>, Failure> {
    let name = &query.config_map;
    let config = asker.outside.config_map(asker.control_namespace, name).await?;
    let setting =
        |key: &str| config.get(key).map(|text| text.trim()).ok_or_else(|| format!("the ConfigMap {name} has no {key}"));
    let url = url(setting("baseUrl")?, &["api", "v1", "getparams.execute"])?;
    let reference = setting("token")?.strip_prefix('$');
    let reference =
        reference.ok_or_else(|| format!("the token in the ConfigMap {name} must be $KEY or $SECRET:KEY"))?;
    let (secret, key) = reference.split_once(':').unwrap_or(("argocd-secret", reference));
    let secret = asker.outside.secret(asker.control_namespace, secret).await?;
    let token = secret.data.get(key).ok_or_else(|| format!("the Secret {} has no key {key}", secret.name))?;

    let mut request = Request::new(Method::POST, url.clone(), Trust::default());
    request.headers.extend([credential(AUTHORIZATION, "Bearer ", token)?]);
    match setting("requestTimeout").map_or(Ok(0), str::parse::<u32>) {
        Ok(0) => {}
        Ok(seconds) => request.timeout = Duration::from_secs(seconds.into()),
        Err(_) => return Err(format!("requestTimeout in the ConfigMap {name} is not a number of seconds").into()),
    }
    let input = if query.parameters.is_empty() { json!({}) } else { json!({"parameters": query.parameters}) };
    request.body = json!({"applicationSetName": asker.set.name, "input": input}).to_string().into();
    let reply: Reply = decode(&url, request.send(asker.outside, &[]).await?.body())?;
    Ok(reply.output.parameters.into_iter().flatten().map(Value::from).collect())
}
