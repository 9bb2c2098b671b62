//! A skill as a Python module that needs nothing but the standard library.

use evaps_core::dsl::Spelling;
use evaps_core::error::{ErrorCode, OrFail, Result};
use evaps_core::skill::limits::{ALL_CLEAR, IDLE_LIMIT, PATIENCE};
use evaps_core::skill::{
    Comparison, Direction, Distance, Motion, Skill, Statement, Step, Test, Vocabulary, Watch,
};
use minijinja::{Environment, context};

use super::{
    UNVERIFIED, check_fits_python, direction_name, guide_parts, longest_search, python_literal,
    speed,
};

/// A module whose `run` returns where the skill finishes, and otherwise raises.
pub(super) fn module(skill: &Skill, max_actions: Option<usize>) -> Result<String> {
    check_fits_python(skill.program.statements())?;
    let mut printer = Printer { names: &skill.vocabulary, text: String::new() };
    printer.body(skill.program.statements(), 1);
    let definitions = skill.vocabulary.definitions.iter().map(|definition| {
        let (name, meaning) =
            (python_literal(&definition.name), comparison(&definition.comparison));
        format!("        {name}: {meaning},\n")
    });
    let values = context!(
        warning => if skill.unverified { format!("# {UNVERIFIED}\n") } else { String::new() },
        body => printer.text,
        definitions => definitions.collect::<String>(),
        max_actions => max_actions.map_or("None".to_owned(), |most| most.to_string()),
        speed => speed(skill, Direction::Forward).to_string(),
        turn_speed => speed(skill, Direction::TurnLeft).to_string(),
        longest_search => longest_search(Direction::Forward).to_string(),
        longest_turn => longest_search(Direction::TurnLeft).to_string(),
        clearly_failed => Watch::CLEARLY_FAILED.to_string(),
        all_clear => ALL_CLEAR.to_string(),
        patience => PATIENCE.to_string(),
        idle_limit => IDLE_LIMIT.to_string(),
    );
    let module = Environment::new().render_str(include_str!("skill.py.jinja"), values);
    Ok(module.or_fail(ErrorCode::Internal, "cannot write the module")? + "\n")
}

fn comparison(comparison: &Comparison) -> String {
    let number = |Distance { sensor, statistic, sector }| {
        let (sensor, statistic) = (sensor.name(), statistic.name());
        format!("Distance({sensor:?}, {statistic:?}, {}, {})", sector.from, sector.to)
    };
    match *comparison {
        // A definition that the program does not test; one that it does is refused.
        Comparison::Sees(..) => "None".to_owned(),
        Comparison::Below(distance, limit) => format!("below({}, {limit})", number(distance)),
        Comparison::Above(distance, limit) => format!("above({}, {limit})", number(distance)),
        Comparison::Exceeds(one, other) => format!("above({}, {})", number(one), number(other)),
    }
}

struct Printer<'a> {
    names: &'a Vocabulary,
    text: String,
}

impl Printer<'_> {
    fn body(&mut self, body: &[Statement], depth: usize) {
        for statement in body {
            let header = match statement {
                Statement::Act(step) => self.step(step),
                Statement::If(test, _) | Statement::IfElse(test, ..) => {
                    format!("if robot.holds({}):", self.test(test))
                }
                Statement::While(test, _) if test.leaves().is_empty() => {
                    "for _ in robot.turns():".to_owned()
                }
                Statement::While(test, _) => {
                    format!("for _ in robot.turns(as_long_as={}):", self.test(test))
                }
                Statement::Repeat(count, _) => format!("for _ in range({count}):"),
            };
            self.line(depth, &header);
            for (index, inner) in statement.bodies().enumerate() {
                if index == 1 {
                    self.line(depth, "else:");
                }
                self.body(inner, depth + 1);
            }
        }
    }

    fn step(&self, step: &Step) -> String {
        match step {
            Step::Act(_) => format!("robot.act({})", python_literal(&self.names.action_text(step))),
            Step::Move(motion) => format!("robot.move({})", self.arguments(motion).join(", ")),
            Step::Wait(seconds) => format!("robot.wait({seconds})"),
            Step::WaitWhile(test) => format!("robot.wait_while({})", self.test(test)),
        }
    }

    fn arguments(&self, motion: &Motion) -> Vec<String> {
        let Motion { direction, guide, until, amount, waiting_while, .. } = motion;
        let guide = guide.map(guide_parts);
        let arguments = [
            Some(format!("{:?}", direction_name(*direction))),
            until.is_none().then(|| amount.to_string()),
            guide.map(|(along, _)| format!("along={along:?}")),
            guide.and_then(|(_, metres)| metres).map(|metres| format!("wall_distance={metres}")),
            until.as_ref().map(|test| format!("until={}", self.test(test))),
            (until.is_some() && *amount > 0.0).then(|| format!("amount={amount}")),
            waiting_while.as_ref().map(|test| format!("waiting_while={}", self.test(test))),
        ];
        arguments.into_iter().flatten().collect()
    }

    fn test(&self, test: &Test) -> String {
        let operand = |test: &Test| match test {
            Test::All(_) | Test::Any(_) => format!("({})", self.test(test)),
            _ => self.test(test),
        };
        match test {
            Test::Not(test) => format!("~{}", operand(test)),
            Test::Newly(test) => format!("newly({})", self.test(test)),
            Test::All(tests) => tests.iter().map(operand).collect::<Vec<_>>().join(" & "),
            Test::Any(tests) => tests.iter().map(operand).collect::<Vec<_>>().join(" | "),
            Test::Percept(_) => {
                format!("percept({})", python_literal(&self.names.condition_text(test)))
            }
            _ => format!("where[{}]", python_literal(&self.names.condition_text(test))),
        }
    }

    fn line(&mut self, depth: usize, text: &str) {
        self.text += &format!("{}{text}\n", "    ".repeat(depth));
    }
}
