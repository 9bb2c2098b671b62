//! Any [`World`] behind the protocol.

use std::sync::Arc;

use evaps_core::domain::{Domain, Percepts};
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::example::Observation;
use evaps_core::text;
use evaps_core::world::{Pictures, World};
use evaps_wire::Stamp;
use evaps_wire::ros::{Header, Image};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use zenoh::qos::CongestionControl;
use zenoh::query::{Query, Queryable};
use zenoh::{Session, Wait};

use super::Topic;
use super::messages::Reply;
use crate::bus::{Key, answer, json_bytes, refuse};

/// Answers `<key>/reset` and `<key>/step` until it is dropped.
pub struct ServedWorld {
    _queryables: Vec<Queryable<()>>,
}

struct Server<W> {
    session: Session,
    key: Key,
    domain: Arc<Domain>,
    world: W,
    episode: u64,
    stamp: Stamp,
}

#[derive(Deserialize)]
struct Request {
    #[serde(default)]
    scene: Value,
    episode: Option<u64>,
    #[serde(default)]
    action: String,
    #[serde(default)]
    pictures: Value,
}

impl ServedWorld {
    pub fn new(
        session: &Session,
        key: &str,
        domain: Arc<Domain>,
        world: impl World + Send + 'static,
    ) -> Result<Self> {
        let key: Key = key.parse()?;
        let server = Server {
            session: session.clone(),
            key: key.clone(),
            domain,
            world,
            episode: 0,
            stamp: Stamp::now(),
        };
        let server = Arc::new(Mutex::new(server));
        let declare = |name: &'static str| {
            let (server, own) = (server.clone(), key.join(name));
            let queryable = session.declare_queryable(own.clone()).callback(move |query| {
                let reply = server.lock().serve(&query, name == "reset");
                match reply {
                    Ok(reply) => answer(&query, &own, json_bytes(&reply)),
                    Err(error) => refuse(&query, &own, error),
                }
            });
            queryable.wait().or_fail(ErrorCode::Internal, &key)
        };
        Ok(Self { _queryables: vec![declare("reset")?, declare("step")?] })
    }
}

impl<W: World> Server<W> {
    fn serve(&mut self, query: &Query, is_reset: bool) -> Result<Reply> {
        let payload = query.payload().map(|payload| payload.to_bytes()).unwrap_or_default();
        let request: Request = text::from_json(&payload)?;
        let pictures = match &request.pictures {
            Value::Bool(false) => Pictures::None,
            Value::Array(names) if names.iter().all(|name| name != "camera") => Pictures::Context,
            _ => Pictures::All,
        };
        let seen = if is_reset {
            self.episode += 1;
            self.world.reset(&request.scene, pictures)?
        } else if request.episode == Some(self.episode) {
            self.world.step(self.domain.action(&request.action)?, pictures)?
        } else {
            return Err(Error::world("that episode is not the latest; reset again"));
        };
        let next = std::time::Duration::from_nanos(self.stamp.nanos().unsigned_abs() + 1);
        self.stamp = Stamp::now().max(next.into());
        Ok(Reply {
            episode: self.episode.into(),
            stamp: self.stamp,
            percepts: self.domain.percept_names(seen.percepts),
            unknown: self
                .domain
                .percept_names(Percepts { holding: seen.percepts.unknown, unknown: 0 }),
            state: Some(self.domain.named_state(&seen.state)),
            pictures: Some(self.publish(&seen)?),
            deterministic: Some(self.world.is_deterministic()),
        })
    }

    fn publish(&self, seen: &Observation) -> Result<Vec<String>> {
        let colour = [(Topic::Camera, &seen.camera), (Topic::Map, &seen.map)].into_iter();
        let colour = colour.filter_map(|(topic, frame)| {
            frame.as_ref().map(|frame| {
                (topic, self.image("rgb8", frame.width(), frame.height(), frame.rgb()))
            })
        });
        let depth = seen.depth.as_ref().map(|depth| {
            let data: Vec<u8> =
                depth.metres().iter().flat_map(|metres| metres.to_le_bytes()).collect();
            (Topic::Depth, self.image("32FC1", depth.width(), depth.height(), &data))
        });
        let put = |(topic, image): (Topic, Vec<u8>)| {
            let put = self.session.put(self.key.join(topic.name()), image);
            put.congestion_control(CongestionControl::Block)
                .wait()
                .or_fail(ErrorCode::World, &self.key)?;
            Ok(topic.name().to_owned())
        };
        colour.chain(depth).map(put).collect()
    }

    fn image(&self, encoding: &str, width: usize, height: usize, data: &[u8]) -> Vec<u8> {
        let header = Header { stamp: self.stamp, frame_id: "" };
        let [step, width, height] =
            [data.len() / height, width, height].map(|number| number as u32);
        Image { header, height, width, encoding, is_bigendian: false, step, data }.encode()
    }
}
