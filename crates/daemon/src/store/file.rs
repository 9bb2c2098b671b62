//! A store's file: a redb database of sealed records by id, with the catalog under id 0.

use std::fs::{self, File};
use std::ops::Bound::Unbounded;
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use evaps_core::error::Error;
use evaps_core::text;
use redb::backends::FileBackend;
use redb::{
    Builder, ConcurrencyMode, Database, ReadTransaction, ReadableDatabase, ReadableTable,
    StorageBackend, TableDefinition, TableError, WriteTransaction,
};

use super::Fault;
use super::catalog::{Catalog, Entry};
use super::overlay::Overlay;
use super::record::{pack, seal, unpack, unseal};

pub(super) const FORMAT: u32 = 2;
const CACHE_BYTES: usize = 4 << 20;
const CATALOG: u64 = 0;

/// Every format has `format` here, so that an older release can refuse a newer store.
pub(super) const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
const RECORDS: TableDefinition<u64, &[u8]> = TableDefinition::new("records");

/// Other processes may read the file while the daemon writes it.
fn builder() -> Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES).set_concurrency_mode(ConcurrencyMode::SingleWriter);
    builder
}

/// redb trusts the file here, so [`inspect`] it first.
pub(super) fn open(path: &Path) -> Result<Database, Fault> {
    Ok(builder().open(path)?)
}

/// Checks every page of a file, and lets `read` see it. The file stays as it is.
pub(super) fn inspect<T>(
    path: &Path,
    read: impl FnOnce(&Reader) -> Result<T, Fault>,
) -> Result<T, Fault> {
    guarded(|| {
        let mut builder = builder();
        builder.set_check_integrity_on_open(true);
        let probe = FileBackend::new(File::open(path)?);
        if probe.try_lock_shared_range(Unbounded, Unbounded).is_ok_and(|is_free| !is_free) {
            return read(&Reader::begin(&builder.open_read_only(path)?)?);
        }
        drop(probe);
        // Only a writer checks the whole file, and recovers it after a kill.
        let (file, mut magic) = (File::open(path)?, [0; 4]);
        if file.read_exact_at(&mut magic, 0).is_err() || magic != *b"redb" {
            // redb would take it for a new one.
            return Err(Fault::damage("it does not begin as a store does"));
        }
        builder.set_concurrency_mode(ConcurrencyMode::ExclusiveWriter);
        read(&Reader::begin(&builder.create_with_backend(Overlay::new(file)?)?)?)
    })
}

/// redb may panic on a page that was changed behind its back.
pub(super) fn guarded<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Fault::damage("a page is faulty")))
}

/// One state of the file.
pub(super) struct Reader(pub ReadTransaction);

impl Reader {
    pub fn begin(database: &dyn ReadableDatabase) -> Result<Self, Fault> {
        Ok(Self(database.begin_read()?))
    }

    /// Refuses a newer one.
    pub fn format(&self) -> Result<u32, Fault> {
        let format = match self.0.open_table(META) {
            Ok(meta) => meta.get("format")?.map_or(0, |format| format.value()),
            // Format 1 made its tables only after the file.
            Err(TableError::TableDoesNotExist(_)) if self.0.list_tables()?.count() == 0 => 1,
            Err(cause) => return Err(cause.into()),
        };
        let format = u32::try_from(format).unwrap_or(u32::MAX);
        text::check_format("store", format, FORMAT)
            .map_err(|error| Fault::Unfit(Error::internal(error)))?;
        Ok(format)
    }

    pub fn catalog(&self) -> Result<Catalog, Fault> {
        let body = self.sound_body(CATALOG, None)?;
        unpack(&body.ok_or_else(|| Fault::damage("its catalog fails its checksum"))?)
    }

    pub fn body(&self, id: u64, entry: &Entry) -> Result<Vec<u8>, Fault> {
        let body = self.sound_body(id, Some(entry.checksum))?;
        body.ok_or_else(|| {
            Fault::damage(format_args!("a checksum fails for {}", entry.describe(id)))
        })
    }

    fn sound_body(&self, id: u64, checksum: Option<u64>) -> Result<Option<Vec<u8>>, Fault> {
        let records = self.0.open_table(RECORDS)?;
        let record = records.get(id)?;
        let unsealed = record.as_ref().and_then(|record| unseal(record.value()));
        let meant =
            unsealed.filter(|(label, _)| label.as_ref().map(|(_, it)| it.checksum) == checksum);
        Ok(meant.map(|(_, body)| body.to_vec()))
    }
}

/// One transaction. Dropped, it changes nothing.
pub(super) struct Writer {
    transaction: WriteTransaction,
    pub catalog: Catalog,
}

impl Writer {
    pub fn begin(database: &Database, catalog: Catalog) -> Result<Self, Fault> {
        let mut transaction = database.begin_write()?;
        // This also commits in two phases, so that damage is never taken for a torn commit and
        // silently rolled back.
        transaction.set_quick_repair(true);
        Ok(Self { transaction, catalog })
    }

    pub fn insert(&mut self, id: u64, entry: Entry, body: &[u8]) -> Result<(), Fault> {
        self.transaction.open_table(RECORDS)?.insert(id, &seal(Some((id, &entry)), body)[..])?;
        self.catalog.entries.insert(id, entry);
        Ok(())
    }

    pub fn remove(&mut self, id: u64) -> Result<(), Fault> {
        self.transaction.open_table(RECORDS)?.remove(id)?;
        self.catalog.entries.remove(&id);
        Ok(())
    }

    pub fn commit(mut self) -> Result<Catalog, Fault> {
        self.catalog.tidy();
        self.catalog.revision += 1;
        let record = seal(None, &pack(&self.catalog).map_err(Fault::Refused)?);
        self.transaction.open_table(RECORDS)?.insert(CATALOG, &record[..])?;
        self.transaction.commit()?;
        Ok(self.catalog)
    }
}

/// A store that is being made. It has another name until it is whole, and goes if it is dropped.
pub(super) struct Draft(PathBuf);

impl Draft {
    pub fn write(
        path: PathBuf,
        fill: impl FnOnce(&mut Writer) -> Result<(), Fault>,
    ) -> Result<(Self, Catalog), Fault> {
        File::create(&path)?;
        let draft = Self(path);
        let database = builder().create(&draft.0)?;
        let mut writer = Writer::begin(&database, Catalog::default())?;
        writer.transaction.open_table(META)?.insert("format", u64::from(FORMAT))?;
        fill(&mut writer)?;
        let catalog = writer.commit()?;
        database.close()?;
        Ok((draft, catalog))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn publish(self, path: &Path) -> Result<(), Fault> {
        fs::rename(&self.0, path)?;
        let folder = std::path::absolute(path)?;
        Ok(File::open(folder.parent().unwrap_or(&folder))?.sync_all()?)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
