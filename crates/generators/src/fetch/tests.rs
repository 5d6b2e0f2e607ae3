use argosy_model::settings::Settings;
use futures::FutureExt;
use parking_lot::Mutex;
use serde_json::json;

use super::*;
use crate::json::read;
use crate::query::{Globbing, PluginQuery};

const API: &str = "https://scm.invalid";

/// A status, headers and a body, by the path and query that they answer. Anything else is not found.
type Replies = BTreeMap<String, (u16, Vec<(&'static str, String)>, Value)>;

#[derive(Default)]
struct Scripted {
    replies: Replies,
    settings: Settings,
    /// Files, or the objects of a list.
    items: Vec<Value>,
    seen: Mutex<Vec<Request>>,
}

fn ready<'a, T: Send + 'a>(value: T) -> BoxFuture<'a, Result<T, String>> {
    std::future::ready(Ok(value)).boxed()
}

impl Outside for Scripted {
    fn resolve<'a>(&'a self, _: &'a GitRevision) -> BoxFuture<'a, Result<String, String>> {
        ready("commit".to_owned())
    }

    fn browse<'a>(&'a self, _: &'a GitQuery, _: &'a str) -> BoxFuture<'a, Result<Vec<(String, Bytes)>, String>> {
        ready(self.items.iter().map(|text| ("a.yaml".to_owned(), text.as_str().unwrap().to_owned().into())).collect())
    }

    fn secret<'a>(&'a self, namespace: &'a str, name: &'a str) -> BoxFuture<'a, Result<Secret, String>> {
        ready(Secret { data: [("token".to_owned(), format!("{namespace}.{name}\n"))].into(), ..Secret::default() })
    }

    fn config_map<'a>(&'a self, _: &'a str, _: &'a str) -> BoxFuture<'a, Result<BTreeMap<String, String>, String>> {
        let data = json!({"baseUrl": API, "token": "$token", "apiVersion": "a/v1", "kind": "b", "matchKey": "cluster"});
        ready(read(data, "").unwrap())
    }

    fn list<'a>(&'a self, _: &'a str, _: &'a str) -> BoxFuture<'a, Result<Vec<Value>, String>> {
        ready(self.items.clone())
    }

    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response<Bytes>, String>> {
        let target = request.url.as_str().strip_prefix(API).expect("a request to another host");
        let (status, headers, body) = self.replies.get(target).cloned().unwrap_or((404, Vec::new(), json!({})));
        let response = if request.headers.contains_key("if-none-match") {
            Response::builder().status(304).body(Bytes::new())
        } else {
            let response =
                headers.into_iter().fold(Response::builder(), |response, (name, value)| response.header(name, value));
            response.status(status).body(body.to_string().into())
        };
        self.seen.lock().push(request);
        ready(response.unwrap())
    }
}

impl Scripted {
    fn replying<const N: usize>(replies: [(&str, Value); N]) -> Self {
        let replies = replies.map(|(target, body)| (target.to_owned(), (200, Vec::new(), body)));
        Self { replies: replies.into(), ..Self::default() }
    }

    fn run_with(&self, query: &Query, namespace: &str, notes: &mut Notes) -> Result<Answer, Failure> {
        let set = AppKey { namespace: namespace.to_owned(), name: "set".to_owned() };
        let asker = Asker { set: &set, control_namespace: "control", settings: &self.settings.sets, outside: self };
        fetch(query, asker, notes).now_or_never().unwrap()
    }

    /// The named fields of each item, joined by spaces.
    fn run(&self, query: &Query, fields: &str) -> Result<Vec<String>, String> {
        let answer = self.run_with(query, "control", &mut Notes::default()).map_err(|failure| failure.message)?;
        let show = |item: &Value| {
            fields.split(' ').map(|field| item[field].to_string().replace('"', "")).collect::<Vec<_>>().join(" ")
        };
        Ok(answer.iter().map(show).collect())
    }

    fn header(&self, name: &str) -> String {
        self.seen.lock()[0].headers[name].to_str().unwrap().to_owned()
    }
}

