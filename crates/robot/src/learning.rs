//! From what was shown to a result. The command line and the daemon both come through here.

use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::domain::robot::NoReturn;
use evaps_core::dsl::Program;
use evaps_core::error::{Error, Result};
use evaps_core::example::{Engine, Example};
use evaps_core::learn::{self, Learned, Lesson};
use evaps_core::senses::{DriveLog, Encode};
use evaps_core::skill::{Setup, Skill};
use evaps_core::synthesis::{Pipeline, ResultDocument, Settings, Stop, Synthesis};
use evaps_core::world::World;

use crate::sensing::Recording;

/// A program of no more statements is short enough to be a rule, however little was shown.
const SHORT_PROGRAM: usize = 12;

pub struct Material<'a> {
    pub domain: Arc<Domain>,
    /// What the user has said of the robot. The recordings fill its gaps.
    pub setup: Setup,
    /// Those that have no recording. They are numbered first.
    pub examples: &'a [Example],
    pub recordings: &'a [Recording],
    /// Without it, nothing is learned from the camera.
    pub encoder: Option<Arc<dyn Encode>>,
}

pub struct Answer {
    /// It has no `id`.
    pub document: ResultDocument,
    /// The examples, and under a hand-written `[drive]` each recording's steps.
    pub examples: Vec<Example>,
    /// Of these two, the one that gave the document's first program.
    pub synthesis: Option<Synthesis>,
    pub learned: Option<Learned>,
    /// One for each recording.
    pub drives: Vec<DriveLog>,
}

/// `expired` is asked between small pieces of work.
pub fn synthesize(
    pipeline: &mut Pipeline,
    material: &Material<'_>,
    settings: &Settings,
    world: Option<&mut dyn World>,
    expired: &dyn Fn() -> bool,
) -> Result<Answer> {
    let (domain, recordings) = (&material.domain_with_places()?, material.recordings);
    let setup = material.robot();
    let drives = recordings.iter().map(|it| it.drive_log(domain, &setup));
    let drives: Vec<_> = match &material.encoder {
        Some(encoder) => drives.map(|drive| drive.seen_through(encoder)).collect(),
        None => drives.collect(),
    };
    let has_names = !(domain.actions.is_empty() && domain.percepts.is_empty());
    let lesson = Lesson { drives: &drives, domain: has_names.then(|| domain.clone()), setup };
    if domain.auto && (!recordings.is_empty() || domain.actions.is_empty()) {
        let learned = material.learn_freely(&lesson, expired)?;
        let mut document = ResultDocument::learned(&learned, 0, settings.tolerate, expired());
        document.warnings.extend(material.unused());
        let (examples, learned) = (Vec::new(), Some(learned));
        return Ok(Answer { document, examples, synthesis: None, learned, drives });
    }

    let (examples, warnings) = material.steps()?;
    let learned = material.learn_steps(&lesson, settings, expired);
    let mut synthesis = pipeline.synthesize(&examples, settings, world, expired)?;
    if !recordings.is_empty() {
        distrust_transcripts(&mut synthesis, &examples);
    }
    let exact = synthesis.programs.first().filter(|found| found.verified).map(|it| &it.program);
    let is_better = |learned: &Learned| {
        let length = |program: &Program| program.tokens().len();
        exact.is_none_or(|exact| {
            learned.stepped.as_ref().is_some_and(|it| length(it) < length(exact))
        })
    };
    let (mut document, synthesis, learned) = match learned {
        Some(learned) if is_better(&learned) => {
            let others = material.examples.len();
            (ResultDocument::learned(&learned, others, 0, false), None, Some(learned))
        }
        learned => {
            let mut document = synthesis.document(None, domain);
            let programs = document.programs.iter_mut().zip(&synthesis.programs);
            for (listed, found) in programs.filter(|_| !recordings.is_empty()) {
                let plain = Skill::from_program(&found.program, domain.clone());
                let (setup, unverified) = (lesson.setup.clone(), !found.verified);
                listed.file = Some(Skill { setup, unverified, ..plain }.file());
                let same =
                    learned.as_ref().filter(|it| it.stepped.as_ref() == Some(&found.program));
                listed.held_out = same.and_then(|learned| learned.held_out);
            }
            (document, Some(synthesis), None)
        }
    };
    document.warnings.extend(warnings);
    Ok(Answer { document, examples, synthesis, learned, drives })
}

