//! Reads what each provider's webhooks say about a repository.

#[cfg(test)]
mod tests;

use argosy_model::json::items;
use argosy_proto::coordinator::RepositoryEvent;
use argosy_proto::coordinator::RepositoryEventKind::{self, PullRequest, Push};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::provider::Provider;

/// Parsed JSON takes many times the memory of its text, so a larger part of a body counts as absent.
const PART_BYTES: usize = 1 << 20;
/// An event is kept, and sent to every shard.
const TEXT_BYTES: usize = 512;
const LIST_LENGTH: usize = 16;

/// The parts that matter, of all providers. Lists of commits and files are skipped.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    #[serde(rename = "ref")]
    reference: Part,
    action: Part,
    object_kind: Part,
    #[serde(rename = "eventType")]
    event_type: Part,
    repository: Part,
    project: Part,
    resource: Part,
    push: Part,
    changes: Part,
    #[serde(rename = "pullRequest")]
    pull_request: Part,
    package: Part,
}

#[derive(Default)]
struct Part(Value);

impl<'de> Deserialize<'de> for Part {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Some(<&RawValue>::deserialize(deserializer)?.get()).filter(|text| text.len() <= PART_BYTES);
        Ok(Self(text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()))
    }
}

/// `name` is the event's, from its header. `None` for an event of no interest, such as a ping.
pub(super) fn read(provider: Provider, name: &str, body: &[u8]) -> Result<Option<RepositoryEvent>, &'static str> {
    // GitHub and Gitea can be set to send a form.
    let form = body.starts_with(b"payload=").then(|| url::form_urlencoded::parse(body).next()).flatten();
    let json = form.as_ref().map_or(body, |(_, json)| json.as_bytes());
    let payload: Payload = serde_json::from_slice(json).map_err(|_| "the body is not a JSON object")?;
    let event = match provider {
        Provider::GitHub if name == "package" => github_package(&payload),
        Provider::GitHub | Provider::Gitea => github(name, &payload),
        Provider::GitLab => gitlab(&payload),
        Provider::BitbucketCloud => bitbucket_cloud(name, &payload),
        Provider::BitbucketServer => bitbucket_server(name, &payload),
        Provider::AzureDevOps => azure_devops(&payload),
    };
    if event.as_ref().is_some_and(|event| event.urls.is_empty()) {
        Err("the body names no repository")
    } else {
        Ok(event)
    }
}

fn github(
    name: &str,
    Payload { reference, action, repository: Part(repository), .. }: &Payload,
) -> Option<RepositoryEvent> {
    let kind = match name {
        "push" => Push,
        // Gitea reports no push for a branch that is deleted.
        "delete" => Push,
        "pull_request" if !["assigned", "review_requested"].contains(&text(&action.0)) => PullRequest,
        _ => return None,
    };
    Some(RepositoryEvent {
        full_name: text(&repository["full_name"]).into(),
        branches: branches([&reference.0]),
        default_branch: text(&repository["default_branch"]).into(),
        ..about(kind, ["html_url", "clone_url", "ssh_url"].map(|field| &repository[field]))
    })
}

fn github_package(Payload { action, package: Part(package), .. }: &Payload) -> Option<RepositoryEvent> {
    let full_name = format!("{}/{}", text(&package["owner"]["login"]), text(&package["name"]));
    let event = RepositoryEvent { urls: vec![format!("oci://ghcr.io/{full_name}")], full_name, ..<_>::default() };
    (action.0 == "published" && text(&package["package_type"]).eq_ignore_ascii_case("container")).then_some(event)
}

/// System hooks have another header, and the same body.
fn gitlab(Payload { reference, object_kind, project: Part(project), .. }: &Payload) -> Option<RepositoryEvent> {
    let kind = match text(&object_kind.0) {
        "push" | "tag_push" => Push,
        "merge_request" => PullRequest,
        _ => return None,
    };
    Some(RepositoryEvent {
        full_name: text(&project["path_with_namespace"]).into(),
        id: project["id"].as_u64().map(|id| id.to_string()).unwrap_or_default(),
        branches: branches([&reference.0]),
        default_branch: text(&project["default_branch"]).into(),
        ..about(kind, ["web_url", "git_http_url", "git_ssh_url"].map(|field| &project[field]))
    })
}

fn bitbucket_cloud(
    name: &str,
    Payload { repository: Part(repository), push, .. }: &Payload,
) -> Option<RepositoryEvent> {
    let kind = match name.split_once(':')? {
        ("repo", "push") => Push,
        ("pullrequest", "created" | "updated" | "fulfilled" | "rejected") => PullRequest,
        _ => return None,
    };
    let refs: Vec<Value> = (items(&push.0["changes"]).iter())
        .map(|change| if change["new"].is_null() { &change["old"] } else { &change["new"] })
        .map(|state| (state["type"] == "branch").then(|| format!("refs/heads/{}", text(&state["name"]))).into())
        .collect();
    Some(RepositoryEvent {
        full_name: text(&repository["full_name"]).into(),
        branches: branches(&refs),
        ..about(kind, [&repository["links"]["html"]["href"]])
    })
}

fn bitbucket_server(name: &str, payload: &Payload) -> Option<RepositoryEvent> {
    let (kind, repository) = match name.split_once(':')? {
        ("repo", "refs_changed") | ("mirror", "repo_synchronized") => (Push, &payload.repository.0),
        ("pr", "opened" | "from_ref_updated" | "modified" | "merged" | "declined" | "deleted") => {
            (PullRequest, &payload.pull_request.0["toRef"]["repository"])
        }
        _ => return None,
    };
    Some(RepositoryEvent {
        full_name: format!("{}/{}", text(&repository["project"]["key"]), text(&repository["slug"])),
        branches: branches(items(&payload.changes.0).iter().map(|change| &change["ref"]["id"])),
        ..about(kind, items(&repository["links"]["clone"]).iter().map(|link| &link["href"]))
    })
}

fn azure_devops(Payload { event_type, resource: Part(resource), .. }: &Payload) -> Option<RepositoryEvent> {
    let kind = match text(&event_type.0) {
        "git.push" => Push,
        "git.pullrequest.created" | "git.pullrequest.updated" | "git.pullrequest.merged" => PullRequest,
        _ => return None,
    };
    let repository = &resource["repository"];
    Some(RepositoryEvent {
        full_name: format!("{}/{}", text(&repository["project"]["name"]), text(&repository["name"])),
        branches: branches(items(&resource["refUpdates"]).iter().map(|update| &update["name"])),
        default_branch: branches([&repository["defaultBranch"]]).concat(),
        ..about(kind, ["remoteUrl", "sshUrl"].map(|field| &repository[field]))
    })
}

fn about<'a>(kind: RepositoryEventKind, urls: impl IntoIterator<Item = &'a Value>) -> RepositoryEvent {
    let urls = urls.into_iter().map(text).filter(|url| !url.is_empty()).take(LIST_LENGTH).map(String::from).collect();
    RepositoryEvent { kind: kind.into(), urls, ..RepositoryEvent::default() }
}

/// Empty, which stands for any ref, unless all are branches and they are few.
fn branches<'a>(refs: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let names = refs.into_iter().map(|name| text(name).strip_prefix("refs/heads/").map(String::from));
    names.collect::<Option<Vec<_>>>().filter(|names| names.len() <= LIST_LENGTH).unwrap_or_default()
}

fn text(value: &Value) -> &str {
    value.as_str().filter(|text| text.len() <= TEXT_BYTES).unwrap_or_default()
}
