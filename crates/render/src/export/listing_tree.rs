//! A listing as BehaviorTree.CPP v4 XML.

use evaps_core::domain::Domain;
use evaps_core::dsl::{Condition, Program, Statement};
use evaps_core::error::Result;

use super::may_idle;
use super::xml::{self, Node, check, script};

/// A tree called `name` that succeeds where the interpreter finishes, and otherwise fails.
pub fn behavior_tree(
    program: &Program,
    domain: &Domain,
    name: &str,
    max_actions: usize,
) -> Result<String> {
    // The leaves' IDs depend on the domain alone, so one set of nodes serves all its programs.
    let leaves = domain.actions.iter().chain(&*domain.percepts);
    let ids = xml::identifiers(leaves.map(String::as_str).chain([name]));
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
    xml::document(id, nodes, models, &[])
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