impl Material<'_> {
    fn domain_with_places(&self) -> Result<Arc<Domain>> {
        let goals: Vec<_> = self.recordings.iter().flat_map(Recording::goals).collect();
        if goals.is_empty() || !self.domain.auto {
            return Ok(self.domain.clone());
        }
        self.domain.with_places(&goals).map(Arc::new)
    }

    /// The robot as the recordings show it, the latest first, under what the user has said.
    fn robot(&self) -> Setup {
        let all = || self.recordings.iter().rev().map(Recording::setup);
        let mut shown = all().fold(Setup::default(), |shown, earlier| shown.or(earlier));
        // One recording with an open door settles what the others had to guess.
        shown.no_return = all()
            .find_map(|it| it.no_return.filter(|it| *it == NoReturn::Infinity))
            .or(shown.no_return);
        // A run would wait for a sensor that is named, so one that was never heard is not.
        let Setup { laser, cloud, rangers, depth, camera, detections, odometry, .. } =
            shown.clone();
        Setup {
            laser,
            cloud,
            rangers,
            depth,
            camera,
            detections,
            odometry,
            ..self.setup.or(&shown)
        }
    }

    fn learn_freely(&self, lesson: &Lesson<'_>, expired: &dyn Fn() -> bool) -> Result<Learned> {
        if self.recordings.is_empty() {
            return Err(Error::bad_input(
                "the domain `auto` learns from recordings of driving, and there is none; give a \
                 bag, or name a domain that has the examples' actions",
            ));
        }
        learn::learn(lesson, expired)
    }

    fn unused(&self) -> Option<String> {
        let count = self.examples.len();
        (count > 0).then(|| format!("Examples with no recording were not used: {count} in all."))
    }

    /// Every example as steps under today's domain, and what is unknown in them.
    fn steps(&self) -> Result<(Vec<Example>, Vec<String>)> {
        let (mut examples, mut warnings) = (self.examples.to_vec(), Vec::new());
        for recording in self.recordings {
            let place = format!("example {}", examples.len() + 1);
            let recorded =
                recording.demonstration(&self.domain).map_err(|error| error.at(&place))?;
            warnings.extend(recorded.warnings.iter().map(|warning| format!("{place}: {warning}")));
            examples.push(Example::Demonstration(recorded.demonstration));
        }
        Ok((examples, warnings))
    }

    /// The learner's program in the domain's steps, if it is verified and fits the other examples.
    fn learn_steps(
        &self,
        lesson: &Lesson<'_>,
        settings: &Settings,
        expired: &dyn Fn() -> bool,
    ) -> Option<Learned> {
        if self.recordings.is_empty() || !matches!(settings.engine, Engine::Full | Engine::Search) {
            return None;
        }
        // Where the learner has no words for the driving, the exact search may.
        let learned = learn::learn(lesson, expired).ok().filter(|it| !it.skill.unverified)?;
        let code = learned.stepped.as_ref()?.compile();
        let fits = |example: &Example| {
            example
                .as_demonstration()
                .is_some_and(|shown| shown.is_matched_by(&shown.replay(&code)))
        };
        self.examples.iter().all(fits).then_some(learned)
    }
}

/// The exact search can fit any driving, by spelling out each demonstration under whatever
/// conditions happen to tell them apart. Such a program says nothing of the next drive.
fn distrust_transcripts(synthesis: &mut Synthesis, examples: &[Example]) {
    let shown = examples.iter().filter_map(Example::as_demonstration);
    let motions: usize =
        shown.map(|it| it.steps.chunk_by(|one, next| one.1 == next.1).count()).sum();
    for found in &mut synthesis.programs {
        let statements = found.program.all_statements();
        let has_conditions = statements.iter().any(|statement| statement.test().is_some());
        if has_conditions && statements.len() > SHORT_PROGRAM.max(motions / 2) {
            (found.verified, found.set_aside) = (false, Vec::new());
        }
    }
    // A stable sort, so the ranking holds among those that are left.
    synthesis.programs.sort_by_key(|found| !found.is_accepted());
    if synthesis.stop == Stop::Solved && !synthesis.programs.iter().any(|found| found.verified) {
        synthesis.stop = Stop::Exhausted;
    }
}
