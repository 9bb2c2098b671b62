//! The store's layout, and writes that keep count of the room that they take.

use std::ops::RangeInclusive;

use evaps_core::error::{ErrorCode, OrFail, Result};
use evaps_robot::bus::json_bytes;
use redb::{
    Database, ReadableDatabase, ReadableTable, TableDefinition, TableError, WriteTransaction,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Fault;

pub(super) const FORMAT: u32 = 1;

/// From a skill and a rising number to JSON, compressed with zstd.
type Table = TableDefinition<'static, (&'static str, u64), &'static [u8]>;

/// Every example, without its pictures.
pub(super) const EXAMPLES: Table = TableDefinition::new("examples");
/// The examples that have pictures, whole.
pub(super) const PICTURED: Table = TableDefinition::new("pictured");
pub(super) const PROGRAMS: Table = TableDefinition::new("programs");
/// `format`, `used` and `number`.
const META: TableDefinition<&str, u64> = TableDefinition::new("meta");

pub(super) fn of_skill(skill: &str) -> RangeInclusive<(&str, u64)> {
    (skill, 0)..=(skill, u64::MAX)
}

/// The most that a value takes in the file: pages may be half empty, and come in powers of two.
pub(super) fn footprint(bytes: usize) -> u64 {
    let entry = bytes as u64 + 256;
    if entry < 2048 { 2 * entry } else { entry.next_power_of_two() }
}

pub(super) fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    zstd::encode_all(&json_bytes(value)[..], 1).or_fail(ErrorCode::Internal, "cannot compress")
}

pub(super) fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Result<T, redb::Error> {
    let json =
        zstd::decode_all(packed).map_err(|cause| redb::Error::Corrupted(cause.to_string()))?;
    serde_json::from_slice(&json).map_err(|cause| redb::Error::Corrupted(cause.to_string()))
}

/// Returns the store's format and the bytes used. Only a new store is written to.
pub(super) fn prepare(database: &Database) -> Result<(u32, u64), Fault> {
    match database.begin_read()?.open_table(META) {
        Ok(meta) => {
            let format = u32::try_from(number(&meta, "format")?).unwrap_or(u32::MAX);
            return Ok((format, number(&meta, "used")?));
        }
        Err(TableError::TableDoesNotExist(_)) => {}
        Err(cause) => return Err(cause.into()),
    }
    let tables = Tables::begin(database)?;
    tables.transaction.open_table(META)?.insert("format", u64::from(FORMAT))?;
    for table in [EXAMPLES, PICTURED, PROGRAMS] {
        tables.transaction.open_table(table)?;
    }
    Ok((FORMAT, tables.commit()?))
}

fn number(meta: &impl ReadableTable<&'static str, u64>, name: &str) -> Result<u64, Fault> {
    Ok(meta.get(name)?.map_or(0, |number| number.value()))
}

/// One transaction. Dropped, it changes nothing.
pub(super) struct Tables {
    transaction: WriteTransaction,
    pub used: u64,
    number: u64,
}

impl Tables {
    pub fn begin(database: &Database) -> Result<Self, Fault> {
        let mut transaction = database.begin_write()?;
        // Otherwise the start after a power cut reads the whole file.
        transaction.set_quick_repair(true);
        let meta = transaction.open_table(META)?;
        let (used, number) = (number(&meta, "used")?, number(&meta, "number")?);
        drop(meta);
        Ok(Self { transaction, used, number })
    }

    pub fn next_number(&mut self) -> u64 {
        self.number += 1;
        self.number
    }

    /// The numbers of a skill's entries, oldest first.
    pub fn numbers(&self, table: Table, skill: &str) -> Result<Vec<u64>, Fault> {
        let table = self.transaction.open_table(table)?;
        table.range(of_skill(skill))?.map(|entry| Ok(entry?.0.value().1)).collect()
    }

    pub fn insert(&mut self, table: Table, key: (&str, u64), value: &[u8]) -> Result<(), Fault> {
        self.transaction.open_table(table)?.insert(key, value)?;
        self.used += footprint(value.len());
        Ok(())
    }

    pub fn remove(&mut self, table: Table, key: (&str, u64)) -> Result<(), Fault> {
        let mut table = self.transaction.open_table(table)?;
        let freed = table.remove(key)?.map_or(0, |value| footprint(value.value().len()));
        self.used = self.used.saturating_sub(freed);
        Ok(())
    }

    /// Returns the bytes used.
    pub fn commit(self) -> Result<u64, Fault> {
        let mut meta = self.transaction.open_table(META)?;
        meta.insert("used", self.used)?;
        meta.insert("number", self.number)?;
        drop(meta);
        self.transaction.commit()?;
        Ok(self.used)
    }
}
