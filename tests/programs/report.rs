//! The HTML report.

use std::path::Path;

use base64::Engine as _;
use evaps_core::domain::Domain;
use evaps_core::example::{Example, Outcome};
use evaps_testkit::{checkout, evaps, photos};
use image::RgbImage;
use serde_json::json;

use crate::fixtures::{examples, rover, shown, synthesize};

fn page(title: &str, domain: &Domain, lines: &[&str], tolerate: usize) -> String {
    let shown: Vec<_> = lines.iter().map(|line| shown(domain, line)).collect();
    let synthesis = synthesize(domain, &shown, tolerate);
    evaps_render::report(title, &examples(&shown), &synthesis, domain).unwrap()
}

#[test]
fn a_bag_of_driving_gets_each_path_and_each_conditions_number() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut synth = evaps();
    synth.arg("synth").arg(checkout().join("assets/drives.mcap")).arg("--report").arg(file.path());
    assert!(synth.output().unwrap().status.success());
    let page = std::fs::read_to_string(file).unwrap();
    let drawn = [r#"class="points" d="M"#, r#"class="path" d="M"#, r#"class="number" d="M"#];
    assert_eq!(drawn.map(|part| page.matches(part).count()), [3; 3]);
    assert!(page.contains("fits 3 of 3 demonstrations"));
}

