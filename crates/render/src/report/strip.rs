//! Each example as a strip of steps, with the lines of the program that ran at each.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use evaps_core::domain::Domain;
use evaps_core::dsl::{Ending, Line, Trace};
use evaps_core::error::Result;
use evaps_core::example::{Example, Observation};
use evaps_core::synthesis::Synthesis;
use evaps_core::synthesis::traces::SetAside;
use evaps_core::world::Episode;
use minijinja::Value;
use serde::Serialize;

/// With the next three, this keeps a page to some 15 MB.
const MAX_EXAMPLES: usize = 100;
const MAX_STEPS: usize = 100;
const MAX_PICTURES: usize = 600;
/// The longer side of a picture, in pixels.
const PICTURE_SIDE: usize = 240;

#[derive(Serialize)]
pub struct Strip {
    number: usize,
    kind: &'static str,
    verdict: Mark,
    actions: usize,
    steps: Vec<Step>,
    /// How many steps come before those shown, and after.
    left_out: [usize; 2],
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Mark {
    Fits,
    Fails,
    SetAside,
    Untried,
}

#[derive(Default, Serialize)]
struct Step {
    label: String,
    /// A `data:` URI.
    picture: Option<Value>,
    holding: Vec<String>,
    unknown: Vec<String>,
    /// The lines that ran, each with how its condition came out.
    ran: Vec<(usize, Option<bool>)>,
    finishes: bool,
    /// What went wrong here.
    fault: Option<String>,
    /// What the teacher did, where the program does not.
    shown: Option<String>,
}

pub struct Strips<'a> {
    examples: &'a [Example],
    synthesis: &'a Synthesis,
    lines: &'a [Line],
    domain: &'a Domain,
    pictures_left: usize,
}

impl<'a> Strips<'a> {
    pub fn new(
        examples: &'a [Example],
        synthesis: &'a Synthesis,
        lines: &'a [Line],
        domain: &'a Domain,
    ) -> Self {
        Self { examples, synthesis, lines, domain, pictures_left: MAX_PICTURES }
    }

    /// First the examples that do not fit, so that no limit hides them.
    pub fn build(mut self) -> Result<Vec<Strip>> {
        let mut order: Vec<usize> = (0..self.examples.len()).collect();
        order.sort_by_cached_key(|index| self.verdict(*index) == Mark::Fits);
        order.into_iter().take(MAX_EXAMPLES).map(|index| self.strip(index)).collect()
    }