/// `provider` with its `fields`, the scripted API and a token, and the generator's `others`.
fn hosted<T: DeserializeOwned>(provider: &str, mut fields: Value, mut others: Value) -> T {
    (fields["api"], fields["tokenRef"]) = (API.into(), json!({"secretName": "scm", "key": "token"}));
    others[provider] = fields;
    read(others, "").unwrap()
}

fn pulls_of(provider: &str, others: Value) -> Query {
    Query::PullRequests(hosted(provider, json!({"owner": "o", "repo": "r", "labels": ["try"]}), others))
}

fn pull(number: u32, label: &str) -> Value {
    let (head, base) = (json!({"ref": format!("fix/{number}"), "sha": "0123456789"}), json!({"ref": "main"}));
    json!({"number": number, "title": "t", "head": head, "base": base, "labels": [{"name": label}], "user": null})
}

const PULLS: &str = "/api/v3/repos/o/r/pulls?state=open&per_page=100";

#[test]
fn pages_are_followed_on_the_same_host_and_revalidated_by_etag() {
    let second = format!("{PULLS}&page=2");
    let mut host =
        Scripted::replying([(PULLS, json!([pull(3, "try"), pull(2, "other")])), (&second, json!([pull(1, "try")]))]);
    let link = "<https://elsewhere.invalid/x?page=1>; rel=\"prev\", <https://elsewhere.invalid/x?per_page=9&page=2>; rel=\"next\"";
    host.replies.get_mut(PULLS).unwrap().1 = vec![("link", link.to_owned()), ("etag", "\"1\"".to_owned())];
    let query = pulls_of("github", json!({}));
    assert_eq!(
        host.run(&query, "number branch_slug head_short_sha_7").unwrap(),
        ["1 fix-1 0123456", "3 fix-3 0123456"]
    );
    assert_eq!(host.header("authorization"), "Bearer control.scm");

    let mut notes = Notes::default();
    let [first, again] = [(); 2].map(|()| host.run_with(&query, "control", &mut notes).unwrap());
    let conditional: Vec<_> =
        host.seen.lock().iter().map(|request| request.headers.contains_key("if-none-match")).collect();
    assert_eq!((first, &conditional[2..]), (again, &[false, false, true, false][..]));

    host.replies.remove(&second);
    let lenient = pulls_of("github", json!({"continueOnRepoNotFoundError": true}));
    assert!(host.run(&lenient, "number").unwrap_err().contains("a page of"));
    host.replies.clear();
    assert_eq!((host.run(&lenient, "number"), host.run(&query, "number").is_err()), (Ok(Vec::new()), true));
}

#[test]
fn gitea_and_gitlab_have_their_own_paths_and_headers() {
    let host =
        Scripted::replying([("/api/v1/repos/o/r/pulls?state=open&limit=50", json!([pull(1, "try"), pull(22, "try")]))]);
    let filters = json!({"filters": [{"branchMatch": "1", "titleMatch": "x"}, {"branchMatch": "\\d\\d"}]});
    assert_eq!(host.run(&pulls_of("gitea", filters), "number").unwrap(), ["22"]);
    assert_eq!(host.header("authorization"), "token control.scm");

    let first = "/api/v4/projects/g%2Fp/merge_requests?labels=a%2Cb&state=opened&per_page=100";
    let request =
        json!({"iid": 5, "title": "t", "source_branch": "s", "target_branch": "m", "author": {"username": "u"}});
    let mut host = Scripted::replying([(first, json!([])), (&format!("{first}&page=2"), json!([request]))]);
    host.replies.get_mut(first).unwrap().1 = vec![("x-next-page", "2".to_owned())];
    let query = Query::PullRequests(hosted(
        "gitlab",
        json!({"project": "g/p", "labels": ["a", "b"], "pullRequestState": "opened"}),
        json!({}),
    ));
    assert_eq!(host.run(&query, "number author target_branch").unwrap(), ["5 u m"]);
    assert_eq!(host.header("private-token"), "control.scm");
    assert!(query.lists_pull_requests_of("G/p", "") && !query.lists_pull_requests_of("g/q", "7"));
}

