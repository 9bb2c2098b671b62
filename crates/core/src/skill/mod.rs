//! A skill: a program with all that it needs to drive a robot, as one text file.
//!
//! Its program is the [language](crate::dsl)'s own, read by the same parser and run by the same
//! machine. It has richer actions, which are [`Step`]s, and richer conditions, which are [`Test`]s.

mod condition;
mod file;
mod flags;
pub mod limits;
mod read;
mod setup;
mod step;
mod thing;
mod write;

use std::sync::Arc;

pub use condition::{Comparison, Definition, Distance, Gauge, Test, Watch};
pub use flags::{Flag, Strictness};
pub use read::check_name;
pub use setup::Setup;
pub use step::{Direction, Guide, Motion, Step};
pub use thing::{Appearance, Look, Sighting, Thing};
pub(crate) use thing::{BEST_PATCHES, patches_within};

use crate::domain::Domain;
use crate::dsl::{self, Line};

pub type Statement = dsl::Statement<Step, Test>;
pub type Program = dsl::Program<Step, Test>;

#[derive(Clone, Debug)]
pub struct Skill {
    pub program: Program,
    pub vocabulary: Vocabulary,
    pub setup: Setup,
    /// Its learner could not replay the demonstrations with it.
    pub unverified: bool,
}

/// The names that a skill's program may use.
#[derive(Clone, Debug, Default)]
pub struct Vocabulary {
    pub definitions: Vec<Definition>,
    pub things: Vec<Arc<Thing>>,
    /// Hand-written percepts, steps and calls.
    pub domain: Option<Arc<Domain>>,
}

impl Skill {
    /// A program of actions and percepts alone, with the meaning that it has in `domain`.
    pub fn from_program(program: &dsl::Program, domain: Arc<Domain>) -> Self {
        let test = |condition: &dsl::Condition| {
            let plain = Test::Percept(condition.percept);
            (0..condition.negations).fold(plain, |test, _| Test::Not(Box::new(test)))
        };
        Self {
            program: program.map(&|action| Step::Act(*action), &test),
            vocabulary: Vocabulary { domain: Some(domain), ..Vocabulary::default() },
            setup: Setup::default(),
            unverified: false,
        }
    }

    /// The program's lines. [`dsl::Machine::token`] lies in the `tokens` of the one that runs.
    pub fn lines(&self) -> Vec<Line> {
        self.program.lines(&self.vocabulary)
    }

    /// The program for a machine that lends its steps and tests, and so clones none.
    pub fn compile(&self) -> dsl::Code<&Step, &Test> {
        self.program.map(&|step| step, &|test| test).compile()
    }

    /// Whether it has only a domain's actions and percepts, as [`Self::from_program`] gives.
    pub fn is_listing(&self) -> bool {
        fn is_plain(test: &Test) -> bool {
            matches!(test, Test::Percept(_)) || matches!(test, Test::Not(inner) if is_plain(inner))
        }
        self.program.all_statements().into_iter().all(|statement| match statement {
            Statement::Act(step) => matches!(step, Step::Act(_)),
            _ => statement.test().is_none_or(is_plain),
        })
    }

    /// Every step, in the order of the text.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.program.all_statements().into_iter().filter_map(|statement| match statement {
            Statement::Act(step) => Some(step),
            _ => None,
        })
    }

    /// Every defined condition and percept that the program tests, perhaps more than once.
    pub fn tested(&self) -> Vec<&Test> {
        let headers = self.program.all_statements().into_iter().filter_map(Statement::test);
        headers.chain(self.steps().flat_map(Step::tests)).flat_map(Test::leaves).collect()
    }

    /// Every thing that the program goes to or tests for, perhaps more than once.
    pub fn sought(&self) -> Vec<&Thing> {
        let targets = self.steps().filter_map(|step| match step {
            Step::Move(motion) => motion.target.as_deref(),
            _ => None,
        });
        let tested = self.tested().into_iter().filter_map(|test| match test {
            Test::Defined(index) => self.vocabulary.definitions[*index].comparison.thing(),
            _ => None,
        });
        targets.chain(tested).collect()
    }
}

#[cfg(test)]
mod tests;
