//! Seeds of the bags that are not MCAP. They go through the same check.

use evaps_wire::ros::Text;

use super::seeds::LESSON;

pub fn sqlite() -> Vec<Vec<u8>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let database = rusqlite::Connection::open(file.path()).unwrap();
    let tables = "PRAGMA page_size = 512;
        CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type, serialization_format);
        CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data);";
    database.execute_batch(tables).unwrap();
    for ((name, text), id) in LESSON.into_iter().zip(1..) {
        let topic = (id, format!("/evaps/r1/{name}"), Text::TYPE);
        database.execute("INSERT INTO topics VALUES (?1, ?2, ?3, 'cdr')", topic).unwrap();
        let message = (id, Text(text).encode());
        database.execute("INSERT INTO messages VALUES (?1, ?1, ?1, ?2)", message).unwrap();
    }
    let plain = std::fs::read(file.path()).unwrap();
    vec![zstd::encode_all(&plain[..], 1).unwrap(), plain]
}

pub fn ros1() -> Vec<Vec<u8>> {
    let mut records = Vec::new();
    for ((name, text), id) in LESSON.into_iter().zip(1_u32..) {
        let (topic, connection) = (format!("/evaps/r1/{name}"), ("conn", &id.to_le_bytes()[..]));
        let kind = fields(&[("type", b"std_msgs/String"), ("message_definition", b"string data")]);
        records.extend(record(7, &[connection, ("topic", topic.as_bytes())], &kind));
        let time = u64::from(id).to_le_bytes();
        records.extend(record(2, &[connection, ("time", &time)], &sized(text.as_bytes())));
    }
    let header = record(3, &[("index_pos", &[1; 8]), ("chunk_count", &1_u32.to_le_bytes())], b"");
    let size = (records.len() as u32).to_le_bytes();
    let chunk = record(5, &[("compression", b"none"), ("size", &size)], &records);
    vec![[b"#ROSBAG V2.0\n".to_vec(), header, chunk, record(6, &[], b"")].concat()]
}

fn record(operation: u8, header: &[(&str, &[u8])], data: &[u8]) -> Vec<u8> {
    [sized(&[fields(&[("op", &[operation])]), fields(header)].concat()), sized(data)].concat()
}

fn fields(fields: &[(&str, &[u8])]) -> Vec<u8> {
    fields
        .iter()
        .flat_map(|(name, value)| sized(&[name.as_bytes(), b"=", value].concat()))
        .collect()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}
