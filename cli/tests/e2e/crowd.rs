//! More applications than there are turns, so that most wait in the lines for renders and writes.

use crate::world::*;

const APPS: usize = 250;

#[test]
fn a_crowd_converges_and_each_commit_costs_the_untouched_one_write() {
    let w = World::new();
    let folders: Vec<_> = (0..APPS).map(|number| format!("app-{number}")).collect();
    let file = |folder: &String, value| (format!("{folder}/a.yaml"), config_map(folder, value).into());
    let first = w.commit(folders.iter().map(|folder| file(folder, "one")).collect());
    let apps: Vec<_> = folders.iter().map(|folder| w.auto_app(folder)).collect();
    let assert_writes = |since, commit: &str, expected: [usize; 2]| {
        apps.iter().for_each(|app| drop(app.until_clean_at(commit)));
        let writes = || {
            let all = w.requests(since);
            ["configmaps", "applications"].map(|resource| {
                all.iter().filter(|it| it.is_write() && it.resource == resource && it.name.contains("app-")).count()
            })
        };
        until("the audit log has caught up", || writes() >= expected);
        assert_eq!(writes(), expected);
    };
    w.start();
    assert_writes(w.started, &first, [APPS, 2 * APPS]);

    let mark = w.cluster.audit().mark();
    assert_writes(mark, &w.commit(vec![file(&folders[7], "two")]), [1, APPS + 1]);
    assert_eq!(w.work.live(&config_map(&folders[7], ""))["data"]["key"], "two");
}

#[test]
fn a_change_that_the_last_render_could_not_foresee_is_synced_all_the_same() {
    let w = World::new();
    let folders: Vec<_> = (0..20).map(|number| format!("app-{number}")).collect();
    let own = folders.iter().map(|folder| (format!("{folder}/a.yaml"), config_map(folder, "").into()));
    // No manifest comes from this folder yet, so it is in nobody's footprint.
    let first = w.commit(own.chain(files! {"app-0/later/README.md" => "Empty"}).collect());
    let recursing = || json!({"source": {"directory": {"recurse": true}}});
    let apps: Vec<_> = folders.iter().map(|folder| w.auto_app_with(folder, recursing())).collect();
    w.start();
    apps.iter().for_each(|app| drop(app.until_clean_at(&first)));

    let late = config_map("late", "");
    let second = w.commit(files! {"app-0/later/late.yaml" => &late});
    apps.iter().for_each(|app| drop(app.until_clean_at(&second)));
    assert!(w.work.has(&late));
}
