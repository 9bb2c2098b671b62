//! The numbers that `status` and the metrics both show.

use std::collections::BTreeMap;
use std::fmt;

use evaps_vision::privacy;
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
pub use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use serde_json::{Map, Value};

type Family<M> = Mutex<BTreeMap<String, (&'static str, M)>>;

#[derive(Debug, Default)]
pub struct Stats {
    counters: Family<Counter>,
    gauges: Family<Gauge>,
}

/// Adds one gate's work to the daemon's counters.
pub struct GateMeter(Vec<(Counter, u64)>);

impl Stats {
    /// The counter of this name, which is made if it is new.
    pub fn counter(&self, name: &str, help: &'static str) -> Counter {
        member(&self.counters, name, help)
    }

    pub fn gauge(&self, name: &str, help: &'static str) -> Gauge {
        member(&self.gauges, name, help)
    }

    pub fn gate_meter(&self) -> GateMeter {
        let dropped = privacy::Counters::default().dropped().map(|(cause, _)| {
            self.counter(&format!("pictures_dropped_{cause}"), "Pictures that the gate dropped")
        });
        let passed = [
            self.counter("pictures_admitted", "Pictures that passed the gate"),
            self.counter("faces_masked", "Masks painted"),
        ];
        GateMeter(passed.into_iter().chain(dropped).map(|counter| (counter, 0)).collect())
    }

    pub fn values(&self) -> Map<String, Value> {
        let mut values = Map::new();
        for (name, (_, counter)) in self.counters.lock().iter() {
            values.insert(name.clone(), counter.get().into());
        }
        for (name, (_, gauge)) in self.gauges.lock().iter() {
            values.insert(name.clone(), gauge.get().into());
        }
        values
    }
}

fn member<M: Clone + Default>(family: &Family<M>, name: &str, help: &'static str) -> M {
    family.lock().entry(name.to_owned()).or_insert_with(|| (help, M::default())).1.clone()
}

impl Collector for Stats {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        encode_family(&self.counters, &mut encoder)?;
        encode_family(&self.gauges, &mut encoder)
    }
}

fn encode_family<M: EncodeMetric>(
    family: &Family<M>,
    encoder: &mut DescriptorEncoder<'_>,
) -> fmt::Result {
    family.lock().iter().try_for_each(|(name, (help, metric))| {
        metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
    })
}

impl GateMeter {
    /// Takes the gate's totals.
    pub fn update(&mut self, totals: privacy::Counters) {
        let dropped = totals.dropped().map(|(_, count)| count);
        let totals = [totals.admitted, totals.faces].into_iter().chain(dropped);
        for ((counter, known), total) in self.0.iter_mut().zip(totals) {
            counter.inc_by(total.saturating_sub(std::mem::replace(known, total)));
        }
    }
}
