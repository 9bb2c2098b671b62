//! BehaviorTree.CPP's XML.

use std::io;

use evaps_core::error::{ErrorCode, OrFail, Result};
use quick_xml::Writer;
use quick_xml::events::{BytesComment, BytesDecl, BytesEnd, BytesStart, BytesText, Event};

/// The IDs that BehaviorTree.CPP keeps for itself: a host cannot register them.
const BUILT_IN: &str = "Action AlwaysFailure AlwaysSuccess AsyncFallback AsyncSequence \
    BehaviorTree Condition Control Decorator Delay Fallback ForceFailure ForceSuccess IfThenElse \
    Inverter KeepRunningUntilFailure LoopBool LoopDouble LoopInt LoopString ManualSelector Parallel \
    ParallelAll Precondition ReactiveFallback ReactiveSequence Repeat RetryUntilSuccessful Root \
    RunOnce Script ScriptCondition Sequence SequenceWithMemory SetBlackboard SkipUnlessUpdated \
    Sleep SubTree Switch2 Switch3 Switch4 Switch5 Switch6 Timeout TryCatch UnsetBlackboard \
    WaitValueUpdate WasEntryUpdated WhileDoElse root";

/// An ID for each name. No two are alike, and none is built in.
pub(super) fn identifiers<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut ids: Vec<String> = Vec::new();
    for name in names {
        let mut id = name.replace(|letter: char| !letter.is_alphanumeric(), "_");
        if !id.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            id.insert(0, '_');
        }
        while ids.contains(&id) || BUILT_IN.split(' ').any(|built_in| built_in == id) {
            id.push('_');
        }
        ids.push(id);
    }
    ids
}

/// A file with one tree. `comments` go above it.
pub(super) fn document(
    id: &str,
    nodes: Vec<Node>,
    models: impl IntoIterator<Item = Node>,
    comments: &[&str],
) -> Result<String> {
    let tree = Node::new("BehaviorTree", [Node::new("Sequence", nodes)]).with("ID", id);
    let root = Node::new("root", [tree, Node::new("TreeNodesModel", models)])
        .with("BTCPP_format", "4")
        .with("main_tree_to_execute", id);
    root.document(comments).or_fail(ErrorCode::Internal, "cannot write the tree")
}

pub(super) fn script(code: String) -> Node {
    Node::new("Script", []).with("code", code)
}

pub(super) fn check(code: String) -> Node {
    Node::new("ScriptCondition", []).with("code", code)
}

/// To a millionth, and with a point: a blackboard entry that begins as an integer stays one.
pub(super) fn real(number: impl Into<f64>) -> String {
    let text = format!("{:.6}", number.into() + 0.0);
    let text = text.trim_end_matches('0');
    if text.ends_with('.') { format!("{text}0") } else { text.to_owned() }
}

#[derive(Clone, PartialEq)]
pub(super) struct Node {
    tag: &'static str,
    attributes: Vec<(&'static str, String)>,
    text: &'static str,
    children: Vec<Node>,
}

impl Node {
    pub fn new(tag: &'static str, children: impl IntoIterator<Item = Self>) -> Self {
        Self { tag, attributes: Vec::new(), text: "", children: children.into_iter().collect() }
    }

    pub fn with(mut self, key: &'static str, value: impl Into<String>) -> Self {
        self.attributes.push((key, value.into()));
        self
    }

    pub fn saying(self, text: &'static str) -> Self {
        Self { text, ..self }
    }

    fn document(&self, comments: &[&str]) -> io::Result<String> {
        let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
        writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        for comment in comments {
            let padded = format!(" {comment} ");
            let comment = BytesComment::new(&padded).map_err(|_| io::ErrorKind::InvalidData)?;
            writer.write_event(Event::Comment(comment))?;
        }
        self.write(&mut writer)?;
        Ok(String::from_utf8(writer.into_inner()).map_err(io::Error::other)? + "\n")
    }

    fn write(&self, writer: &mut Writer<Vec<u8>>) -> io::Result<()> {
        let attributes = self.attributes.iter().map(|(key, value)| (*key, value.as_str()));
        let start = BytesStart::new(self.tag).with_attributes(attributes);
        if self.children.is_empty() && self.text.is_empty() {
            return writer.write_event(Event::Empty(start));
        }
        writer.write_event(Event::Start(start))?;
        if !self.text.is_empty() {
            writer.write_event(Event::Text(BytesText::new(self.text)))?;
        }
        self.children.iter().try_for_each(|child| child.write(writer))?;
        writer.write_event(Event::End(BytesEnd::new(self.tag)))
    }
}
