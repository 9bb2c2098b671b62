//! A listing as a Python module that needs nothing but the standard library.

use evaps_core::domain::Domain;
use evaps_core::dsl::{Condition, Program, Statement};
use evaps_core::error::{ErrorCode, OrFail, Result};
use minijinja::{Environment, context};

use super::{check_fits_python, may_idle, python_literal as literal};

/// A module whose `run` returns where the interpreter finishes, and otherwise raises.
pub fn python(program: &Program, domain: &Domain, max_actions: usize) -> Result<String> {
    check_fits_python(program.statements())?;
    let mut printer = Printer { domain, text: String::new() };
    printer.body(program.statements(), 1);
    let values = context!(body => printer.text, max_actions);
    let module = Environment::new().render_str(include_str!("listing.py.jinja"), values);
    Ok(module.or_fail(ErrorCode::Internal, "cannot write the module")? + "\n")
}

struct Printer<'a> {
    domain: &'a Domain,
    text: String,
}

impl Printer<'_> {
    fn body(&mut self, body: &[Statement], depth: usize) {
        for statement in body {
            let header = match statement {
                Statement::Act(action) => {
                    format!("robot.act({})", literal(self.domain.action_name(*action)))
                }
                Statement::If(condition, _) | Statement::IfElse(condition, ..) => {
                    format!("if {}:", self.condition(*condition))
                }
                Statement::While(condition, _) => format!("while {}:", self.condition(*condition)),
                Statement::Repeat(count, _) => format!("for _ in range({count}):"),
            };
            self.line(depth, &header);
            for (index, inner) in statement.bodies().enumerate() {
                if index == 1 {
                    self.line(depth, "else:");
                }
                if matches!(statement, Statement::While(..)) && may_idle(inner) {
                    self.line(depth + 1, &format!("began_{depth} = robot.steps"));
                    self.body(inner, depth + 1);
                    self.line(depth + 1, &format!("robot.require_action_since(began_{depth})"));
                } else {
                    self.body(inner, depth + 1);
                }
            }
        }
    }

    fn condition(&self, condition: Condition) -> String {
        let not = if condition.is_negated() { "not " } else { "" };
        format!("{not}robot.holds({})", literal(self.domain.percept_name(condition.percept)))
    }

    fn line(&mut self, depth: usize, text: &str) {
        self.text += &format!("{}{text}\n", "    ".repeat(depth));
    }
}
