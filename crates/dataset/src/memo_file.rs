//! The cache on disk: records that stand alone, appended under a lock, so that several programs
//! can share a file and a cut-off tail loses only itself.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use evaps_core::domain::{Action, Domain, Percepts, State};
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use rustc_hash::FxHashMap;

/// Names the format and its version.
const MAGIC: &[u8] = b"evaps steps 1\n";

/// A scene and the actions taken in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Trajectory {
    pub seed: u32,
    pub actions: Vec<Action>,
}

#[derive(Clone)]
pub struct Step {
    pub percepts: Percepts,
    pub state: State,
    /// Depth and map as PNG, empty where the world sent none. `None` if they were never asked for.
    pub pictures: Option<Arc<[Vec<u8>; 2]>>,
}

pub fn encode(out: &mut Vec<u8>, trajectory: &Trajectory, step: &Step, domain: &Domain) {
    let mut record = trajectory.seed.to_le_bytes().to_vec();
    record.extend(
        [step.percepts.holding, step.percepts.unknown].into_iter().flat_map(u64::to_le_bytes),
    );
    push_field(&mut record, &trajectory.actions.iter().map(|action| action.0).collect::<Vec<_>>());
    push_field(
        &mut record,
        serde_json::json!(domain.named_state(&step.state)).to_string().as_bytes(),
    );
    for picture in step.pictures.iter().flat_map(|pictures| pictures.iter()) {
        push_field(&mut record, picture);
    }
    push_field(out, &record);
}

fn push_field(out: &mut Vec<u8>, field: &[u8]) {
    out.extend((field.len() as u32).to_le_bytes());
    out.extend(field);
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(take(bytes)?);
    bytes.split_off(..length as usize)
}

fn decode(mut record: &[u8], domain: &Domain) -> Option<(Trajectory, Step)> {
    let record = &mut record;
    let seed = u32::from_le_bytes(take(record)?);
    let percepts = Percepts {
        holding: u64::from_le_bytes(take(record)?),
        unknown: u64::from_le_bytes(take(record)?),
    };
    let known = |id: &u8| (usize::from(*id) < domain.actions.len()).then_some(Action(*id));
    let actions = take_field(record)?.iter().map(known).collect::<Option<_>>()?;
    let named: BTreeMap<String, f64> = serde_json::from_slice(take_field(record)?).ok()?;
    let pictures = take_field(record)
        .zip(take_field(record))
        .map(|(depth, map)| Arc::new([depth.to_vec(), map.to_vec()]));
    Some((
        Trajectory { seed, actions },
        Step { percepts, state: domain.state_from(&named).ok()?, pictures },
    ))
}

fn open_locked(path: &Path) -> io::Result<File> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = OpenOptions::new().read(true).append(true).create(true).open(path)?;
    file.lock()?;
    if file.metadata()?.len() == 0 {
        file.write_all(MAGIC)?;
    }
    Ok(file)
}

pub fn read(path: &Path, domain: &Domain) -> Result<FxHashMap<Trajectory, Step>> {
    let mut steps = FxHashMap::default();
    if !path.exists() {
        return Ok(steps);
    }
    let mut file = open_locked(path).or_fail(ErrorCode::Internal, path.display())?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).or_fail(ErrorCode::Internal, path.display())?;
    let damaged = || {
        Error::bad_input(format!("{} is damaged or of another format; delete it", path.display()))
    };
    let mut rest = bytes.strip_prefix(MAGIC).ok_or_else(damaged)?;
    while !rest.is_empty() {
        let whole = bytes.len() - rest.len();
        let Some(record) = take_field(&mut rest) else {
            file.set_len(whole as u64).or_fail(ErrorCode::Internal, path.display())?;
            break;
        };
        let (trajectory, step) = decode(record, domain).ok_or_else(damaged)?;
        // Another program may have stored the same step without its pictures.
        if step.pictures.is_some() || !steps.contains_key(&trajectory) {
            steps.insert(trajectory, step);
        }
    }
    Ok(steps)
}

pub fn append(path: &Path, records: &[u8]) -> Result<()> {
    let written = open_locked(path).and_then(|mut file| file.write_all(records));
    written.or_fail(ErrorCode::Internal, format_args!("cannot write {}", path.display()))
}
