use std::sync::Arc;

use argosy_kubernetes::{Lookup, discover};
use argosy_testbed::Mark;

use super::*;

/// On a cluster of its own, since other tests add kinds, and a broken API stops the deletion of namespaces.
#[tokio::test(flavor = "multi_thread")]
async fn kinds_come_and_go_beside_a_broken_api() {
    let w = World::new();
    let cluster = w.second_cluster(&[]).cluster;
    let client = Client::for_cluster(&by_token(&w, &cluster)).unwrap();
    let first = discover(&client, None).await.unwrap();
    assert!(first.version().starts_with("v1."));
    assert_eq!(first.lookup("", "v1", "ConfigMap"), Lookup::Served(config_maps()));
    assert!(
        matches!(first.preferred("autoscaling", "HorizontalPodAutoscaler"), Lookup::Served(at) if at.version == "v2")
    );
    assert!(matches!(first.preferred("", "Binding"), Lookup::Served(Resource { watchable: false, .. })));
    assert_eq!(first.preferred("example.com", "Thing"), Lookup::Absent);
    for expected in ["v1", "v1/Pod", "autoscaling/v1", "apps/v1/Deployment"] {
        assert!(first.api_versions().contains(&expected.to_owned()), "{expected}");
    }

    assert!(Arc::ptr_eq(&first, &discover(&client, Some(&first)).await.unwrap()));
    let not_modified = || w.requests_to(&cluster, Mark::default()).iter().filter(|each| each.code == 304).count();
    until("both ETags were honoured", || not_modified() == 2);
    assert!(Arc::ptr_eq(&first, &discover(&client.separate(), None).await.unwrap()));

    cluster.apply(&crd("example.com", "Thing")).unwrap();
    let spec = json!({"spec": {
        "group": "broken.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"namespace": "default", "name": "absent"}, "insecureSkipTLSVerify": true,
    }});
    cluster.apply(&object("apiregistration.k8s.io/v1", "APIService", "v1.broken.example.com").with(spec)).unwrap();
    let things = Lookup::Served(Resource::new("example.com", "v1", "Thing", "things", true));
    let second = eventually("both groups are seen", async || {
        let found = discover(&client, Some(&first)).await.unwrap();
        let broken = found.lookup("broken.example.com", "v1", "Any");
        (found.preferred("example.com", "Thing") == things && broken == Lookup::Unknown).then_some(found)
    });

    cluster.delete(&crd("example.com", "Thing")).unwrap();
    eventually("the kind is gone", async || {
        let found = discover(&client, Some(&second)).await.unwrap();
        (found.preferred("example.com", "Thing") == Lookup::Absent).then_some(())
    });
}
