//! Reading a store of format 1: three tables from a skill and a rising number to packed JSON.

use std::collections::BTreeMap;

use evaps_core::synthesis::ResultDocument;
use evaps_vision::document::ExampleDocument;
use redb::{ReadableTable, TableDefinition};
use serde::Deserialize;

use super::Fault;
use super::catalog::{Catalog, Entry, Kind};
use super::file::{META, Reader};
use super::programs::{ProgramBody, Version};
use super::record::{pack, parse, unpack};
use super::steps::TaughtSteps;

type Table = TableDefinition<'static, (&'static str, u64), &'static [u8]>;

const EXAMPLES: Table = TableDefinition::new("examples");
const PICTURED: Table = TableDefinition::new("pictured");
const PROGRAMS: Table = TableDefinition::new("programs");

#[derive(Deserialize)]
struct Answer {
    #[serde(flatten)]
    result: ResultDocument,
    time: i64,
}

/// Shows `found` each record as format 2 has it. The numbers become the ids.
pub(super) fn read(
    Reader(store): &Reader,
    found: &mut impl FnMut(u64, &Entry, &[u8]) -> Result<(), Fault>,
) -> Result<Catalog, Fault> {
    let mut catalog = Catalog::default();
    if store.list_tables()?.count() == 0 {
        return Ok(catalog);
    }
    catalog.last_id = store.open_table(META)?.get("number")?.map_or(0, |number| number.value());
    let (mut entries, pictured) = (BTreeMap::new(), store.open_table(PICTURED)?);
    let mut add = |id, skill: &str, kind, time, body: &[u8]| {
        found(id, entries.entry(id).or_insert(Entry::new(skill, kind, time, body)), body)
    };
    for row in store.open_table(EXAMPLES)?.range(..)? {
        let (key, body) = row?;
        let ((skill, id), (_, example)): (_, TaughtSteps) = (key.value(), unpack(body.value())?);
        let steps = example.steps.map_or(0, |steps| steps.len());
        add(id, skill, Kind::Steps { steps, domain: None }, 0, body.value())?;
        if let Some(whole) = pictured.get(key.value())? {
            add(catalog.next_id(), skill, Kind::Pictures { example: id }, 0, whole.value())?;
        }
    }
    let mut latest = BTreeMap::<String, u64>::new();
    for row in store.open_table(PROGRAMS)?.range(..)? {
        let (key, body) = row?;
        let (skill, id) = key.value();
        let (answer, examples): (String, Vec<ExampleDocument>) = unpack(body.value())?;
        let Answer { result, time } = parse(answer.as_bytes())?;
        let version = Version::of(&result).filter(|_| !skill.is_empty()).map(|version| {
            let number = latest.entry(skill.to_owned()).or_default();
            *number += 1;
            Version { number: *number, time, ..version }
        });
        let kind = Kind::Result { version: version.as_ref().map(|version| version.number) };
        let body = pack(&ProgramBody { answer: Some(answer), examples, version });
        add(id, skill, kind, time, &body.map_err(Fault::Refused)?)?;
    }
    Ok(Catalog { entries, ..catalog })
}
