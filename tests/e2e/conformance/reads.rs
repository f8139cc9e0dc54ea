//! Only the cloud's own word makes a resource absent: jobs end and pool disks are freed on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use diskwarden_clouds::Connector;
use diskwarden_clouds::http::{Http, Network, Reply, Request, Transport};
use diskwarden_core::ResourceId;
use diskwarden_core::job::Failure;
use diskwarden_engine::cloud::Clouds;
use diskwarden_sim::Fault;
use diskwarden_test_support::World;
use diskwarden_test_support::clouds::{Google, Ibm, Provider};
use serde_json::json;

super::on_every_cloud!(a_proxys_404_is_no_deletion);

#[derive(Default)]
struct Proxy {
    has_lost_its_route: AtomicBool,
}

#[async_trait::async_trait]
impl Transport for Proxy {
    async fn send(&self, request: Request) -> Result<Reply, Failure> {
        if !self.has_lost_its_route.load(Ordering::SeqCst) {
            return Network.send(request).await;
        }
        Ok(Reply {
            status: http::StatusCode::NOT_FOUND,
            headers: http::HeaderMap::new(),
            body: "<html>no route</html>".into(),
        })
    }
}

fn a_proxys_404_is_no_deletion(world: &World, provider: &dyn Provider) {
    let vm: ResourceId = provider.add_vm(&world.sim, "web", 100).parse().unwrap();
    let proxy = Arc::new(Proxy::default());
    let environment = provider.env(&world.sim).into_iter().collect();
    let connector = Connector::new(environment, Http::new(proxy.clone()));
    let cloud = connector.get(vm.cloud()).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        assert!(cloud.instance(&vm).await.unwrap().is_some());
        proxy.has_lost_its_route.store(true, Ordering::SeqCst);
        assert!(cloud.instance(&vm).await.is_err());
    });
}

#[test]
fn a_list_that_vanishes_after_its_first_page_is_not_an_empty_group() {
    let lists: [(&dyn Provider, _); 2] =
        [(&Google, "/listManagedInstances"), (&Ibm, "/memberships")];
    for (cloud, list) in lists {
        let world = super::world(cloud);
        let sim = &world.sim;
        sim.google().configure(|settings| settings.page_size = 1);
        sim.ibm().configure(|settings| settings.page_size = 1);
        let group = cloud.add_group(sim, "db");
        cloud.scale_out(sim, &group, 2);
        world.targets(json!([{"id": group}]));
        sim.inject(Fault::on("*", list).skip(1).answer(404, "notFound"));
        world.run(&["reconcile"]).exits(2).says("a list vanished");
    }
}