#[test]
fn a_rate_limit_says_how_long_to_wait() {
    let in_ten_minutes = (Timestamp::now().as_second() + 600).to_string();
    let spent = vec![("x-ratelimit-remaining", "0".to_owned()), ("x-ratelimit-reset", in_ten_minutes.clone())];
    for (status, headers, minutes) in [
        (403, spent, 10),
        (403, vec![("retry-after", "120".to_owned())], 2),
        (429, vec![("ratelimit-reset", in_ten_minutes.clone())], 10),
        (429, vec![("retry-after", "999999".to_owned())], 60),
        (429, Vec::new(), 1),
        (403, vec![("x-ratelimit-reset", in_ten_minutes)], 0),
    ] {
        let host = Scripted {
            replies: [(PULLS.to_owned(), (status, headers, json!("control.scm")))].into(),
            ..Scripted::default()
        };
        let failure = host.run_with(&pulls_of("github", json!({})), "control", &mut Notes::default()).unwrap_err();
        assert_eq!((failure.wait.as_secs() + 30) / 60, minutes);
        assert!(!failure.message.contains("control.scm"));
    }
}

#[test]
fn settings_confine_where_a_token_goes() {
    type Change = fn(&mut SetSettings);
    let cases: [(Change, _, _); 5] = [
        (|it| it.scm_providers = false, "control", Some("disabled")),
        (|it| it.allowed_scm_providers = vec!["https://scm".to_owned()], "control", Some("not allowed")),
        (|it| it.strict_token_refs = true, "control", Some("scm-creds")),
        (|_| {}, "team", Some("not allowed")),
        (|it| it.allowed_scm_providers = vec![format!("{API}/")], "team", None),
    ];
    for (change, namespace, refusal) in cases {
        let mut host = Scripted::replying([(PULLS, json!([]))]);
        change(&mut host.settings.sets);
        let outcome = host.run_with(&pulls_of("github", json!({})), namespace, &mut Notes::default());
        match refusal {
            Some(cause) => {
                assert!(outcome.unwrap_err().message.contains(cause) && host.seen.lock().is_empty(), "{cause}")
            }
            None => assert_eq!(host.header("authorization"), "Bearer team.scm"),
        }
    }
    let climbing = Query::PullRequests(hosted("github", json!({"owner": "..", "repo": "r"}), json!({})));
    assert!(Scripted::default().run(&climbing, "").unwrap_err().contains("cannot be a name"));
}

fn branch(name: &str, field: &str) -> Value {
    json!({"name": name, "commit": {field: "abcdef1234"}})
}

#[test]
fn github_repositories_are_filtered_before_their_branches_are_read() {
    let repository = |name: &str, archived| json!({"id": 1, "name": name, "owner": {"login": "o"}, "default_branch": "main", "clone_url": "https", "topics": ["a", "b"], "archived": archived});
    let host = Scripted::replying([
        (
            "/api/v3/orgs/o/repos?per_page=100",
            json!([repository("shop", false), repository("shop-old", true), repository("wiki", false)]),
        ),
        ("/api/v3/repos/o/shop/branches?per_page=100", json!([branch("main", "sha"), branch("Try/x", "sha")])),
        ("/api/v3/repos/o/shop/contents/deploy/k8s?ref=Try%2Fx", json!([])),
    ]);
    let filters = json!([{"repositoryMatch": "^shop", "labelMatch": "b", "pathsExist": ["deploy/k8s/"], "pathsDoNotExist": ["skip"]}]);
    let fields = json!({"organization": "o", "allBranches": true, "excludeArchivedRepos": true});
    let query = Query::Repositories(hosted("github", fields, json!({"filters": filters, "cloneProtocol": "https"})));
    assert_eq!(
        host.run(&query, "repository branchNormalized short_sha url labels").unwrap(),
        ["shop try-x abcdef12 https a,b"]
    );
    assert_eq!(host.seen.lock().len(), 5);
}