/// The words of each example's heading and of each of its steps, a line each.
fn strips(page: &str) -> Vec<String> {
    let (_, examples) = page.split_once(r#"<div class="examples">"#).unwrap();
    let marked = examples.replace("<h2", "|<").replace(r#"<li class="step"#, "|<");
    let words = |part: &str| {
        let texts = part.split('<').map(|piece| piece.split_once('>').map_or("", |(_, text)| text));
        texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    };
    marked.split('|').skip(1).map(words).collect()
}

#[test]
fn each_step_shows_what_was_seen_and_the_lines_that_ran() {
    let page = page("walk", &rover(), &["clear > go; clear wet? > go; > turn; dark >"], 0);
    assert!(page.contains("Verified on 1 of 1"));
    let expected = [
        "Example 1 fits demonstration, 3 actions",
        "1 clear 1 WHILE clear: yes 2 go",
        "2 clear wet: unknown 1 WHILE clear: yes 2 go",
        "3 1 WHILE clear: no 3 turn",
        "end dark The program ends.",
    ];
    assert_eq!(strips(&page), expected);
}

#[test]
fn an_example_that_does_not_fit_comes_first_with_its_step_marked() {
    let usual = "clear > go; > turn; >";
    let lines = [usual, usual, "clear > go; > beep; > go; >"];
    for (tolerate, standing) in [(0, "fails"), (1, "set aside")] {
        let page = page("walk", &rover(), &lines, tolerate);
        assert!(page.contains("Not verified: fits 2 of 3") && page.contains("clash at step 2"));
        let expected = [
            &format!("Example 3 {standing} demonstration, 3 actions"),
            "1 clear 1 go",
            "2 2 turn The program does something else. Shown: beep",
            "3 Shown: go",
            "end Shown: the end",
            "Example 1 fits demonstration, 2 actions",
        ];
        assert_eq!(strips(&page)[..6], expected);
    }
}

#[test]
fn an_outcome_shows_its_trial_beside_its_goal() {
    let domain = rover();
    let trials = ["clear > go; dark >"; 2].map(|line| shown(&domain, line));
    let mut synthesis = synthesize(&domain, &trials, 0);
    (synthesis.programs[0].verified, synthesis.programs[0].fits) = (false, 1);
    let outcomes = ["dark >", "wet >"].map(|goal| {
        let (start, goal) = (trials[0].observation(0).clone(), shown(&domain, goal).end);
        Example::Outcome(Outcome { scene: json!(0), start, goal, goal_has_percepts: true })
    });
    let expected = [
        "Example 2 fails outcome, 1 action",
        "1 clear 1 go",
        "end dark The program ends. This is not the goal.",
        "goal wet",
        "Example 1 fits outcome, 1 action",
    ];
    assert_eq!(
        strips(&evaps_render::report("", &outcomes, &synthesis, &domain).unwrap())[..5],
        expected
    );
}

#[test]
fn a_long_example_is_cut_around_its_fault_and_the_page_says_so() {
    let [usual, stray] = [">", "> beep; >"].map(|end| "clear > go; ".repeat(150) + end);
    let mut lines = vec![">"; 120];
    lines.extend([&*usual, &*usual, &*stray]);
    let page = page("walk", &rover(), &lines, 0);
    assert!(
        page.contains("Earlier steps left out: 52.") && page.contains("Examples left out: 23.")
    );
    assert!(
        strips(&page)[99]
            .starts_with("151 1 WHILE clear: no The program ends. The program ends too")
    );
}

#[test]
fn names_stay_text_and_nothing_is_fetched() {
    let domain = Domain::parse(
        r#"
        format = 1
        name = "<u"
        actions = ["<u\"{{7*7}}"]
        percepts = ["<u'", "&lt<u"]
        "#,
    );
    let (seen, deed) = ("<u' &lt<u", "<u\"{{7*7}}");
    let lines = [&format!("{seen} > {deed}; {seen} > {deed}; >"), ">"];
    let page = page("</title><u>", &domain.unwrap(), &lines, 0);
    assert!(page.contains("Rival 1") && page.contains("&lt;u&quot;{{7*7}}"));
    assert!(page.contains("&amp;lt&lt;u") && page.matches("</title>").count() == 1);
    assert!(!page.replace("<ul", "").contains("<u"));
    assert!(["<script", "<link", "href=", "url(", "://"].iter().all(|way| !page.contains(way)));
}

/// The page that `evaps synth` writes, and its pictures.
fn reported(input: &Path) -> (String, Vec<RgbImage>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut synth = evaps();
    synth.arg("synth").arg(input).args(["--engine", "search", "--report"]).arg(file.path());
    let output = synth.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let page = std::fs::read_to_string(file).unwrap();
    let pictures = page.split(r#"src="data:image/jpeg;base64,"#).skip(1).map(|rest| {
        let jpeg =
            base64::engine::general_purpose::STANDARD.decode(rest.split('"').next().unwrap());
        image::load_from_memory(&jpeg.unwrap()).unwrap().into_rgb8()
    });
    (page.clone(), pictures.collect())
}

#[test]
fn every_step_of_a_recording_has_its_frame() {
    let Some(_) = photos::weights() else { return };
    let (page, pictures) = reported(&checkout().join("assets/demo.mcap"));
    assert!(page.contains("<h1>demo.mcap</h1>") && page.contains("Verified on"));
    assert_eq!(pictures.len(), page.matches(r#"<li class="step"#).count());
    assert_ne!(pictures[0], pictures[1]);
}

#[test]
fn faces_are_hidden_and_depth_is_left_out() {
    let Some((photo, labels)) = photos::photo() else { return };
    let folder = tempfile::tempdir().unwrap();
    photo.save(folder.path().join("people.bmp")).unwrap();
    let depth = image::ImageBuffer::from_fn(8, 8, |x, _| image::Luma([1000 + x as u16]));
    depth.save(folder.path().join("depth.png")).unwrap();
    let steps = json!([
        {"percepts": [], "camera": "people.bmp", "action": "ATTACK"},
        {"percepts": [], "depth": "depth.png"},
    ]);
    let task = json!({"format": 1, "examples": [{"steps": steps}]});
    std::fs::write(folder.path().join("task.json"), task.to_string()).unwrap();

    let (page, pictures) = reported(&folder.path().join("task.json"));
    assert_eq!((page.matches("<img").count(), pictures.len()), (1, 1));
    let width = pictures[0].width();
    let scaled = |label: &photos::Label| label.map(|length| length * width / photo.width());
    let faces: Vec<_> = labels.iter().map(scaled).collect();
    assert_eq!(photos::hidden(&photo, &labels, 32), 0);
    assert_eq!(photos::hidden(&pictures[0], &faces, 32), labels.len());
}
