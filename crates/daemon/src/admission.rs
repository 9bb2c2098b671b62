//! Checking a task as it arrives, so that a refusal does not wait for the jobs before it.

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_core::example::{MAX_EXAMPLES, MAX_STEPS};
use evaps_core::text;
use evaps_vision::document::{PictureReader, TaskDocument};
use evaps_vision::privacy::Gate;
use serde_json::Value;

/// A step is an object, and so is its `state`. An outcome has six or so.
const MAX_OBJECTS: usize = 2 * MAX_STEPS + 10 * MAX_EXAMPLES;
const MAX_VALUES: usize = 20 * MAX_STEPS;
const MAX_DEPTH: isize = 100;
/// `id` and `scene` may be any JSON, and are copied as a job goes on.
const MAX_ID_VALUES: usize = 1000;
const MAX_SCENE_VALUES: usize = 20 * MAX_EXAMPLES;

/// Refuses whatever the worker would, but for faults in the pictures.
pub fn admit(json: &[u8], domain: &Domain) -> Result<TaskDocument> {
    check_bulk(json)?;
    let document = TaskDocument::parse(json)?;
    let in_id: usize = document.id.iter().map(count_values).sum();
    let scenes = document.examples.iter().flat_map(|example| &example.scene);
    let in_scenes: usize = scenes.map(count_values).sum();
    for (what, count, limit) in
        [("`id`", in_id, MAX_ID_VALUES), ("the scenes", in_scenes, MAX_SCENE_VALUES)]
    {
        if count > limit {
            return Err(Error::too_large(format!(
                "{count} JSON values in {what} are over the limit of {limit}; send a name instead"
            )));
        }
    }
    let mut gate = Gate::dropping();
    document.resolve(domain, &mut PictureReader::for_message(&mut gate).only_while(&|_| false))?;
    Ok(document)
}

/// Parsed, three bytes of JSON can take hundreds, so the parts are counted first.
pub fn check_bulk(json: &[u8]) -> Result<()> {
    let json = text::decode(json)?;
    let (mut rest, mut objects, mut values, mut depth) = (json.as_bytes(), 0, 0, 0);
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'"' => rest = after_string(rest),
            b'{' => (objects, depth) = (objects + 1, depth + 1),
            b'[' => (values, depth) = (values + 1, depth + 1),
            b'}' | b']' => depth -= 1,
            b',' => values += 1,
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(Error::too_large(format!(
                "the JSON is nested over the limit of {MAX_DEPTH} levels; flatten it"
            )));
        }
        if objects > MAX_OBJECTS || values > MAX_VALUES {
            return Err(Error::too_large(format!(
                "the JSON is over the limit of {MAX_OBJECTS} JSON objects or {MAX_VALUES} \
                 values; a task may have {MAX_EXAMPLES} examples and {MAX_STEPS} steps"
            )));
        }
    }
    Ok(())
}

fn count_values(value: &Value) -> usize {
    let inside: usize = match value {
        Value::Array(items) => items.iter().map(count_values).sum(),
        Value::Object(fields) => fields.values().map(count_values).sum(),
        _ => 0,
    };
    1 + inside
}

fn after_string(mut rest: &[u8]) -> &[u8] {
    while let Some(index) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[index] == b'"' {
            return &rest[index + 1..];
        }
        rest = rest.get(index + 2..).unwrap_or_default();
    }
    &[]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_lies_outside_strings_is_counted() {
        let braces = "{".repeat(MAX_OBJECTS + 1);
        assert!(check_bulk(format!(r#"["a\"{braces}"]"#).as_bytes()).is_ok());
        assert!(check_bulk(format!(r#"["a\\"{braces}"]"#).as_bytes()).is_err());
    }
}
