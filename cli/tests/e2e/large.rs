//! An application with thousands of objects.

use crate::world::*;

const OBJECTS: usize = 3000;
const ETCD_LIMIT: usize = 1_500_000;

#[test]
fn three_thousand_objects_sync_and_their_status_fits() {
    let w = World::new();
    // With names this long, the status cannot keep every detail.
    let numbered = |number| config_map(&format!("{number:04}-{}", "x".repeat(150)), "one");
    let first = w.commit(files! {"web/a.json" => Content::Documents((0..OBJECTS).map(numbered).collect())});
    w.start();
    let app = w.auto_app("web");
    // In steps, since all of it may take a loaded machine longer than one wait allows.
    (0..OBJECTS).step_by(500).for_each(|number| drop(w.work.until_matches(&numbered(number))));
    let status = app.until_clean_at(&first);
    assert_eq!(status["resources"].as_array().unwrap().len(), OBJECTS);
    assert!(app.live().to_string().len() < ETCD_LIMIT);

    let mark = w.cluster.audit().mark();
    let second = w.commit(files! {"web/a.json" => Content::Documents((1..=OBJECTS).map(numbered).collect())});
    w.work.until_gone(&numbered(0));
    app.until_clean_at(&second);
    w.assert_settled();
    assert_eq!(w.writes(mark, "configmaps").len(), 2);
}
