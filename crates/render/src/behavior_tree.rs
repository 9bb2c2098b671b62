//! A program as BehaviorTree.CPP v4 XML.

use std::io;

use evaps_core::domain::Domain;
use evaps_core::dsl::{Condition, Program, Statement};
use evaps_core::error::{ErrorCode, OrFail, Result};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesEnd, BytesStart, Event};

use super::may_idle;

/// The IDs that BehaviorTree.CPP keeps for itself: a host cannot register them.
const BUILT_IN: &str = "Action AlwaysFailure AlwaysSuccess AsyncFallback AsyncSequence \
    BehaviorTree Condition Control Decorator Delay Fallback ForceFailure ForceSuccess IfThenElse \
    Inverter KeepRunningUntilFailure LoopBool LoopDouble LoopInt LoopString ManualSelector Parallel \
    ParallelAll Precondition ReactiveFallback ReactiveSequence Repeat RetryUntilSuccessful Root \
    RunOnce Script ScriptCondition Sequence SequenceWithMemory SetBlackboard SkipUnlessUpdated \
    Sleep SubTree Switch2 Switch3 Switch4 Switch5 Switch6 Timeout TryCatch UnsetBlackboard \
    WaitValueUpdate WasEntryUpdated WhileDoElse root";

/// A tree called `name` that succeeds where the interpreter finishes, and otherwise fails.
pub fn behavior_tree(
    program: &Program,
    domain: &Domain,
    name: &str,
    max_actions: usize,
) -> Result<String> {
    let ids = identifiers(domain.actions.iter().chain(&*domain.percepts).map(|name| &**name), name);
    let (actions, others) = ids.split_at(domain.actions.len());
    let (percepts, id) = (&others[..domain.percepts.len()], &ids[ids.len() - 1]);
    let counts = most_actions(program.statements()).is_none_or(|most| most > max_actions);
    let mut builder = Builder { domain, actions, percepts, counts, loops: 0 };
    let mut nodes = builder.nodes(program.statements());
    if counts {
        nodes.insert(0, script(format!("steps := 0; max_actions := {max_actions}")));
    }
    let models = |tag, ids: &[String]| -> Vec<Node> {
        ids.iter().map(|id| Node::new(tag, []).with("ID", id)).collect()
    };
    let models = models("Action", actions).into_iter().chain(models("Condition", percepts));
    let tree = Node::new("BehaviorTree", [Node::new("Sequence", nodes)]).with("ID", id);
    let root = Node::new("root", [tree, Node::new("TreeNodesModel", models)])
        .with("BTCPP_format", "4")
        .with("main_tree_to_execute", id);
    root.document().or_fail(ErrorCode::Internal, "cannot write the tree")
}

/// An ID for each leaf and, last, for the tree. They depend on the domain alone, so one set of
/// registered nodes serves all its programs.
fn identifiers<'a>(leaves: impl Iterator<Item = &'a str>, tree: &'a str) -> Vec<String> {
    let mut ids: Vec<String> = Vec::new();
    for name in leaves.chain([tree]) {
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

/// `None` if there is a `WHILE`, and so no bound.
fn most_actions(body: &[Statement]) -> Option<usize> {
    body.iter().try_fold(0usize, |sum, statement| {
        sum.checked_add(match statement {
            Statement::Act(_) => 1,
            Statement::If(_, then) => most_actions(then)?,
            Statement::IfElse(_, then, otherwise) => {
                most_actions(then)?.max(most_actions(otherwise)?)
            }
            Statement::While(..) => return None,
            Statement::Repeat(count, body) => most_actions(body)?.checked_mul(*count as usize)?,
        })
    })
}

struct Builder<'a> {
    domain: &'a Domain,
    actions: &'a [String],
    percepts: &'a [String],
    /// Whether the tree counts its actions, as it must if it could reach the limit.
    counts: bool,
    loops: usize,
}

