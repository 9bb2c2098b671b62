//! Examples from live topics.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Answer, Context};
use crate::bus::Viewer;
use crate::error::Result;

pub struct Teaching;

impl Teaching {
    pub fn start(_context: &Context) -> Result<Self> {
        Ok(Self)
    }

    pub fn viewer(&self) -> Option<Arc<dyn Viewer>> {
        None
    }

    pub fn announce(&self, _answer: &Answer) {}

    pub fn status(&self) -> Map<String, Value> {
        Map::new()
    }
}
