//! What an object's annotations ask of a sync.

use argosy_model::operation::HookType;
use serde_json::Value;

use crate::fields::text;
use crate::options::Options;

const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const HOOK: &str = "argocd.argoproj.io/hook";
const HELM_HOOK: &str = "helm.sh/hook";
pub(crate) const HOOK_ANNOTATIONS: [&str; 2] = [HOOK, HELM_HOOK];
const DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
const WAVE: &str = "argocd.argoproj.io/sync-wave";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Directives {
    pub(crate) role: Role,
    pub(crate) wave: i64,
    pub(crate) options: Options,
    pub(crate) ignore_extraneous: bool,
    pub(crate) ignore_health: bool,
    /// Helm's `resource-policy: keep`.
    pub(crate) keep: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Role {
    #[default]
    Resource,
    Skipped,
    Hook(Hook),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Hook {
    /// Empty for one that never runs here, such as a Helm test.
    pub(crate) types: Vec<HookType>,
    pub(crate) delete_before: bool,
    pub(crate) delete_on_success: bool,
    pub(crate) delete_on_failure: bool,
}

impl Directives {
    pub(crate) fn of(object: &Value) -> Self {
        let annotations = &object["metadata"]["annotations"];
        let number = |name: &str| text(&annotations[name]).parse().ok();
        Self {
            role: role(annotations),
            wave: number(WAVE).or_else(|| number("helm.sh/hook-weight")).unwrap_or(0),
            options: Options::parse(words(annotations, SYNC_OPTIONS)),
            ignore_extraneous: words(annotations, "argocd.argoproj.io/compare-options")
                .any(|word| word == "IgnoreExtraneous"),
            ignore_health: annotations["argocd.argoproj.io/ignore-healthcheck"] == "true",
            keep: words(annotations, "helm.sh/resource-policy").any(|word| word == "keep"),
        }
    }

    pub(crate) fn hook(&self) -> Option<&Hook> {
        match &self.role {
            Role::Hook(hook) => Some(hook),
            _ => None,
        }
    }

    pub(crate) fn runs_at(&self, when: HookType) -> bool {
        self.hook().is_some_and(|hook| hook.types.contains(&when))
    }
}

/// What is written in these annotations and has no effect.
pub(crate) fn misspelt(annotations: &Value) -> impl Iterator<Item = String> {
    let options = words(annotations, SYNC_OPTIONS).filter(|word| !Options::is_known(word));
    let hooks = words(annotations, HOOK).filter(|word| argo_hook(word).is_none());
    let policies = words(annotations, DELETE_POLICY)
        .filter(|word| !["HookSucceeded", "HookFailed", "BeforeHookCreation"].contains(word));
    let wave = annotations[WAVE].as_str().filter(|wave| wave.parse::<i64>().is_err());
    (options.map(str::to_owned))
        .chain(hooks.map(|word| format!("hook {word:?}")))
        .chain(policies.map(|word| format!("hook-delete-policy {word:?}")))
        .chain(wave.map(|word| format!("sync-wave {word:?}")))
}

fn words<'a>(annotations: &'a Value, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    text(&annotations[name]).split(',').map(str::trim).filter(|word| !word.is_empty())
}

fn role(annotations: &Value) -> Role {
    if annotations[HOOK].is_null() && annotations[HELM_HOOK].as_str().is_none_or(|hook| hook == "crd-install") {
        return Role::Resource;
    }
    let mut types: Vec<_> = words(annotations, HOOK).filter_map(argo_hook).collect();
    if types.is_empty() {
        types.extend(words(annotations, HELM_HOOK).filter_map(helm_hook));
    }
    types.sort_unstable();
    types.dedup();
    if types == [HookType::Skip] {
        return Role::Skipped;
    }
    let policy = |argo: &str, helm: &str| {
        words(annotations, DELETE_POLICY).any(|word| word == argo)
            || words(annotations, "helm.sh/hook-delete-policy").any(|word| word == helm)
    };
    let delete_on_success = policy("HookSucceeded", "hook-succeeded");
    let delete_on_failure = policy("HookFailed", "hook-failed");
    let delete_before =
        policy("BeforeHookCreation", "before-hook-creation") || !(delete_on_success || delete_on_failure);
    Role::Hook(Hook { types, delete_before, delete_on_success, delete_on_failure })
}

fn argo_hook(word: &str) -> Option<HookType> {
    Some(match word {
        "PreSync" => HookType::PreSync,
        "Sync" => HookType::Sync,
        "PostSync" => HookType::PostSync,
        "SyncFail" => HookType::SyncFail,
        "PreDelete" => HookType::PreDelete,
        "PostDelete" => HookType::PostDelete,
        "Skip" => HookType::Skip,
        _ => return None,
    })
}

fn helm_hook(word: &str) -> Option<HookType> {
    Some(match word {
        "pre-install" | "pre-upgrade" => HookType::PreSync,
        "post-install" | "post-upgrade" => HookType::PostSync,
        "pre-delete" => HookType::PreDelete,
        "post-delete" => HookType::PostDelete,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::options::Consent;

    fn of(annotations: Value) -> Directives {
        Directives::of(&json!({"metadata": {"annotations": annotations}}))
    }

    #[test]
    fn hook_types_come_from_argo_cd_or_else_from_helm() {
        use HookType::*;
        for (annotations, expected) in [
            (json!({}), None),
            (json!({HELM_HOOK: "crd-install"}), None),
            (json!({HELM_HOOK: "test"}), Some(vec![])),
            (json!({HELM_HOOK: "pre-install, pre-upgrade,post-delete"}), Some(vec![PreSync, PostDelete])),
            (json!({HOOK: "PostSync,PreSync", HELM_HOOK: "pre-delete"}), Some(vec![PreSync, PostSync])),
        ] {
            assert_eq!(of(annotations.clone()).hook().map(|hook| hook.types.clone()), expected, "{annotations}");
        }
        assert_eq!(of(json!({HOOK: "Skip"})).role, Role::Skipped);
    }

    #[test]
    fn a_hook_with_no_delete_policy_is_made_anew() {
        let deletes_before = |annotations| of(annotations).hook().unwrap().delete_before;
        assert!(deletes_before(json!({HOOK: "Sync"})));
        assert!(!deletes_before(json!({HOOK: "Sync", "helm.sh/hook-delete-policy": "hook-succeeded"})));
    }

    #[test]
    fn words_with_no_effect_are_named() {
        let annotations = json!({HOOK: "presync,Sync", DELETE_POLICY: "Never", WAVE: "one", SYNC_OPTIONS: "Prune=no"});
        let expected = ["Prune=no", r#"hook "presync""#, r#"hook-delete-policy "Never""#, r#"sync-wave "one""#];
        assert_eq!(misspelt(&annotations).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn an_objects_options_win_over_the_applications() {
        let own = of(json!({SYNC_OPTIONS: "Prune=true, Replace=false", "helm.sh/hook-weight": "-3"}));
        let options = own.options.or(Options::parse(["Prune=false", "Replace=true", "Validate=false"]));
        assert_eq!((options.prune, options.replace, options.validates()), (Some(Consent::Given), Some(false), false));
        assert_eq!(own.wave, -3);
        assert!(!Options::is_known("Prune=no") && !Options::is_known("SelfHeal=true"));
    }
}