    fn set_aside(&self, index: usize) -> Option<&'a SetAside> {
        self.synthesis.programs.first()?.set_aside.iter().find(|aside| aside.example == index)
    }

    /// How the best program fared on an example.
    fn verdict(&self, index: usize) -> Mark {
        let Some(episode) = self.synthesis.episodes.get(index) else { return Mark::Untried };
        let is_verified = self.synthesis.programs.first().is_some_and(|best| best.verified);
        match (&self.examples[index], episode.trace.ending) {
            _ if is_verified => Mark::Fits,
            _ if self.set_aside(index).is_some() => Mark::SetAside,
            (Example::Demonstration(shown), _) if shown.is_matched_by(&episode.trace) => Mark::Fits,
            (Example::Outcome(_), None) => Mark::Untried,
            (Example::Outcome(outcome), Some(Ending::Finished))
                if outcome.is_reached_by(episode.end(), self.domain) =>
            {
                Mark::Fits
            }
            _ => Mark::Fails,
        }
    }

    fn strip(&mut self, index: usize) -> Result<Strip> {
        let (example, verdict) = (&self.examples[index], self.verdict(index));
        let unrun =
            Episode { trace: Trace::default(), observations: vec![example.first().clone()] };
        let Episode { trace, observations } = self.synthesis.episodes.get(index).unwrap_or(&unrun);
        let demonstration = example.as_demonstration();
        let actions = demonstration.map_or(trace.actions.len(), |shown| shown.steps.len());
        // Of a long example, the part where the program leaves it.
        let stopped = trace.actions.len();
        let focus = if verdict == Mark::Fits { 0 } else { stopped };
        let end = (focus + MAX_STEPS / 2).max(MAX_STEPS).min(actions + 1);
        let range = end.saturating_sub(MAX_STEPS)..end;

        let mut steps = Vec::new();
        for number in range.clone() {
            let seen = match demonstration {
                Some(shown) => shown.observation(number),
                None => &observations[number],
            };
            let label = if number < actions { (number + 1).to_string() } else { "end".to_owned() };
            let mut step = self.step(label, seen)?;
            step.ran = self.lines_run(trace, number);
            if number == stopped {
                step.finishes = trace.ending == Some(Ending::Finished);
                step.fault = fault(trace, verdict, demonstration.is_some()).map(str::to_owned);
            }
            if let Some((at, percept)) = self.set_aside(index).and_then(|aside| aside.reading)
                && at == number
            {
                let name = self.domain.percept_name(percept);
                step.fault = Some(format!("The reading of {name} is taken to be wrong."));
            }
            if let Some(shown) = demonstration.filter(|_| verdict != Mark::Fits) {
                let action = shown.steps.get(number).map(|(_, action)| *action);
                let deed = action.map_or("the end", |action| self.domain.action_name(action));
                step.shown = (number >= stopped).then(|| deed.to_owned());
            }
            steps.push(step);
        }
        if demonstration.is_none() {
            steps.push(self.step("goal".to_owned(), example.last())?);
        }
        Ok(Strip {
            number: index + 1,
            kind: if demonstration.is_some() { "demonstration" } else { "outcome" },
            left_out: [range.start, actions + 1 - range.end],
            verdict,
            actions,
            steps,
        })
    }

    fn step(&mut self, label: String, seen: &Observation) -> Result<Step> {
        let is_unknown = |percept: &_| seen.percepts.get(*percept).is_none();
        let unknown = self.domain.all_percepts().filter(is_unknown).collect();
        Ok(Step {
            label,
            picture: self.picture(seen)?,
            holding: self.domain.percept_names(seen.percepts),
            unknown: self.domain.percept_names(unknown),
            ..Step::default()
        })
    }

    /// Depth is never shown: no gate has looked at it.
    fn picture(&mut self, seen: &Observation) -> Result<Option<Value>> {
        let frame = seen.camera.as_ref().or(seen.map.as_ref());
        let Some(frame) = frame.filter(|_| self.pictures_left > 0) else { return Ok(None) };
        self.pictures_left -= 1;
        let longer = frame.width().max(frame.height()).max(PICTURE_SIDE);
        let scaled = |side: usize| (side * PICTURE_SIDE / longer).max(1);
        let jpeg = frame.resized(scaled(frame.width()), scaled(frame.height())).to_jpeg()?;
        let uri = format!("data:image/jpeg;base64,{}", STANDARD.encode(jpeg));
        Ok(Some(Value::from_safe_string(uri)))
    }

    fn lines_run(&self, trace: &Trace, step: usize) -> Vec<(usize, Option<bool>)> {
        let visits = &trace.visits[trace.visits.partition_point(|visit| visit.step < step)..];
        let line = |token| self.lines.partition_point(|line| line.tokens.start < token);
        let now = visits.iter().take_while(|visit| visit.step == step);
        now.map(|visit| (line(visit.token), visit.held)).collect()
    }
}

/// What is wrong at the step where a run ends.
fn fault(trace: &Trace, verdict: Mark, is_demonstration: bool) -> Option<&'static str> {
    Some(match (verdict, trace.ending, is_demonstration) {
        (Mark::Fits, ..) => return None,
        (Mark::Untried, ..) => "Not tried from here on.",
        (_, None, _) => "The program does something else.",
        (_, Some(Ending::Finished), true) => "The program ends too soon.",
        (_, Some(Ending::Finished), false) => "This is not the goal.",
        (_, Some(Ending::Overran), true) => "The program goes on.",
        (_, Some(Ending::Overran), false) => "The program is at its limit of actions.",
        (_, Some(Ending::Stalled), _) => "A loop turns without acting.",
        (_, Some(Ending::Blind), _) => "The program tests a percept that is unknown.",
    })
}
