//! What a Pod's tile shows: the columns of `kubectl get pods`, and its requests.

use serde_json::Value;

use super::node::{Info, info};
use crate::diff::thousandths;
use crate::fields::{items, number, text};

/// The resources that the web UI draws, in the order of [`Tenant::requests`].
pub(super) const RESOURCES: [&str; 2] = ["cpu", "memory"];

/// A Pod, to the machine that it runs on.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Tenant {
    pub(super) host: String,
    /// In thousandths. Nothing once the Pod has ended.
    pub(super) requests: [i64; 2],
}

impl Tenant {
    pub(super) fn of(pod: &Value) -> Self {
        let requests = RESOURCES.map(|resource| if has_ended(pod) { 0 } else { request(&pod["spec"], resource) });
        Self { host: text(&pod["spec"]["nodeName"]).to_owned(), requests }
    }
}

pub(super) fn describe(pod: &Value) -> Vec<Info> {
    let (spec, status) = (&pod["spec"], &pod["status"]);
    let sidecars = items(&spec["initContainers"]).iter().filter(|container| is_sidecar(container));
    let lasting: Vec<_> = sidecars.chain(items(&spec["containers"])).map(|container| &container["name"]).collect();
    let states = || items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
    let ready = states().filter(|state| lasting.contains(&&state["name"]) && is_serving(state)).count();
    let restarts: i64 = states().map(|state| number(&state["restartCount"])).sum();

    let reason = Some(reason(pod)).filter(|reason| !reason.is_empty());
    let mut all = Vec::from_iter(reason.map(|reason| info("Status Reason", reason)));
    all.extend([info("Node", text(&spec["nodeName"])), info("Containers", format!("{ready}/{}", lasting.len()))]);
    all.extend((restarts > 0).then(|| info("Restart Count", restarts)));
    if !has_ended(pod) {
        all.extend(RESOURCES.map(|resource| info(resource, request(spec, resource))));
    }
    all
}

/// The first of these that has something to say: a deletion, the init containers, the containers, the scheduler, the Pod.
fn reason(pod: &Value) -> String {
    let status = &pod["status"];
    let condition = |name: &str| items(&status["conditions"]).iter().find(|condition| condition["type"] == name);
    let deletion = match text(&status["reason"]) {
        _ if pod["metadata"]["deletionTimestamp"].is_null() => None,
        "NodeLost" => Some("Unknown".to_owned()),
        _ => (!has_ended(pod)).then(|| "Terminating".to_owned()),
    };
    let containers = items(&status["containerStatuses"]);
    let of_containers = containers.iter().find_map(trouble).map(|reason| match reason.as_str() {
        "Completed" if containers.iter().any(is_serving) => "Running".to_owned(),
        _ => reason,
    });
    let is_initialized = condition("Initialized").is_some_and(|condition| condition["status"] == "True");
    let of_either =
        if is_initialized { of_containers.or_else(|| initializing(pod)) } else { initializing(pod).or(of_containers) };
    let gate = condition("PodScheduled").map(|it| &it["reason"]).filter(|reason| *reason == "SchedulingGated");
    let of_pod = gate.or(status.get("reason")).unwrap_or(&status["phase"]);
    deletion.or(of_either).unwrap_or_else(|| text(of_pod).to_owned())
}

/// Where the init containers have got to, unless they are through.
fn initializing(pod: &Value) -> Option<String> {
    let specs = items(&pod["spec"]["initContainers"]);
    let is_through = |state: &Value| {
        state["state"]["terminated"]["exitCode"] == 0
            || state["started"] == true && specs.iter().any(|spec| spec["name"] == state["name"] && is_sidecar(spec))
    };
    let states = items(&pod["status"]["initContainerStatuses"]);
    let index = states.iter().position(|state| !is_through(state))?;
    let words = trouble(&states[index]).filter(|reason| reason != "PodInitializing");
    Some(format!("Init:{}", words.unwrap_or_else(|| format!("{index}/{}", specs.len()))))
}

/// Why a container is not running.
fn trouble(container: &Value) -> Option<String> {
    let (waiting, ended) = (&container["state"]["waiting"], &container["state"]["terminated"]);
    match (waiting["reason"].as_str().or(ended["reason"].as_str()), number(&ended["signal"])) {
        (Some(reason), _) => Some(reason.to_owned()),
        _ if ended.is_null() => None,
        (None, 0) => Some(format!("ExitCode:{}", number(&ended["exitCode"]))),
        (None, signal) => Some(format!("Signal:{signal}")),
    }
}

fn is_serving(container: &Value) -> bool {
    container["ready"] == true && !container["state"]["running"].is_null()
}

fn is_sidecar(init_container: &Value) -> bool {
    init_container["restartPolicy"] == "Always"
}

fn has_ended(pod: &Value) -> bool {
    matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

/// As the scheduler counts: the most that the Pod needs at any one time.
fn request(spec: &Value, resource: &str) -> i64 {
    let of = |holder: &Value| thousandths(&holder["resources"]["requests"][resource]);
    let (mut running, mut peak) = (0_i64, 0);
    for container in items(&spec["initContainers"]) {
        let needed = running.saturating_add(of(container).unwrap_or(0));
        peak = needed.max(peak);
        running = if is_sidecar(container) { needed } else { running };
    }
    let running = items(&spec["containers"]).iter().filter_map(of).fold(running, i64::saturating_add);
    of(spec).unwrap_or(running.max(peak)).saturating_add(thousandths(&spec["overhead"][resource]).unwrap_or(0))
}