impl Builder<'_> {
    fn nodes(&mut self, body: &[Statement]) -> Vec<Node> {
        body.iter().map(|statement| self.statement(statement)).collect()
    }

    fn body(&mut self, body: &[Statement]) -> Node {
        match body {
            [only] => self.statement(only),
            _ => Node::new("Sequence", self.nodes(body)),
        }
    }

    fn statement(&mut self, statement: &Statement) -> Node {
        match statement {
            Statement::Act(action) => {
                let leaf = Node::new("Action", []).with("ID", &self.actions[action.index()]);
                if !self.counts {
                    return leaf;
                }
                leaf.with("_failureIf", "steps == max_actions").with("_onSuccess", "steps += 1")
            }
            // With two children, `IfThenElse` would fail whenever the condition does.
            Statement::If(condition, then) => {
                let branches = [self.body(then), Node::new("AlwaysSuccess", [])];
                self.branch(*condition, branches)
            }
            Statement::IfElse(condition, then, otherwise) => {
                let branches = [self.body(then), self.body(otherwise)];
                self.branch(*condition, branches)
            }
            Statement::While(condition, body) => self.while_loop(*condition, body),
            Statement::Repeat(count, body) => {
                Node::new("Repeat", [self.body(body)]).with("num_cycles", count.to_string())
            }
        }
    }

    fn branch(&self, condition: Condition, [then, otherwise]: [Node; 2]) -> Node {
        Node::new("IfThenElse", [self.condition(condition), then, otherwise])
            .with("name", format!("IF {}", condition.text(self.domain)))
    }

    /// `WhileDoElse` is no loop, and `KeepRunningUntilFailure` ends alike on a false condition
    /// and on a failed action. A flag tells the two apart.
    fn while_loop(&mut self, condition: Condition, body: &[Statement]) -> Node {
        self.loops += 1;
        let (flag, began) = (format!("in_loop_{}", self.loops), format!("began_{}", self.loops));
        let mut turn = vec![
            script(format!("{flag} := false")),
            self.condition(condition),
            script(format!("{flag} := true")),
        ];
        if may_idle(body) {
            turn.push(script(format!("{began} := steps")));
            turn.extend(self.nodes(body));
            turn.push(check(format!("steps != {began}")));
        } else {
            turn.extend(self.nodes(body));
        }
        let turns = Node::new("KeepRunningUntilFailure", [Node::new("Sequence", turn)]);
        Node::new("Sequence", [Node::new("ForceSuccess", [turns]), check(format!("!{flag}"))])
            .with("name", format!("WHILE {}", condition.text(self.domain)))
    }

    fn condition(&self, condition: Condition) -> Node {
        let leaf = Node::new("Condition", []).with("ID", &self.percepts[condition.percept.index()]);
        if condition.is_negated() { Node::new("Inverter", [leaf]) } else { leaf }
    }
}

fn script(code: String) -> Node {
    Node::new("Script", []).with("code", code)
}

fn check(code: String) -> Node {
    Node::new("ScriptCondition", []).with("code", code)
}

struct Node {
    tag: &'static str,
    attributes: Vec<(&'static str, String)>,
    children: Vec<Node>,
}

impl Node {
    fn new(tag: &'static str, children: impl IntoIterator<Item = Self>) -> Self {
        Self { tag, attributes: Vec::new(), children: children.into_iter().collect() }
    }

    fn with(mut self, key: &'static str, value: impl Into<String>) -> Self {
        self.attributes.push((key, value.into()));
        self
    }

    fn document(&self) -> io::Result<String> {
        let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
        writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        self.write(&mut writer)?;
        Ok(String::from_utf8(writer.into_inner()).map_err(io::Error::other)? + "\n")
    }

    fn write(&self, writer: &mut Writer<Vec<u8>>) -> io::Result<()> {
        let attributes = self.attributes.iter().map(|(key, value)| (*key, value.as_str()));
        let start = BytesStart::new(self.tag).with_attributes(attributes);
        if self.children.is_empty() {
            return writer.write_event(Event::Empty(start));
        }
        writer.write_event(Event::Start(start))?;
        self.children.iter().try_for_each(|child| child.write(writer))?;
        writer.write_event(Event::End(BytesEnd::new(self.tag)))
    }
}
