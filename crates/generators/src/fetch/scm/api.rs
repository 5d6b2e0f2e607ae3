//! Requests to one provider, one at a time, with pages and ETags.

use std::collections::HashMap;

use http::header::{AUTHORIZATION, ETAG, HeaderName, IF_NONE_MATCH, LINK};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::github_app::{App, Token};
use crate::fetch::{Asker, Failure, Request, Trust, credential, decode, place, url};
use crate::query::{ConfigMapRef, SecretRef};

const MOST_PAGES: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Provider {
    Github,
    Gitlab,
    Gitea,
}

/// How a generator says that its provider is reached.
#[derive(Default)]
pub(super) struct Access<'a> {
    pub(super) api: &'a str,
    pub(super) token: Option<&'a SecretRef>,
    pub(super) insecure: bool,
    pub(super) authority: Option<&'a ConfigMapRef>,
    /// The name of a GitHub App's Secret, and the account where it is installed.
    pub(super) app: (&'a str, &'a str),
}

#[derive(Default)]
pub(in crate::fetch) struct Notes {
    /// The replies of the latest run, and of runs that failed after it.
    pages: HashMap<Url, Page>,
    app_token: Option<Token>,
}

#[derive(Clone)]
struct Page {
    etag: Option<HeaderValue>,
    /// Only the fields that are read.
    body: Value,
    next: Option<String>,
    is_used: bool,
}

pub(super) struct Api<'a> {
    pub(super) provider: Provider,
    asker: Asker<'a>,
    base: String,
    login: Option<(HeaderName, HeaderValue)>,
    trust: Trust,
    notes: &'a mut Notes,
}

impl<'a> Api<'a> {
    pub(super) async fn open(
        provider: Provider,
        access: Access<'_>,
        asker: Asker<'a>,
        notes: &'a mut Notes,
    ) -> Result<Self, Failure> {
        check_allowed(access.api, asker)?;
        let file = asker.settings.scm_root_ca_path.clone();
        let mut trust = Trust { authorities: String::new(), file, anything: access.insecure };
        if let Some(ConfigMapRef { config_map_name: name, key }) = access.authority {
            let pem = asker.outside.config_map(&asker.set.namespace, name).await?.remove(key);
            trust.authorities = pem.ok_or_else(|| format!("the ConfigMap {name} has no key {key}"))?;
        }
        let mut base = provider.base(access.api)?;
        let token = match (access.app, access.token) {
            (("", _), None) => None,
            (("", _), Some(reference)) => Some(token(reference, asker).await?),
            ((secret, account), _) => {
                let app = App::read(&asker.outside.secret(asker.control_namespace, secret).await?)?;
                if access.api.is_empty() {
                    base = provider.base(&app.api)?;
                }
                Some(app.token(&base, account, &trust, asker.outside, &mut notes.app_token).await?)
            }
        };
        let (header, scheme) = match provider {
            Provider::Github => (AUTHORIZATION, "Bearer "),
            Provider::Gitlab => (HeaderName::from_static("private-token"), ""),
            Provider::Gitea => (AUTHORIZATION, "token "),
        };
        let login =
            token.filter(|token| !token.is_empty()).map(|token| credential(header, scheme, &token)).transpose()?;
        notes.pages.values_mut().for_each(|page| page.is_used = false);
        Ok(Self { provider, asker, base, login, trust, notes })
    }

    /// Forgets the replies that this run had no use for.
    pub(super) fn close(self) {
        self.notes.pages.retain(|_, page| page.is_used);
    }

