//! The numbers of the search over outcomes. Scores and margins are in nats. A pruning rule that is
//! an `Option` is switched off by `None`.

#[derive(Clone, Copy, Debug)]
pub struct OutcomeSettings {
    /// The examples that the forecast is asked about. More would cost time in every round and hardly
    /// change the order, so the others are only tried.
    pub forecast_examples: usize,
    /// The most candidates that are scored again after each trial.
    pub max_live: usize,
    /// The width of the synthesizer's first beam,
    pub beam: usize,
    /// and of the one that follows when nothing in sight convinces. The scans supply the rest.
    pub wide_beam: Option<usize>,
    /// A leader convinces unless, with its forecast, it is this much less likely than the first
    /// beam's last program. The forecast of a right program costs about as much.
    pub widening_margin: f64,
    /// What the synthesizer's log-probability counts for, beside the prior's and the forecast's.
    pub network_weight: f64,
    /// The least that this log-probability is taken to be, since the networks are too sure that
    /// programs unlike their training's are wrong.
    pub network_floor: f64,
    /// Once a program is verified, rivals that score this much less are not worth a trial.
    pub rival_margin: f64,
    /// A trial is given up once its chance has fallen to this share, which saves its last actions.
    pub give_up_share: Option<f64>,
    /// The lowest score that is worth looking for.
    pub lowest_score: f64,
    pub scan: ScanSettings,
    pub model: WorldModel,
    /// How a bundle's look-ahead network is used, if it has one.
    pub look_ahead: Option<LookAheadSettings>,
}

#[derive(Clone, Copy, Debug)]
pub struct LookAheadSettings {
    /// The network is asked about states up to this many actions beyond the trials. Farther on, its
    /// errors of position have added up, and what is typical serves as well.
    pub horizon: usize,
    /// The same in a scan, which meets far more states.
    pub scan_horizon: usize,
    /// The most states that it is asked about in one task, which bounds the time.
    pub max_predictions: usize,
    /// Where the network was wrong about a percept, the share of that error that outlasts a step.
    pub error_persistence: f64,
    /// No untried percept or change is taken to be surer than 1 less this.
    pub least_doubt: f64,
    /// A tried step to which the network gave less than this chance is a surprise.
    pub surprising: f64,
    /// It is dropped once more than this share of the tried steps were surprises, since the world is
    /// then not the one that it learned.
    pub most_surprises: f64,
    /// A sound network is surprised now and then too, so this many more are always forgiven.
    pub forgiven_surprises: f64,
    /// The steps of a task by which the network is judged, which bounds the time.
    pub judged_steps: usize,
    /// What the prior counts for while the look-ahead is in use. The synthesizer knows it too.
    pub prior_weight: f64,
    /// In place of [`OutcomeSettings::network_weight`].
    pub network_weight: f64,
    /// The log-chance that the forecast usually gives a right program on one untried example. The
    /// engine `evaps` needs it to weigh the candidates that it has appraised against the rest.
    pub usual_log_chance: f64,
}

/// How far the list of sketches is searched for new candidates.
#[derive(Clone, Copy, Debug)]
pub struct ScanSettings {
    /// How far below the best candidate a scan looks, so that the next few trials need no new scan.
    pub margin: f64,
    /// The sketches that the first scan reaches,
    pub first_reach: usize,
    /// and those added for each action spent: the long tail pays only once trials can rule it out.
    pub reach_per_action: usize,
    /// The most sketches of a batch whose conditions are filled in, which is the costly part.
    pub max_filled: usize,
    /// The best conditions that are tried in a sketch's first hole. Each later hole gets half as many.
    pub conditions_tried: usize,
    /// The most programs that one scan adds.
    pub max_taken: usize,
    /// A sketch that scored too low is skipped, but new trials can raise a chance too. So its last
    /// score is taken to rise by this much each time that the trials double.
    pub hindsight: Option<f64>,
}

/// What the forecast assumes of a world before its trials say better. `outcomes::forecast` describes
/// the model.
#[derive(Clone, Copy, Debug)]
pub struct WorldModel {
    /// Effects are learned from this many of the latest steps, which bounds the time of a round.
    pub remembered_steps: usize,
    /// The chance that one action flips a percept,
    pub flip_rate: f64,
    /// and how many readings that guess is worth.
    pub flip_rate_weight: f64,
    /// Imagined counts of usual and unusual changes: for a move, which obstacles often cut short;
    pub move_counts: [f64; 2],
    /// for any other change, such as a turn, which seldom fails;
    pub other_counts: [f64; 2],
    /// and for an action that has not been seen to do anything, which may only have been blocked.
    pub idle_counts: [f64; 2],
    /// The share of a move that an obstacle takes on average,
    pub blocked_share: f64,
    /// and the standard deviation of where it then ends, in moves.
    pub blocked_scatter: f64,
    /// The chance left to any untried ending, since the learned effects may be wrong.
    pub least_chance: f64,
    /// The chance of an untried ending when the goal has no number to go by.
    pub blind_chance: f64,
    /// What a sketch pays for each open condition that has to go its way on untried ground.
    pub open_test_chance: f64,
    /// A branch that is less likely than this is not followed.
    pub negligible_chance: Option<f64>,
}

impl Default for OutcomeSettings {
    fn default() -> Self {
        Self {
            forecast_examples: 8,
            max_live: 300,
            beam: 48,
            wide_beam: Some(600),
            widening_margin: 5.0,
            network_weight: 1.0,
            network_floor: -16.0,
            rival_margin: 4.0,
            give_up_share: Some(0.02),
            lowest_score: -120.0,
            scan: ScanSettings {
                margin: 3.0,
                first_reach: 2000,
                reach_per_action: 200,
                max_filled: 100,
                conditions_tried: 16,
                max_taken: 150,
                hindsight: Some(4.0),
            },
            model: WorldModel {
                remembered_steps: 400,
                flip_rate: 0.15,
                flip_rate_weight: 24.0,
                move_counts: [4.0, 2.0],
                other_counts: [1.0, 0.02],
                idle_counts: [0.6, 0.4],
                blocked_share: 0.6,
                blocked_scatter: 0.55,
                least_chance: 1e-7,
                blind_chance: 0.1,
                open_test_chance: 0.8,
                negligible_chance: Some(1e-3),
            },
            look_ahead: Some(LookAheadSettings {
                horizon: 6,
                scan_horizon: 2,
                max_predictions: 5000,
                error_persistence: 0.6,
                least_doubt: 0.005,
                surprising: 0.01,
                most_surprises: 0.3,
                forgiven_surprises: 2.0,
                judged_steps: 60,
                prior_weight: 1.0,
                network_weight: 1.0,
                usual_log_chance: -1.0,
            }),
        }
    }
}