#[test]
fn gitlab_and_gitea_repositories_have_their_own_shapes() {
    let project = |id: u8| json!({"id": id, "path": "p", "namespace": {"full_path": "g/sub"}, "default_branch": "main", "ssh_url_to_repo": "ssh"});
    let host = Scripted::replying([
        (
            "/api/v4/groups/g/projects?include_subgroups=true&with_shared=true&per_page=100",
            json!([project(1), project(2), project(3)]),
        ),
        ("/api/v4/projects/1/repository/branches/main", branch("main", "id")),
        ("/api/v4/projects/1/repository/tree?path=a%2Fb&ref=main", json!([{}])),
        ("/api/v4/projects/2/repository/branches/main", branch("main", "id")),
        ("/api/v4/projects/2/repository/tree?path=a%2Fb&ref=main", json!([])),
        ("/api/v1/orgs/o/repos?limit=50", json!([{"id": 9, "name": "r", "default_branch": "main", "html_url": "web"}])),
        ("/api/v1/repos/o/r/labels?limit=50", json!([{"name": "bug"}])),
        ("/api/v1/repos/o/r/branches/main", branch("main", "id")),
    ]);
    let gitlab = hosted(
        "gitlab",
        json!({"group": "g", "includeSubgroups": true}),
        json!({"filters": [{"pathsExist": ["a/b"]}]}),
    );
    let gitea = hosted("gitea", json!({"owner": "o"}), json!({"cloneProtocol": "https"}));
    let found = [gitlab, gitea]
        .map(|query| host.run(&Query::Repositories(query), "repository_id organization url labels").unwrap());
    assert_eq!(found, [["1 g/sub ssh "], ["9 o web bug"]]);
}

#[test]
fn a_plugin_must_say_that_it_has_nothing() {
    let query = Query::Plugin(PluginQuery { config_map: "plugin".to_owned(), parameters: serde_json::Map::new() });
    for (reply, count) in [
        (json!({"output": {"parameters": [{"a": 1}]}}), Some(1)),
        (json!({"output": {"parameters": null}}), Some(0)),
        (json!({"output": {}}), None),
        (json!({"error": "busy"}), None),
    ] {
        let host = Scripted::replying([("/api/v1/getparams.execute", reply)]);
        assert_eq!(host.run(&query, "a").ok().map(|items| items.len()), count);
        assert_eq!(host.header("authorization"), "Bearer control.argocd-secret");
    }
}

#[test]
fn decisions_come_from_the_selected_resources() {
    let placement =
        |name: &str, status: Value| json!({"metadata": {"name": name, "labels": {"for": name}}, "status": status});
    let items = vec![
        placement("a", json!({"clusters": [{"cluster": "east"}]})),
        placement("b", json!({"phase": "New"})),
        placement("new", Value::Null),
    ];
    let host = Scripted { items, ..Scripted::default() };
    let run = |query: Value| host.run(&Query::Decisions(read(query, "").unwrap()), "cluster");
    assert_eq!(run(json!({"labelSelector": {"matchLabels": {"for": "a"}}})).unwrap(), ["east"]);
    for (query, cause) in [
        (json!({"name": "b"}), "not a list"),
        (json!({"name": "c"}), "none of"),
        (json!({"name": "new"}), "status yet"),
        (json!({}), "either"),
    ] {
        assert!(run(query).unwrap_err().contains(cause), "{cause}");
    }
}

#[test]
fn files_hold_a_map_or_a_list_of_maps() {
    let at = GitRevision { url: String::new(), revision: String::new(), project: String::new() };
    let query = Query::Git(GitQuery { at, globbing: Globbing::Pathspec, include: Vec::new(), exclude: Vec::new() });
    let run = |files: &[&str]| {
        Scripted { items: files.iter().map(|&text| text.into()).collect(), ..Scripted::default() }
            .run(&query, "content")
    };
    assert_eq!(run(&["\u{feff}a: 1\r\n", "", "[{b: 2}, {}]"]).unwrap(), ["{a:1}", "{}", "{b:2}", "{}"]);
    for bad in ["a: [", "- 1", "text"] {
        assert!(run(&[bad]).unwrap_err().starts_with("a.yaml: "));
    }
}
