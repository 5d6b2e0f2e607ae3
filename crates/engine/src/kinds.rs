//! Facts about Kubernetes' own kinds.

use argosy_model::resource::ResourceKey;

/// Whether the API server itself implements the group. Its types drop nulls and empty values; custom ones keep them.
pub(crate) fn is_built_in(group: &str) -> bool {
    match group.strip_suffix(".k8s.io") {
        Some(name) => [
            "admissionregistration",
            "apiextensions",
            "apiregistration",
            "certificates",
            "coordination",
            "discovery",
            "events",
            "flowcontrol.apiserver",
            "networking",
            "node",
            "rbac.authorization",
            "resource",
            "scheduling",
            "storage",
        ]
        .contains(&name),
        None => !group.contains('.'),
    }
}

/// What others depend on comes first, and custom resources last.
const APPLY_ORDER: [&str; 29] = [
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodDisruptionBudget",
    "PriorityClass",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "StatefulSet",
    "HorizontalPodAutoscaler",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
];

pub(crate) fn rank(key: &ResourceKey) -> usize {
    match APPLY_ORDER.iter().position(|kind| *kind == key.kind) {
        Some(rank) if is_built_in(&key.group) => rank,
        _ if is_built_in(&key.group) => APPLY_ORDER.len(),
        _ => APPLY_ORDER.len() + 1,
    }
}

/// Whether the object does its work once, and may then be cleared away by its own controller.
pub(crate) fn runs_to_completion(key: &ResourceKey) -> bool {
    key.is("batch", "Job") || key.is("", "Pod") || key.is("argoproj.io", "Workflow")
}

/// Whether the object may set off a program, such as an operator that installs CRDs.
pub(crate) fn runs_programs(key: &ResourceKey) -> bool {
    runs_to_completion(key) || key.group == "apps" || !is_built_in(&key.group)
}

/// Whether deleting the object deletes others that do not name it as their owner.
pub(crate) fn holds_others(key: &ResourceKey) -> bool {
    key.is_namespace() || key.is_crd()
}
