use std::sync::Arc;

use evaps_core::error::Result;
use evaps_core::picture::{MaskedPicture, Picture};
use evaps_core::senses::{Encode, Patches, Pose, Ranges, Sector, Senses, Sight, Tick};
use evaps_core::skill::{Appearance, Look};

use super::*;

const SKILL: &str = "SKILL format 1
WAIT UNTIL way clear
UNTIL STOPPED:
    FORWARD ALONG THE RIGHT WALL AT 0.6 m UNTIL not way clear or newly open right
    IF way clear and not left wider:
        FORWARD 0.25 m ALONG THE MIDDLE, WAITING WHILE not way clear
    ELSE:
        REPEAT 2:
            BACKWARD 0.1 m
            WAIT WHILE way clear and open right
        TURN_LEFT UNTIL way clear, THEN 10 deg MORE
WHERE:
    way clear = nearest laser from -15 to 15 deg > 0.7 m
    open right = median depth from -120 to -60 deg > 1.1 m
    left wider = median laser from 60 to 120 deg > median laser from -120 to -60 deg
";

/// Straight towards a wall, from `distance` to 0.6 m before it, at 0.3 m/s.
fn towards_a_wall(distance: f32) -> DriveLog {
    let start = Pose { x: 3.0, y: -2.0, heading: 1.0 };
    let ticks = (0..((distance - 0.6) / 0.03) as usize + 20).map(|tick| {
        let x = (0.03 * (tick as f32 - 10.0)).clamp(0.0, distance - 0.6);
        let laser = Ranges::new(std::array::from_fn(|degrees| {
            let cos = (degrees as f32).to_radians().cos();
            if cos > 0.3 { (distance - x) / cos } else { f32::INFINITY }
        }));
        let senses = Senses { laser: Some(laser), ..Senses::default() };
        Tick { time: 0.1 * tick as f32, pose: start.then(Pose { x, ..Pose::default() }), senses }
    });
    DriveLog { ticks: ticks.collect(), ..DriveLog::default() }
}

#[test]
fn each_line_has_a_sentence_with_no_negation_left_to_work_out() {
    let lines = lines(&Skill::parse(SKILL, None).unwrap());
    let sentences: Vec<String> = lines
        .iter()
        .map(|line| line.sentence.iter().map(|it| it.text.as_str()).collect())
        .collect();
    let expected = [
        "Wait until nothing is within 0.7 m ahead.",
        "Keep doing this until someone stops it:",
        "Drive forward along the right wall at 0.6 m until something is within 0.7 m ahead, \
         or the next place where there is more than 1.1 m of room on the right.",
        "If nothing is within 0.7 m ahead and there is no more room on the left than on the right:",
        "Drive forward 0.25 m midway between the walls. \
         Pause whenever something is within 0.7 m ahead.",
        "Otherwise:",
        "Do this 2 times:",
        "Back up 0.1 m.",
        "Wait until something is within 0.7 m ahead, \
         or there is less than 1.1 m of room on the right.",
        "Turn left until nothing is within 0.7 m ahead, then 10° more.",
    ];
    assert_eq!(sentences, expected);
    assert_eq!(lines.iter().map(|it| it.last).collect::<Vec<_>>(), [0, 9, 2, 4, 4, 9, 8, 7, 8, 9]);
    let read: Vec<_> = lines[2].sectors.iter().map(|it| (it.sensor, it.from, it.reach)).collect();
    assert_eq!(read, [("laser", -15, 0.7), ("depth", -120, 1.1), ("laser", -135, 0.6)]);
}

