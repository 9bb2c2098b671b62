//! A stand-in for a ROS 2 system: a zenoh router, and a node whose keys and tokens are spelled out
//! here as `rmw_zenoh` and the bridge spell them.

use evaps_robot::bus::{Mode, Session, ZenohSettings};
use evaps_testkit::free_endpoint;
use zenoh::Wait;
use zenoh::qos::CongestionControl;
use zenoh::sample::Sample;

pub const IMAGE: &str = "sensor_msgs/msg/Image";
pub const TWIST: &str = "geometry_msgs/msg/Twist";
pub const STRING: &str = "std_msgs/msg/String";

#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    /// With its domain id.
    RmwZenoh(u32),
    /// With the namespace `bot1`.
    Bridge,
}

impl Scheme {
    /// The config's tables for a daemon behind this router.
    pub fn config(self, endpoint: &str) -> String {
        let ros = match self {
            Self::RmwZenoh(id) => format!("scheme = 'rmw_zenoh'\ndomain_id = {id}"),
            Self::Bridge => "scheme = 'bridge'\nnamespace = 'bot1'".to_owned(),
        };
        format!("[zenoh]\nmode = 'client'\nconnect = ['{endpoint}']\n[ros]\n{ros}\n")
    }
}

#[derive(Clone)]
pub struct Network {
    pub endpoint: String,
    pub session: Session,
    pub scheme: Scheme,
    router: Session,
}

impl Network {
    pub fn start(scheme: Scheme) -> Self {
        Self::start_on(free_endpoint(), scheme)
    }

    pub fn start_on(endpoint: String, scheme: Scheme) -> Self {
        let router = ZenohSettings { mode: Mode::Router, ..ZenohSettings::listening(&[&endpoint]) };
        let router = router.open().unwrap();
        // A ROS node is a peer, and the bridge is the router itself.
        let node =
            ZenohSettings { connect: vec![endpoint.clone()], ..ZenohSettings::listening(&[""; 0]) };
        let session = if scheme == Scheme::Bridge { router.clone() } else { node.open().unwrap() };
        Self { endpoint, session, scheme, router }
    }

    pub fn stop(self) {
        [self.session, self.router].iter().for_each(|session| session.close().wait().unwrap());
    }

    pub fn config(&self) -> String {
        self.scheme.config(&self.endpoint)
    }

    pub fn key(&self, topic: &str, type_name: &str) -> String {
        match self.scheme {
            Scheme::RmwZenoh(id) => format!("{id}{topic}/{}", typed(type_name)),
            Scheme::Bridge => format!("bot1{topic}"),
        }
    }

    /// `kind` is `MP` for a publisher, `MS` for a subscriber and `SS` for a server.
    pub fn announce(&self, kind: &str, topic: &str, type_name: &str) {
        let zid = self.session.zid();
        let token = match self.scheme {
            Scheme::RmwZenoh(id) => {
                let (topic, typed) = (topic.replace('/', "%"), typed(type_name));
                format!("@ros2_lv/{id}/{zid}/0/7/{kind}/%/%/base/{topic}/{typed}/::,10:,:,:,,")
            }
            Scheme::Bridge => {
                let [key, name] =
                    [&*self.key(topic, type_name), type_name].map(|name| name.replace('/', "§"));
                format!("@/{zid}/@ros2_lv/{kind}/{key}/{name}/:1:0,10")
            }
        };
        // It lasts until the session closes.
        std::mem::forget(self.session.liveliness().declare_token(token).wait().unwrap());
    }

    pub fn publish(&self, topic: &str, type_name: &str, message: Vec<u8>) {
        let put = self.session.put(self.key(topic, type_name), message);
        put.congestion_control(CongestionControl::Block).wait().unwrap();
    }

    pub fn listen(&self, key: &str) -> flume::Receiver<Sample> {
        let (sender, samples) = flume::unbounded();
        let subscriber = self.session.declare_subscriber(key.to_owned());
        subscriber.callback(move |sample| drop(sender.send(sample))).background().wait().unwrap();
        samples
    }

    pub fn tokens(&self, key: &str) -> Vec<String> {
        let replies = self.router.liveliness().get(key).wait().unwrap();
        replies
            .iter()
            .filter_map(|reply| Some(reply.result().ok()?.key_expr().to_string()))
            .collect()
    }
}

/// Only `String` has its true hash: evaps must take the others from the tokens.
fn typed(type_name: &str) -> String {
    let hash = match type_name {
        STRING => "df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18",
        _ => "0123abcd",
    };
    let (package, name) = type_name.rsplit_once('/').unwrap();
    format!("{}::dds_::{name}_/RIHS01_{hash}", package.replace('/', "::"))
}
