//! Does what a broken fleet might, to show that the check notices.

use std::time::Duration;

use argosy_testbed::{Client, Scratch, wait_for};

use crate::{
    trial::Trial,
    workload::{DEPLOYMENT, LABEL, image},
};

pub(crate) fn commit(trial: &Trial) -> anyhow::Result<()> {
    trial.say("stopping the fleet, and damaging the clusters");
    trial.contender.processes().iter().for_each(|process| process.kill());
    let (client, workload, local) = (&trial.ground.client, trial.workload(), trial.local()?);

    trial.tamper(0)?;
    client.delete(&workload.object(0, DEPLOYMENT))?;
    client.apply(&{
        let mut stray = workload.bystander(0);
        stray["metadata"]["name"] = "stray".into();
        stray
    })?;
    if workload.hooks > 0 {
        client.delete(&workload.hook(0))?;
        client.apply(&workload.hook(0))?;
    }

    let (scratch, endpoint, limit) = (Scratch::new()?, &local.destinations[0], trial.options.watch_limit);
    let kubeconfig = scratch.path().join("kubeconfig");
    endpoint.write_kubeconfig(&kubeconfig, "default")?;
    let greedy = Client::connect(&kubeconfig)?;
    let watches = (0..=limit).map(|_| greedy.follow("v1", "ConfigMap", (LABEL, &workload.name), |_| {}));
    let _watches = watches.collect::<anyhow::Result<Vec<_>>>()?;

    wait_for("the damage is seen", Duration::from_secs(trial.options.patience), || {
        let sight = trial.observer.sight();
        let is_hook_seen = sight.hook_runs.get(&(0, image(workload.release))).is_none_or(|uids| uids.len() > 1);
        Ok((is_hook_seen && !sight.deletions.is_empty() && endpoint.watch_peaks().cluster > limit).then_some(()))
    })
}