#[test]
fn a_map_sets_out_upwards_and_shows_the_wall_beyond_the_path() {
    let Map { svg, track } = Map::new(&towards_a_wall(2.6));
    // Two metres and two margins fill 240 pixels, so a metre is 50.
    assert_eq!(track[0][1..], [160.0, 170.0, 0.0]);
    assert_eq!(track[track.len() - 1][1..], [160.0, 70.0, 0.0]);
    let points = svg.split(r#"class="points" d="M"#).nth(1).unwrap().split('"').next().unwrap();
    let rows = points.split('M').map(|dot| dot.split([' ', 'h']).nth(1).unwrap());
    assert!(rows.clone().count() > 50 && rows.clone().all(|y| ["39", "41"].contains(&y)), "{svg}");
}

#[test]
fn a_drive_with_no_ticks_or_no_sensor_is_still_drawn() {
    let skill = Skill::parse(SKILL, None).unwrap();
    let blind = DriveLog { ticks: [Tick::default()].into(), ..DriveLog::default() };
    let view = SkillView::replayed(&skill, &[DriveLog::default(), blind]);
    assert_eq!(view.demonstrations.len(), 2);
    assert!(!serde_json::to_string(&view).unwrap().contains("NaN"));
}

#[test]
fn the_report_names_misses_and_keeps_names_as_text() {
    let text = "SKILL format 1\nFORWARD UNTIL <b>\"near\"\nWHERE:\n\
                <b>\"near\" = nearest laser from -15 to 15 deg < 1.6 m";
    let (skill, drives) = (Skill::parse(text, None).unwrap(), [towards_a_wall(2.6)]);
    let motion = |ticks, line| Replayed { ticks, line, miss: 1.0, is_within_tolerance: false };
    let motions = vec![motion(10..70, Some(0)), motion(70..77, None)];
    let learned = Learned {
        skill: Skill { unverified: true, ..skill },
        stepped: None,
        replays: vec![Replay { fits: false, motions }],
        held_out: Some(learn::HeldOut { fits: 4, of: 5 }),
        set_aside: vec!["<i>one".to_owned()],
        warnings: vec!["two".to_owned()],
        show_next: vec!["three".to_owned()],
    };
    let page = crate::skill_report("<script>", &drives, &learned).unwrap();
    let expected = [
        "Not verified: fits 0 of 1",
        "the missing one 4 of 5 times",
        "The move at 1 s ended 1.00 m from where line 1 would.",
        "The move at 7 s was taken for a slip.",
        r#"<g class="motion missed line-0">"#,
        "<li>&lt;i&gt;one</li>",
        "<li>two</li>",
        "<li>three</li>",
        "<dt>&lt;b&gt;&quot;near&quot;</dt>",
    ];
    for part in expected {
        assert!(page.contains(part), "{part}");
    }
    assert!(!page.contains("<script>"));
}

/// A picture of 160 by 120 pixels. It encodes itself, with a thing in its top left corner or not.
#[derive(Clone, Debug)]
struct Corner([u8; 1]);

impl MaskedPicture for Corner {
    fn width(&self) -> usize {
        160
    }

    fn height(&self) -> usize {
        120
    }

    fn rgb(&self) -> &[u8] {
        &self.0
    }

    fn resized(&self, _: usize, _: usize) -> Picture {
        Arc::new(self.clone())
    }

    fn to_png(&self) -> Result<Vec<u8>> {
        Ok(self.0.into())
    }

    fn to_jpeg(&self) -> Result<Vec<u8>> {
        Ok(self.0.into())
    }
}

impl Encode for Corner {
    fn encode(&self, picture: &Picture) -> Result<Patches> {
        let values = (0..Patches::COUNT * Patches::CHANNELS).map(|at| {
            let (patch, channel) = (at / Patches::CHANNELS, at % Patches::CHANNELS);
            let is_thing = picture.rgb() == [1]
                && patch % Patches::COLUMNS < 2
                && patch / Patches::COLUMNS < 2;
            f32::from(channel % 64 == usize::from(!is_thing))
        });
        Ok(Patches::new(&values.collect::<Vec<_>>()).unwrap())
    }
}

#[test]
fn a_thing_is_cropped_where_it_was_seen_and_belongs_to_the_lines_that_seek_it() {
    let weights = "7f81".repeat(96);
    let text = format!(
        "SKILL format 1\nBACKWARD 1 m\nFORWARD TOWARD box UNTIL there\nWHERE:\n\
         there = size of box > 30 %\nTHINGS:\nbox = look 1 0.0125 -1.5 {weights}"
    );
    let encoder: Arc<dyn Encode> = Arc::new(Corner([0]));
    let drives = [0, 1].map(|is_shown| {
        let (drive, picture): (_, Picture) = (towards_a_wall(1.0), Arc::new(Corner([is_shown])));
        let mut ticks = drive.ticks.to_vec();
        ticks.iter_mut().for_each(|tick| tick.senses.camera = Some(picture.clone()));
        // A miss, in the direction in which this drive finds the thing, is no rival.
        ticks[0].senses.camera = Some(Arc::new(Corner([0])));
        DriveLog { ticks: ticks.into(), ..drive }.seen_through(&encoder)
    });
    let view = SkillView::replayed(&Skill::parse(&text, None).unwrap(), &drives);
    assert_eq!((&view.lines[0].things, &view.lines[1].things), (&vec![], &vec![0]));
    let ThingView { seen, rivals, .. } = &view.things[0];
    let told =
        |crops: &[Crop]| Vec::from_iter(crops.iter().map(|it| (it.demonstration, it.percent)));
    assert_eq!((told(seen), told(rivals)), (vec![(1, 100)], vec![(0, 0)]));
    assert!(seen[0].svg.contains(r#"viewBox="0 0 28 28""#), "{}", seen[0].svg);
}

#[test]
fn a_sector_narrower_than_a_patch_gets_the_nearest_patches() {
    let sight = Sight::new(Arc::new(Corner([1])), Arc::new(Corner([0])));
    let senses = Senses { sight: Some(sight), ..Senses::default() };
    let weights: Vec<f32> = (0..Patches::CHANNELS)
        .map(|at| f32::from(at % 64 == 0) - f32::from(at % 64 == 1))
        .collect();
    let look = Appearance::Look(Box::new(Look::new(&weights, 0.0)));
    let is_seen = |from, to| look.find(&senses, Sector { from, to }).unwrap().matches > 0.5;
    assert_eq!([is_seen(-2, 2), is_seen(31, 32)], [false, true]);
}
