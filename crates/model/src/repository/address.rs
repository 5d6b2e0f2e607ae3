//! Comparing repository URLs.

/// The form in which two spellings of one repository are equal, as Argo CD has it: lower case, with no `.git`,
/// and with `git@host:path` and `ssh://git@host/path` both as `git@host/path`.
pub fn normalize_url(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let url = url.strip_suffix(".git").unwrap_or(&url);
    match url.strip_prefix("ssh://") {
        Some(rest) => rest.to_owned(),
        None if is_scp_like(url) => url.replacen(':', "/", 1),
        None => url.to_owned(),
    }
}

/// Whether git would reach this URL over SSH.
pub(super) fn is_ssh(url: &str) -> bool {
    url.starts_with("ssh://") || is_scp_like(url)
}

fn is_scp_like(url: &str) -> bool {
    url.split_once('@').is_some_and(|(user, rest)| !user.contains(['/', ':']) && !rest.contains('@'))
}

/// Whether a template's URL covers a repository's. Both are normalised.
///
/// A plain prefix would send the credentials of `https://host/team` to `https://host/team-b`, those of
/// `https://host` to `https://host.example`, and, once git has resolved the dots, to `https://host/team/../other`.
pub(super) fn covers(template: &str, url: &str) -> bool {
    let template = template.trim_end_matches('/');
    let Some(rest) = url.strip_prefix(template) else { return false };
    let names_a_host = !template.is_empty() && !template.ends_with(':');
    let climbs = rest.replace("%2e", ".").replace("%2f", "/").split(['/', '\\']).any(|segment| segment == "..");
    names_a_host && !climbs && (rest.is_empty() || rest.starts_with('/'))
}

/// The host's name, with no user or port. OCI registries are written with no scheme.
pub(super) fn host(url: &str) -> Option<String> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    url::Url::parse(&format!("https://{rest}")).ok()?.host_str().map(str::to_owned)
}
