//! Stand-ins for a service and for Nav2's navigator, with their bytes spelled out here.

use std::sync::Arc;

use parking_lot::Mutex;
use zenoh::Wait;
use zenoh::query::Query;

use crate::network::{Network, Scheme};

const CDR: &[u8] = b"\0\x01\0\0";
pub const NAVIGATE: &str = "nav2_msgs/action/NavigateToPose";

/// `answer` gets each request without its header, and the query to answer.
fn serve(
    network: &Network,
    name: &str,
    type_name: &str,
    answer: impl Fn(&[u8], &Query) + Send + Sync + 'static,
) {
    let needs_attachment = network.scheme != Scheme::Bridge;
    let queryable = network.session.declare_queryable(network.key(name, type_name)).complete(true);
    let queryable = queryable.callback(move |query| {
        if !needs_attachment || query.attachment().is_some_and(|it| it.len() == 33) {
            answer(query.payload().unwrap().to_bytes().strip_prefix(CDR).unwrap(), &query);
        }
    });
    queryable.background().wait().unwrap();
    if needs_attachment {
        network.announce("SS", name, type_name);
    }
}

fn reply(query: &Query, body: &[u8]) {
    query.reply(query.key_expr(), [CDR, body].concat()).wait().unwrap();
}

/// A `SetBool` that succeeds for `true`, and gives each request.
pub fn gripper(network: &Network, name: &str) -> flume::Receiver<bool> {
    let (sender, requests) = flume::unbounded();
    serve(network, name, "std_srvs/srv/SetBool", move |request, query| {
        let _ = sender.send(request == [1]);
        reply(query, &[&[request[0], 0, 0, 0, 7, 0, 0, 0][..], b"jammed\0"].concat());
    });
    requests
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Conduct {
    #[default]
    Succeeds,
    Refuses,
    Aborts,
    /// It works on the goal until that is cancelled.
    Hangs,
    /// It hangs, and refuses to cancel.
    Persists,
}

#[derive(Default)]
pub struct Navigator {
    /// Each goal's id, and its x in the frame `map`.
    pub goals: Vec<(Vec<u8>, f64)>,
    pub cancelled: Vec<Vec<u8>>,
    waiting: Vec<Query>,
}

impl Navigator {
    pub fn start(network: &Network, conduct: Conduct) -> Arc<Mutex<Self>> {
        let navigator = Arc::new(Mutex::new(Self::default()));
        let part = |name: &str, type_name: &str, answer: fn(&mut Self, Conduct, &[u8], &Query)| {
            let (navigator, name) =
                (navigator.clone(), format!("/navigate_to_pose/_action/{name}"));
            serve(network, &name, type_name, move |request, query| {
                answer(&mut navigator.lock(), conduct, request, query);
            });
        };
        part("get_result", &format!("{NAVIGATE}_GetResult"), Self::result);
        part("cancel_goal", "action_msgs/srv/CancelGoal", Self::cancel);
        part("send_goal", &format!("{NAVIGATE}_SendGoal"), Self::goal);
        navigator
    }

    pub fn is_asked_for_result(&self) -> bool {
        !self.waiting.is_empty()
    }

    fn goal(&mut self, conduct: Conduct, request: &[u8], query: &Query) {
        // An id, a stamp, the frame, seven numbers of which the last is 1, and an empty string.
        assert_eq!(&request[24..32], b"\x04\0\0\0map\0");
        assert_eq!(request[80..], [&1f64.to_le_bytes()[..], &[1, 0, 0, 0, 0]].concat());
        let x = f64::from_le_bytes(request[32..40].try_into().unwrap());
        self.goals.push((request[..16].to_vec(), x));
        reply(query, &[&[u8::from(conduct != Conduct::Refuses)][..], &[0; 11]].concat());
    }

    fn result(&mut self, conduct: Conduct, id: &[u8], query: &Query) {
        assert_eq!(id, self.goals.last().unwrap().0);
        match conduct {
            _ if !self.cancelled.is_empty() => reply(query, &[5, 0]),
            // As Humble's, which has no error code.
            Conduct::Succeeds => reply(query, &[4, 0]),
            Conduct::Aborts => reply(query, b"\x06\0\xd0\0\x08\0\0\0no path\0"),
            _ => self.waiting.push(query.clone()),
        }
    }

    fn cancel(&mut self, conduct: Conduct, request: &[u8], query: &Query) {
        if conduct == Conduct::Persists {
            return reply(query, &[1, 0, 0, 0, 0, 0, 0, 0]);
        }
        assert_eq!(request[16..], [0; 8]);
        self.cancelled.push(request[..16].to_vec());
        reply(query, &[&[0, 0, 0, 0, 1, 0, 0, 0], request].concat());
    }
}
