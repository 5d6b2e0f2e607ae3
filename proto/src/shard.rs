//! A shard's contract, `argosy.shard.v1`.

tonic::include_proto!("argosy.shard.v1");

/// `VERDICT_PRUNE` is `"prune"` in JSON.
fn verdict_name<S: serde::Serializer>(verdict: &i32, serializer: S) -> Result<S::Ok, S::Error> {
    let name = Verdict::try_from(*verdict).unwrap_or_default().as_str_name();
    serializer.serialize_str(&name.trim_start_matches("VERDICT_").to_lowercase())
}
