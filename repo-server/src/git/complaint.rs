//! What a failure of git means.

use crate::failure::Failure;

/// Git exits with 128 whatever went wrong, so its words are all there is to go by.
pub(super) fn classify(complaint: String) -> Failure {
    const AWAY: &[&str] = &[
        "could not resolve",
        "failed to connect",
        "couldn't connect",
        "unable to connect",
        "unable to look up",
        "connection refused",
        "connection reset",
        "connection closed",
        "timed out",
        "too slow",
        "no route to host",
        "network is unreachable",
        "empty reply",
        "recv failure",
        "send failure",
        "transfer closed",
        "early eof",
        "unexpected eof",
        "unexpected disconnect",
        "non-properly terminated",
        "ssl_error_syscall",
        "not closed cleanly",
        "hung up unexpectedly",
        "no space left",
        "error: 408",
        "error: 429",
        "error: 5",
        "response 5",
        "code 5",
        "server error",
        "rate limit",
        "no such host",
        "i/o timeout",
    ];
    let lower = complaint.to_lowercase();
    if lower.contains("host key verification failed") {
        Failure::invalid("the host key is unknown or has changed; list it in argocd-ssh-known-hosts-cm")
    } else if lower.contains("permission denied (") {
        Failure::invalid("permission denied: the SSH key is missing, has a passphrase, or is refused by the host")
    } else if lower.contains("'lfs' is not a git command") {
        Failure::invalid("git-lfs is not on the repo-server's PATH")
    } else if AWAY.iter().any(|sign| lower.contains(sign)) {
        Failure::outage(complaint)
    } else if lower.contains("terminal prompts disabled") {
        Failure::invalid("authentication required, and there are no credentials for this host")
    } else {
        Failure::invalid(complaint)
    }
}

/// Whether a failed fetch says that the mirror cannot be trusted.
pub(super) fn is_damage(failure: &Failure) -> bool {
    let signs =
        ["corrupt", "bad object", "not a git repository", "all necessary objects", "packfile", "unresolved delta"];
    signs.iter().any(|sign| failure.message.contains(sign))
}