    /// Parameters with an empty value are left out.
    pub(super) fn url(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Url, String> {
        let mut url = url(&self.base, path)?;
        for (name, value) in query.iter().filter(|(_, value)| !value.is_empty()) {
            url.query_pairs_mut().append_pair(name, value);
        }
        Ok(url)
    }

    /// `None` if it is not found.
    pub(super) async fn one<T: DeserializeOwned + Serialize>(&mut self, url: Url) -> Result<Option<T>, Failure> {
        Ok(self.page(url).await?.map(|(item, _)| item))
    }

    /// Every page. `None` if the list is not found.
    pub(super) async fn list<T: DeserializeOwned + Serialize>(
        &mut self,
        mut first: Url,
    ) -> Result<Option<Vec<T>>, Failure> {
        let (name, size) = self.provider.page_size();
        first.query_pairs_mut().append_pair(name, &size.to_string());
        let (mut items, mut url) = (Vec::new(), first.clone());
        for number in 0..MOST_PAGES {
            match self.page::<Vec<T>>(url).await? {
                None if number == 0 => return Ok(None),
                None => return Err(format!("a page of {} was not found", place(&first)).into()),
                Some((page, next)) => {
                    items.extend(page);
                    let Some(next) = next else { return Ok(Some(items)) };
                    url = first.clone();
                    url.query_pairs_mut().append_pair("page", &next);
                }
            }
        }
        Err(format!("{} has more than {MOST_PAGES} pages", place(&first)).into())
    }

    pub(super) async fn existing_list<T: DeserializeOwned + Serialize>(&mut self, url: Url) -> Result<Vec<T>, Failure> {
        let missing = not_found(&url);
        self.list(url).await?.ok_or(missing)
    }

    async fn page<T: DeserializeOwned + Serialize>(
        &mut self,
        url: Url,
    ) -> Result<Option<(T, Option<String>)>, Failure> {
        let mut request = Request::new(Method::GET, url.clone(), self.trust.clone());
        let known = self.notes.pages.remove(&url);
        request.headers.extend(self.login.clone());
        request.headers.extend(known.as_ref().and_then(|page| Some((IF_NONE_MATCH, page.etag.clone()?))));
        let response = request.send(self.asker.outside, &[StatusCode::NOT_FOUND, StatusCode::NOT_MODIFIED]).await?;
        let mut page = match (response.status(), known) {
            (StatusCode::NOT_FOUND, _) => return Ok(None),
            (StatusCode::NOT_MODIFIED, Some(page)) => page,
            _ => Page {
                etag: response.headers().get(ETAG).cloned(),
                body: serde_json::json!(decode::<T>(&url, response.body())?),
                next: next_page(response.headers())?,
                is_used: true,
            },
        };
        let outcome = (T::deserialize(&page.body).map_err(|error| error.to_string())?, page.next.clone());
        // A full last page can stay the same while another appears after it.
        let may_grow =
            page.next.is_none() && page.body.as_array().is_some_and(|items| items.len() >= self.provider.page_size().1);
        if page.etag.is_some() && !may_grow {
            page.is_used = true;
            self.notes.pages.insert(url, page);
        }
        Ok(Some(outcome))
    }
}

pub(super) fn not_found(url: &Url) -> Failure {
    format!("{} was not found, or the token may not see it", place(url)).into()
}

impl Provider {
    fn base(self, api: &str) -> Result<String, String> {
        let api = api.trim().trim_end_matches('/');
        let is_api_host =
            || url(api, &[]).is_ok_and(|url| format!(".{}", url.host_str().unwrap_or_default()).contains(".api."));
        let (api, suffix) = match (self, api) {
            (Self::Github, "") => ("https://api.github.com", ""),
            (Self::Github, _) => (api, if is_api_host() { "" } else { "/api/v3" }),
            (Self::Gitlab, "") => ("https://gitlab.com", "/api/v4"),
            (Self::Gitlab, _) => (api, "/api/v4"),
            (Self::Gitea, "") => return Err("gitea needs api".to_owned()),
            (Self::Gitea, _) => (api, "/api/v1"),
        };
        Ok(format!("{}{suffix}", api.strip_suffix(suffix).unwrap_or(api)))
    }

    fn page_size(self) -> (&'static str, usize) {
        if self == Self::Gitea { ("limit", 50) } else { ("per_page", 100) }
    }
}

/// Only the number is taken from a link, so that a reply cannot send the token elsewhere.
fn next_page(headers: &HeaderMap) -> Result<Option<String>, String> {
    let links = headers.get_all(LINK).iter().filter_map(|value| value.to_str().ok()).flat_map(|value| value.split('<'));
    let Some((target, _)) =
        links.filter_map(|link| link.split_once('>')).find(|(_, rest)| rest.contains("rel=\"next\""))
    else {
        let number = headers.get("x-next-page").and_then(|value| value.to_str().ok());
        return Ok(number.filter(|number| !number.is_empty()).map(str::to_owned));
    };
    let number = target.split(['?', '&']).find_map(|pair| pair.strip_prefix("page="));
    Ok(Some(number.ok_or("the link to the next page has no page number")?.to_owned()))
}

fn check_allowed(api: &str, Asker { settings, set, control_namespace, .. }: Asker) -> Result<(), String> {
    const SETTING: &str = "applicationsetcontroller.allowed.scm.providers";
    let allowed = &settings.allowed_scm_providers;
    if !settings.scm_providers {
        Err("SCM providers are disabled by applicationsetcontroller.enable.scm.providers".to_owned())
    } else if api.is_empty() || allowed.iter().any(|url| url.trim_end_matches('/') == api.trim_end_matches('/')) {
        Ok(())
    } else if !allowed.is_empty() {
        Err(format!("{} is not allowed by {SETTING}", place(&url(api, &[])?)))
    } else if set.namespace != control_namespace {
        Err(format!("outside the control namespace, an api is not allowed unless it is in {SETTING}"))
    } else {
        Ok(())
    }
}

async fn token(SecretRef { secret_name: name, key }: &SecretRef, asker: Asker<'_>) -> Result<String, String> {
    let mut secret = asker.outside.secret(&asker.set.namespace, name).await?;
    if asker.settings.strict_token_refs && secret.secret_type() != "scm-creds" {
        return Err(format!("the Secret {name} is not labelled argocd.argoproj.io/secret-type: scm-creds"));
    }
    secret.data.remove(key).ok_or_else(|| format!("the Secret {name} has no key {key}"))
}
