//! The last step of a scenario: looking again changes nothing.

use argosy_testbed::Request;

use super::{App, Manifest, Value, World, json};

/// The second pass gives whatever the first one set off the time to show.
const PASSES: usize = 2;

impl World {
    /// Refreshes every application, and demands that this writes nothing to a destination, and to an Application only
    /// one answer, which differs in nothing but `reconciledAt`.
    #[track_caller]
    pub(crate) fn assert_settled(&self) {
        let apps = self.apps();
        for app in &apps {
            app.until("is compared and has no operation", |app| {
                app["operation"].is_null() && app["status"]["sync"].is_object()
            });
        }
        let before: Vec<_> = apps.iter().map(substance).collect();
        let clusters = [vec![self.cluster.clone()], self.other_clusters.lock().unwrap().clone()].concat();
        let marks: Vec<_> = clusters.iter().map(|cluster| cluster.audit().mark()).collect();

        for app in (0..PASSES).flat_map(|_| &apps) {
            app.refresh();
        }

        for (app, before) in apps.iter().zip(before) {
            assert_eq!(substance(app), before, "a refresh changed {}", app.name);
        }
        let requests = clusters.iter().zip(marks).flat_map(|(cluster, mark)| self.requests_to(cluster, mark));
        let (answers, others): (Vec<_>, Vec<_>) = requests
            // An Event follows the write that it tells of, and so may be late.
            .filter(|request| request.is_write() && request.resource != "events" && !self.is_membership(request))
            .partition(|request| request.resource == "applications");
        assert!(others.is_empty(), "a refresh wrote {others:#?}");
        for app in &apps {
            let writes: Vec<_> = answers.iter().filter(|write| write.name == app.name && write.code < 300).collect();
            // The audit log may record the scenario's last write only after the mark.
            assert!(writes.len() <= PASSES + 1, "{PASSES} refreshes wrote {writes:#?}");
        }
    }

    /// Leases and the assignment of slots follow the clock and the fleet, not a refresh.
    fn is_membership(&self, request: &Request) -> bool {
        request.namespace == self.control.name
            && (request.resource == "leases" || request.resource == "configmaps" && request.name.starts_with("argosy-"))
    }
}

fn substance(app: &App) -> Value {
    app.live().with(json!({
        "metadata": {"generation": null, "resourceVersion": null, "managedFields": null},
        "status": {"reconciledAt": null},
    }))
}
