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

/// `HOST/PATH`, which is the same for a repository's web page and for its clone URLs of any transport. It is too loose
/// to decide on credentials, and holds none.
pub fn locate(url: &str) -> String {
    let url = url.trim().to_lowercase().replace("%20", " ");
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => url.split_once(if is_scp_like(&url) { ':' } else { '/' }).unwrap_or((&url, "")),
    };
    let host = host(authority).unwrap_or_default();
    let host = ["ssh.", "altssh."].iter().find_map(|prefix| host.strip_prefix(prefix)).unwrap_or(&host);
    let path = path.trim_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    match host {
        "dev.azure.com" => format!("{host}/{}", path.strip_prefix("v3/").unwrap_or(path).replace("/_git/", "/")),
        _ => format!("{host}/{path}"),
    }
}

/// Whether git would reach this URL over SSH.
pub(super) fn is_ssh(url: &str) -> bool {
    url.starts_with("ssh://") || url.starts_with("git+ssh://") || is_scp_like(url)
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
    // URL parsers drop tabs and line breaks, and some servers drop what follows a semicolon.
    let plain = rest.replace(char::is_control, "").replace("%2e", ".").replace("%2f", "/").replace("%5c", "/");
    let climbs = plain.split(['/', '\\', ';', '?', '#']).any(|segment| segment == "..");
    names_a_host && !climbs && (rest.is_empty() || rest.starts_with('/'))
}

/// The host's name, with no user or port. OCI registries are written with no scheme.
pub(super) fn host(url: &str) -> Option<String> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    url::Url::parse(&format!("https://{rest}")).ok()?.host_str().map(str::to_owned)
}
