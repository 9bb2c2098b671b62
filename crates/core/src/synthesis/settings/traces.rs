//! The numbers of the search over traces. Scores are in nats, and work is counted in operations run,
//! of which a core does about 100 million a second. A rule that is an `Option` is switched off by
//! `None`.

#[derive(Clone, Copy, Debug)]
pub struct TraceSettings {
    /// The width of the first pass, which settles most tasks. Each later one is four times as wide,
    pub first_width: usize,
    /// up to this.
    pub max_width: usize,
    /// The demonstrations that a pass follows at first. Its time grows with their number, so others
    /// join only when they refute its programs,
    pub first_followed: usize,
    /// and then push the oldest out past this many.
    pub max_followed: usize,
    /// The passes may work at least this long,
    pub min_work: u64,
    /// and at most this long, which fits in the daemon's default deadline.
    pub max_work: u64,
    /// In between, they go on to this many times the work that found the best program. That is
    /// enough for one more pass.
    pub patience: u64,
    /// A program that has this many demonstrated steps for each of its actions is no accident, so
    /// looking for a better one gets only `min_work`.
    pub steps_to_trust: Option<usize>,
    /// In a domain with more percepts than this, those that predict the actions are searched alone
    /// first. The others multiply the choices at every hole, and fit a few demonstrations by chance.
    pub many_percepts: Option<usize>,
    /// Where readings may be set aside, this many further searches reverse the doubted ones,
    pub mendings: usize,
    /// each with this much of the work.
    pub mending_work: u64,
    /// How many of the best programs are edited to find their rivals,
    pub varied: usize,
    /// the longest that is, in tokens, since the edits grow with the square of its length,
    pub max_varied_tokens: usize,
    /// and the work for all of that.
    pub variant_work: u64,
    /// How much costlier than the best a program may be and still be looked for by a pass.
    pub margin: f32,
    /// Whether to drop a beginning when a cheaper one leaves every demonstration at the same step.
    pub prunes_dominated: bool,
    /// A partial program is dropped if two demonstrations wait at one hole, see the same, and yet act
    /// differently within this many steps.
    pub clash_lookahead: Option<usize>,
    /// What a whole example costs to set aside, beyond one reading,
    pub example_penalty: f64,
    /// and each of its steps that stays unexplained. Too little, and a rare branch is taken for a slip.
    pub step_penalty: f64,
    /// A teacher who means a loop shows it turning and then ending. One who means a count shows a
    /// percept changing at just that moment by chance alone.
    pub loop_bonus: f64,
    /// Where a `WHILE` never turns twice an `IF` fits too, and an `IF` cannot run away.
    pub unshown_loop_penalty: f64,
}

impl Default for TraceSettings {
    fn default() -> Self {
        Self {
            first_width: 8,
            max_width: 8192,
            first_followed: 16,
            max_followed: 64,
            min_work: 50_000_000,
            max_work: 600_000_000,
            patience: 5,
            steps_to_trust: Some(40),
            many_percepts: Some(12),
            mendings: 2,
            mending_work: 100_000_000,
            varied: 6,
            max_varied_tokens: 300,
            variant_work: 20_000_000,
            margin: 2.0,
            prunes_dominated: true,
            clash_lookahead: Some(12),
            example_penalty: 5.0,
            step_penalty: 1.0,
            loop_bonus: 1.5,
            unshown_loop_penalty: 0.7,
        }
    }
}
